"""Guesses from counts which closed form to try. Duplicates can mislead it, so nothing is printed on its word."""

import math

import numpy as np

from certify.solvers.arrays import Sparse


def subset_size(positives: Sparse) -> int | None:
    """The k <= n / 2 for which the rows are all k-subsets of the columns, each up to complement."""
    count, size = positives.shape
    ones = np.diff(positives.indptr)
    rarer = np.minimum(ones, size - ones)
    k = int(rarer[0])
    if not 0 < k <= int(count).bit_length() or (rarer != k).any():
        return None
    return k if count == math.comb(size, k) // (2 if 2 * k == size else 1) else None


def identity_size(positives: Sparse) -> int | None:
    return positives.shape[1] if positives.nnz == positives.shape[1] and subset_size(positives) == 1 else None
