"""Looks for vectors with any positive margin in a dimension close to the sign rank.

It minimises sum w loss(S * (U V')) + decay (|U|^2 + |V|^2) / 2 over vectors of any length, in float64. The loss is
linear for a wrong pair, and falls to zero as a cube at the score SETTLED, so few pairs matter and a list holds them.
Margins are tiny here and first-order methods crawl, so each step is Gauss-Newton. Descent alone gets stuck with a few
wrong pairs, whose vectors shrink to nothing. So a pair's weight w grows while it is wrong, and fades afterwards.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certify.solvers import machine
from certify.solvers.arrays import Floats
from certify.solvers.constructions import starts
from certify.solvers.rank.gauss_newton import GaussNewton
from certify.solvers.rank.pair_list import PairList
from certify.solvers.specified import Partial

SETTLED = 2.0
# For each step: the fall of the decay, the usual growth of a wrong pair's weight, and the power to which all fade.
COOLING, GROWTH, FADING = 0.975, 1.15, 0.995
HEAVIEST, UNWEIGHTED_STEPS = 1e4, 10
BACKTRACKS = 12
# A run begins hot, with short vectors and a strong decay. In a larger matrix that would list too many pairs.
SMALL, HOT, COLD = 1e6, (2.0, 0.4), (5.0, 0.1)
# The most negatives on a list for each vector, and the bytes that a listed pair takes at the peak.
LISTED, BYTES_PER_PAIR = 400, 130


@dataclass(frozen=True, eq=False)
class Step:
    vectors: Floats  # queries, then documents
    wrong: int
    work: float  # about its nanoseconds


def has_room(matrix: Partial, dim: int) -> bool:
    blocks = 8.0 * sum(matrix.offsets.shape) * (dim + 10) ** 2
    return blocks + BYTES_PER_PAIR * _longest_list(matrix) <= machine.memory()


def at_first_length(matrix: Partial, vectors: Floats) -> Floats:
    return np.asarray(vectors / np.sqrt(np.einsum("vc,vc->", vectors, vectors) / len(vectors)) * _beginning(matrix)[0])


def random_start(matrix: Partial, dim: int, rng: np.random.Generator) -> Floats:
    return at_first_length(matrix, starts.random(matrix.positives, dim, rng))


def truncated(vectors: Floats, count: int, dim: int) -> Floats:
    """The best approximation of rank `dim` to the cosines, with each vector at about its old length."""
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    (Q, R), (P, T) = (np.linalg.qr(side) for side in np.split(vectors / lengths, [count]))
    left, values, right = np.linalg.svd(R @ T.T, full_matrices=False)
    kept = np.vstack([Q @ left[:, :dim], P @ right[:dim].T]) * np.sqrt(values[:dim]) * lengths
    return np.pad(kept, ((0, 0), (0, dim - kept.shape[1])))  # a side may have fewer vectors than that


def descend(
    matrix: Partial, vectors: Floats, patience: int, growth: float = GROWTH, decay: float | None = None
) -> Iterator[Step]:
    """Ends when no pair is wrong, or after `patience` steps that did not lower the fewest wrong pairs by a tenth."""
    (nodes, dim), own, longest = vectors.shape, PairList.of(matrix), _longest_list(matrix)
    scan = 0.035 * math.prod(matrix.offsets.shape) * (dim + 30) * abs(matrix.unlisted)
    if (pairs := own.renewed(vectors, SETTLED, own.own, longest)) is None:
        yield Step(vectors, longest, scan)
        return
    solver, scores, damping = GaussNewton(nodes, dim), pairs.scores(vectors), 1.0
    decay = decay or _beginning(matrix)[1]
    steps, fewest, last_gain = 0, np.inf, 0
    while True:
        wrong, active = np.flatnonzero(scores <= 0), np.flatnonzero(scores < SETTLED)
        yield Step(vectors, len(wrong), 4e5 + scan + (2 * len(pairs) + 20 * len(active) + 8 * nodes * dim) * (dim + 4))
        if len(wrong) < 0.9 * fewest:
            fewest, last_gain = len(wrong), steps
        steps += 1
        if len(wrong) == 0 or steps > last_gain + patience or decay < 1e-30:
            return
        decay, weights = decay * COOLING, pairs.weights
        if steps > UNWEIGHTED_STEPS:
            weights[weights > 1] **= FADING
            weights[wrong] = np.minimum(growth * weights[wrong], HEAVIEST)

        # On the wrong side the true curvature vanishes, and Newton's step would have no bound.
        short = 1 - scores[active] / SETTLED
        pulls = weights[active] * pairs.signs[active] * np.minimum(short * short, 1)
        curvatures = weights[active] * np.where(short < 1, 2 * short, 1 / short) / SETTLED
        by_row = np.searchsorted(active, pairs.starts)
        step = solver.step(vectors, by_row, pairs.ends[active], pulls, curvatures, decay, damping)

        # A pair that is settled at both ends of the step is taken to be so between them: one pass serves every trial.
        loss, kept, renewed = _loss(pairs, scores, vectors, decay), (scores < SETTLED) | (weights > 1.01), None
        for backtracks in range(BACKTRACKS):
            moved = vectors + step / 3**backtracks
            if renewed is None and (renewed := pairs.renewed(moved, SETTLED, kept, longest)) is None:
                continue
            if _loss(renewed, scores := renewed.scores(moved), moved, decay) < loss:
                break
        else:
            return
        vectors, pairs, damping = moved, renewed, min(max(damping * (2**backtracks if backtracks else 0.5), 1e-6), 1e6)


def _loss(pairs: PairList, scores: Floats, vectors: Floats, decay: float) -> float:
    active = np.flatnonzero(scores < SETTLED)
    short = 1 - scores[active] / SETTLED
    bent = np.minimum(short, 1)
    losses = np.einsum("p,p->", bent * bent * bent / 3 + short - bent, pairs.weights[active])
    return float(SETTLED * losses + decay / 2 * np.einsum("vc,vc->", vectors, vectors))


def _beginning(matrix: Partial) -> tuple[float, float]:
    return HOT if matrix.specified <= SMALL else COLD


def _longest_list(matrix: Partial) -> int:
    """In a dense matrix, most pairs are unsettled at first."""
    own = matrix.offsets.nnz
    negatives = max(LISTED * sum(matrix.offsets.shape), 10 * own, int(SMALL)) * abs(matrix.unlisted)
    return min(own + negatives, math.prod(matrix.offsets.shape))
