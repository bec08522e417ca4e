"""Finds rows that are equal or complementary. The checker confirms what is found."""

import numpy as np

from certify.solvers.arrays import Indices, Sparse


def representatives(positives: Sparse) -> Indices:
    """For each row, the sparsest row (the first, among equals) that equals it or its complement.

    A row's fingerprint is the sum of a random 128-bit key for each of its ones. Its complement's is
    the sum of all keys less that, so the smaller of the two names the class.
    """
    keys = np.random.default_rng(0).integers(2**64, size=(2, positives.shape[1]), dtype=np.uint64)
    running = np.zeros((2, positives.nnz + 1), dtype=np.uint64)
    np.cumsum(keys[:, positives.indices], axis=1, out=running[:, 1:])
    own = np.diff(running[:, positives.indptr], axis=1)
    complement = keys.sum(axis=1, keepdims=True) - own
    prints = np.where(own[0] <= complement[0], own, complement)

    order = np.lexsort((np.diff(positives.indptr), prints[1], prints[0]))
    opens_class = np.r_[True, (np.diff(prints[:, order], axis=1) != 0).any(axis=0)]
    result = np.empty(len(order), dtype=np.int64)
    result[order] = order[opens_class][np.cumsum(opens_class) - 1]
    return result
