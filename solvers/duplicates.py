"""Finds rows that are equal or complementary. The checker confirms what is found."""

import numpy as np

from certify.solvers.arrays import Indices, Sparse


def partial_representatives(offsets: Sparse, unlisted: int, negations: bool = True) -> Indices:
    """For each row of `offsets + unlisted`, the sparsest row (the first, among equals) that is it or its negation.

    A row's fingerprint is the signed sum of a random 128-bit key for each column. Negating the row
    negates that, so the smaller of the two names the class. Without `negations`, only equal rows count.
    """
    keys = np.random.default_rng(0).integers(-(2**63), 2**63, size=(2, offsets.shape[1]))
    running = np.zeros((2, offsets.nnz + 1), dtype=np.int64)
    np.cumsum(keys[:, offsets.indices] * offsets.data, axis=1, out=running[:, 1:])
    own = np.diff(running[:, offsets.indptr], axis=1) + unlisted * keys.sum(axis=1, keepdims=True)
    prints = np.where(own[0] < 0, own, -own) if negations else own

    result, by_first = np.arange(offsets.shape[0]), np.argsort(prints[0])
    ties = np.flatnonzero(np.diff(prints[0, by_first]) == 0)
    rows = np.union1d(by_first[ties], by_first[ties + 1])  # mostly few, and only they need the slow sort
    order = rows[np.lexsort((np.diff(offsets.indptr)[rows], prints[1, rows], prints[0, rows]))]
    opens_class = np.r_[True, (np.diff(prints[:, order], axis=1) != 0).any(axis=0)][: len(order)]
    result[order] = order[opens_class][np.cumsum(opens_class) - 1]
    return result
