"""The margin SDP of a matrix with few specified pairs. A step costs those pairs times a small rank.

Unit vectors of low rank raise the soft minimum of the signed scores x, each along the mean of its partners under the
weights w = exp(-beta x). Where they rest, the same weights are a dual: with p = sum of w x on each vector,
B = S w / sqrt(p_j p_i) has norm 1 once the rank suffices, and the bound is the weighted mean of x. That is a few
1 / beta above the least x, so beta rises whenever the norm's excess is the smaller part of the gap.

A free threshold takes half a Newton step towards equal weight on both signs, which the dual then needs too.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.linalg import ArpackError, LinearOperator, eigsh

from certify.solvers.arrays import Factors, Floats, Indices, Signs, Sparse, unit_rows
from certify.solvers.compiled import kernel
from certify.solvers.margin.balancing import Sharing, balanced
from certify.solvers.margin.proposal import Multipliers, Proposal

FIRST_RANK, RANK_GROWTH, MOST_RANK = 24, 1.5, 200
FIRST_BETA, BETA_GROWTH, LAST_BETA = 20.0, 1.6, 1e7
STEP = 1.0  # times 1 / beta
# A vector counts as at least this share of the mean weight, so that one far from the margin rests.
FLOOR = 1e-3
# Steps between two looks at the bounds, as a multiple of the root of beta: the time that the momentum needs.
LOOK = 6.0
# Looks at one beta after which the rank is taken to be too low, and looks without progress that are a stall.
RANK_PATIENCE, PATIENCE = 3, 10
# The checker takes the dual as a dense matrix on its heaviest rows and columns.
MOST_DUAL_ENTRIES = 1.5e7
# Multiplications between two yields.
BATCH = 2e8


def solve(signs: Sparse, gap: float, rule: Sharing | None = None) -> Iterator[Proposal]:
    """For a sparse matrix of +1 and -1. Yields the best bracket every few steps, and ends on a stall."""
    pairs, (count, size), rng = signs.tocoo(), signs.shape, np.random.default_rng(0)
    ends = (pairs.row.astype(np.int64), count + pairs.col.astype(np.int64), pairs.data.astype(np.int8))
    sharers = ends[0] if rule == "rows" else np.zeros_like(ends[0])
    shifts = np.zeros((4, count if rule else 0))  # each threshold's look-ahead, excess and mass, and itself
    most = min(count + size, MOST_RANK)
    vectors, beta, best = _widened(np.empty((count + size, 0)), min(FIRST_RANK, most), rng), FIRST_BETA, Proposal()
    looks, idle, mark = 0, 0, math.inf
    while beta < LAST_BETA and idle < PATIENCE:
        ahead, pulls, masses, scores = (
            vectors.copy(),
            np.empty_like(vectors),
            np.empty(len(vectors)),
            np.empty(pairs.nnz),
        )
        steps, batch = LOOK * math.sqrt(beta), max(1, int(BATCH / ((pairs.nnz + len(vectors)) * 4 * vectors.shape[1])))
        for done in range(0, round(steps), batch):
            now = min(batch, round(steps) - done)
            _ascend(*ends, sharers, shifts, vectors, ahead, beta, 1 - 6 / steps, now, pulls, masses, scores)
            yield best

        shifts[0] = shifts[3]
        least = _score(*ends, sharers, shifts, vectors, scores)
        weights = np.exp(-beta * (scores - least))
        mean = float(weights @ scores / weights.sum())
        products = scores + ends[2] * shifts[0, sharers] if rule else scores
        found = _dual(pairs, weights, products, max(gap, 1 - least / mean) / 8, rule)
        factors = partial(Factors, vectors[:count].copy(), vectors[count:].copy())
        best = best.with_lower(min(least, 1.0), factors).joined(found)
        yield best

        looks, idle, mark = (looks + 1, 0, best.gap) if best.gap < 0.95 * mark else (looks + 1, idle + 1, mark)
        if found.upper - mean < mean - least:
            beta, looks = beta * BETA_GROWTH, 0
        elif looks >= RANK_PATIENCE and vectors.shape[1] < most:
            vectors, looks = _widened(vectors, min(round(RANK_GROWTH * vectors.shape[1]), most), rng), 0


def _widened(vectors: Floats, rank: int, rng: np.random.Generator) -> Floats:
    return unit_rows(np.hstack([vectors, 0.01 * rng.normal(size=(len(vectors), rank - vectors.shape[1]))]))


def _dual(
    pairs: "coo_array[np.int8, tuple[int, int]]", weights: Floats, scores: Floats, slack: float, rule: Sharing | None
) -> Proposal:
    """Light vectors have not come to rest. The lightest are left out, and the others get `slack` more weight in all."""
    sides = list(zip((pairs.row, pairs.col), pairs.shape, strict=True))
    masses = [np.bincount(owners, weights, size) for owners, size in sides]
    cut = 1e-3 * slack * weights.sum() / sum(pairs.shape)
    while math.prod(int((mass > cut).sum()) for mass in masses) > MOST_DUAL_ENTRIES:
        cut *= 2
    rows, columns = (np.flatnonzero(mass > cut) for mass in masses)
    J = csr_array((weights * pairs.data, (pairs.row, pairs.col)), pairs.shape)[rows][:, columns]
    if rule:
        J = csr_array((dense := J.toarray()) * balanced(dense, rule))
    own = [
        np.abs(np.bincount(owners, weights * scores, size))[kept]
        for (owners, size), kept in zip(sides, (rows, columns), strict=True)
    ]
    if not (J.nnz and own[0].any() and own[1].any()):
        return Proposal()
    a, b = (np.sqrt(p + slack * p.mean()) for p in own)
    B = csr_array(J / a[:, None] / b)
    upper = _norm(B) * float(np.linalg.norm(a) * np.linalg.norm(b) / abs(J).sum())
    return Proposal().with_upper(upper, lambda: Multipliers(rows, columns, a, b, B.toarray()))


def _norm(B: Sparse) -> float:
    short = B if B.shape[0] <= B.shape[1] else B.T.tocsr()
    size = short.shape[0]
    if size <= 300:
        return math.sqrt(np.linalg.eigvalsh((short @ short.T).toarray())[-1])
    gram = LinearOperator((size, size), matvec=lambda x: short @ (short.T @ x), dtype=np.float64)
    try:
        start = np.random.default_rng(0).normal(size=size)
        return math.sqrt(eigsh(gram, 1, ncv=60, tol=1e-5, v0=start, maxiter=100, return_eigenvectors=False)[0])
    except ArpackError:
        return math.inf


@kernel
def _score(
    rows: Indices, columns: Indices, signs: Signs, sharers: Indices, shifts: Floats, vectors: Floats, scores: Floats
) -> float:
    least = np.inf
    for pair in range(len(rows)):
        j, i, product = rows[pair], columns[pair], -shifts[0, sharers[pair]] if shifts.size else 0.0
        for c in range(vectors.shape[1]):
            product += vectors[j, c] * vectors[i, c]
        scores[pair] = signs[pair] * product
        least = min(least, scores[pair])
    return least


@kernel
def _ascend(
    rows: Indices,
    columns: Indices,
    signs: Signs,
    sharers: Indices,
    shifts: Floats,
    vectors: Floats,
    ahead: Floats,
    beta: float,
    momentum: float,
    steps: int,
    pulls: Floats,
    masses: Floats,
    scores: Floats,
) -> None:
    nodes, rank = vectors.shape
    for _ in range(steps):
        least, total = _score(rows, columns, signs, sharers, shifts, ahead, scores), 0.0
        for node in range(nodes):
            masses[node] = 0.0
            for c in range(rank):
                pulls[node, c] = 0.0
        for pair in range(len(rows)):
            exponent = beta * (least - scores[pair])
            if exponent > -25:
                j, i, weight = rows[pair], columns[pair], math.exp(exponent)
                masses[j] += weight
                masses[i] += weight
                total += weight
                if shifts.size:
                    shifts[1, sharers[pair]] += signs[pair] * weight
                    shifts[2, sharers[pair]] += weight
                for c in range(rank):
                    pulls[j, c] += signs[pair] * weight * ahead[i, c]
                    pulls[i, c] += signs[pair] * weight * ahead[j, c]
        for k in range(shifts.shape[1]):
            moved = shifts[0, k] - STEP / 2 * shifts[1, k] / beta / (shifts[2, k] + FLOOR * total / nodes)
            shifts[0, k], shifts[3, k] = moved + momentum * (moved - shifts[3, k]), moved
            shifts[1, k] = shifts[2, k] = 0.0
        for node in range(nodes):
            rate, square = STEP / beta / (masses[node] + FLOOR * total / nodes), 0.0
            for c in range(rank):
                ahead[node, c] += rate * pulls[node, c]
                square += ahead[node, c] ** 2
            for c in range(rank):
                moved = ahead[node, c] / math.sqrt(square)
                ahead[node, c], vectors[node, c] = moved + momentum * (moved - vectors[node, c]), moved
