"""Optimal witnesses for all k-subsets of n documents, the identity (k = 1) among them.

With R = sqrt((n - 1) k (n - k)) the best margin is m = n / (2 R + |n - 2k|). Documents are the corners
of a simplex and queries the centred sums of their positives, both of squared length 2 R m / n, and a
bias coordinate fills the rest. The dual has equal weights, and puts (1 - m) / 2 of each row's mass on
its rarer sign.
"""

import math

import numpy as np

from certify.solvers.arrays import Factors, Floats, Sparse, signs_of
from certify.solvers.constructions.sparse_rows import biased_simplex, subsets_margin
from certify.solvers.margin.assembly import affords_simplex, assemble
from certify.solvers.margin.blocks import BlockClass
from certify.solvers.margin.proposal import BlockMultipliers, Multipliers, Proposal
from certify.solvers.margin.recognition import identity_size, subset_size


def propose(positives: Sparse, memory: float) -> Proposal | None:
    """The exact answer, if the matrix is one of these, with its rows and columns in any order."""
    count, size = positives.shape
    if count == size == 1:
        return _single(signs_of(positives).astype(np.float64))
    if count == size == identity_size(positives):
        return _identity(positives)
    if 100 * count * size > memory:
        return None
    if k := subset_size(positives):
        return _subsets(positives, k)
    if k := subset_size(transposed := positives.T.tocsr()):
        return _subsets(transposed, k).transposed()
    return None


def _constants(n: int, k: int) -> tuple[float, float, float, float]:
    """The margin, the simplex's share of a squared length, and the dual on the rarer and the commoner sign."""
    margin, share = subsets_margin(n, k)
    y = (1 - margin) / 2 if 2 * k < n else 0.5
    return margin, share, y / k, (1 - y) / (n - k)


def _single(sign: Floats) -> Proposal:
    dual = Multipliers(np.arange(1), np.arange(1), np.ones(1), np.ones(1), sign)
    return Proposal(1.0, 1.0, lambda: Factors(sign, np.ones((1, 1))), lambda: dual)


def _subsets(positives: Sparse, k: int) -> Proposal:
    count, n = positives.shape
    margin, _, rare, common = _constants(n, k)
    S = signs_of(positives)
    majority = np.sign(S.sum(axis=1, keepdims=True, dtype=np.int64))

    def multipliers() -> Multipliers:
        values = np.where(majority == S, common * S, rare * S).astype(np.float64)
        return Multipliers(np.arange(count), np.arange(n), np.ones(count), np.ones(n), values)

    return Proposal(margin, margin, lambda: biased_simplex(S), multipliers)


def _identity(positives: Sparse) -> Proposal:
    """The same witnesses in sparse form. Past the size that a simplex allows, the margin reached is 1/3."""
    n = positives.shape[0]
    margin, share, rare, common = _constants(n, 1)
    block = BlockClass(np.arange(n)[:, None], positives.indices[:, None].astype(np.int64))
    centred, one = affords_simplex(block), np.ones((1, 1))
    share = share if centred else 2 / 3
    shared = Factors(-one * math.sqrt(1 - share), one * math.sqrt(1 - share))
    private = Factors(one * math.sqrt(share), one * math.sqrt(share))
    sides = (block.rows.ravel(), block.columns.ravel())
    dual = BlockMultipliers(*sides, one[0], one[0], rare * one, -common * one, np.array([[n, 1, 1]]))
    lower = margin if centred else 1 / 3
    return Proposal(lower, margin, lambda: assemble([block], shared, [private], [centred]), lambda: dual)
