"""Looks for vectors with any positive margin in a dimension close to the sign rank.

It minimises sum w log(1 + exp(-S * (U V'))) + decay (|U|^2 + |V|^2) / 2 over vectors of any length, in float64.
Margins are tiny there and first-order methods crawl, so each step is Gauss-Newton: conjugate gradients on the
pairs that still matter, preconditioned by each vector's own d x d block. Descent alone gets stuck with a few wrong
pairs, whose vectors shrink to nothing. So a pair's weight w grows for as long as it is wrong, and fades afterwards.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certify.solvers.arrays import Floats, Indices, Signs
from certify.solvers.compiled import kernel

# A specified pair takes about ten floats at the first step, and a free one a byte.
MOST_ENTRIES, FREE_COST = 6_000_000, 0.02
FEW = 0.05
MOST_DIMENSIONS = 64
# A pair whose signed score passes this has a loss below 4e-4, and is left out.
SETTLED = 8.0
# For each step: the fall of the decay, the growth of a wrong pair's weight, and the power to which all weights fade.
COOLING, GROWTH, FADING = 0.975, 1.15, 0.995
HEAVIEST = 1e4
UNWEIGHTED_STEPS = 10
CG_STEPS, CG_TOLERANCE = 10, 1e-2
BACKTRACKS = 12
# What the interpreter costs in one step, counted in multiplications.
OVERHEAD = 1.5e6


@dataclass(frozen=True, eq=False)
class Step:
    vectors: Floats  # queries, then documents
    wrong: int
    work: float


class _Specified:
    """The pairs that are not free, row by row. Where they are few, they are scored one by one."""

    def __init__(self, S: Signs) -> None:
        self.count, self.size = S.shape
        self.flat = None if S.all() else np.flatnonzero(S)
        self.signs = S.ravel() if self.flat is None else S.ravel()[self.flat]
        self.few = len(self.signs) < FEW * S.size

    def ends(self, places: Indices) -> tuple[Indices, Indices]:
        """The query's vector and the document's."""
        rows, columns = np.divmod(places if self.flat is None else self.flat[places], self.size)
        return rows, self.count + columns

    def scores(self, vectors: Floats) -> Floats:
        if self.few:
            rows, columns = self.ends(np.arange(len(self.signs)))
            return np.asarray(self.signs * np.einsum("ij,ij->i", vectors[rows], vectors[columns]))
        scores = (vectors[: self.count] @ vectors[self.count :].T).ravel()
        return np.asarray(self.signs * (scores if self.flat is None else scores[self.flat]))


@dataclass(frozen=True, eq=False)
class _Unsettled:
    places: Indices  # among the specified pairs
    scores: Floats  # signed
    losses: Floats
    slopes: Floats  # of the loss, negated

    @classmethod
    def of(cls, pairs: "_Specified", vectors: Floats) -> "_Unsettled":
        scores = pairs.scores(vectors)
        places = np.flatnonzero(scores < SETTLED)
        x = scores[places]
        small = np.exp(-np.minimum(np.abs(x), 600))
        losses = np.log1p(small) + np.maximum(-x, 0) - np.log1p(np.exp(-SETTLED))
        return cls(places, x, losses, np.where(x > 0, small, 1) / (1 + small))


def has_room(entries: int, free: int) -> bool:
    return entries - (1 - FREE_COST) * free <= MOST_ENTRIES


def random_start(shape: tuple[int, ...], dim: int, rng: np.random.Generator) -> Floats:
    return 0.3 * rng.normal(size=(sum(shape), dim))


def truncated(vectors: Floats, count: int, dim: int) -> Floats:
    """The best approximation of rank `dim` to the cosines, with each vector at about its old length."""
    lengths = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-300)
    (Q, R), (P, T) = (np.linalg.qr(side) for side in np.split(vectors / lengths, [count]))
    left, values, right = np.linalg.svd(R @ T.T, full_matrices=False)
    kept = np.vstack([Q @ left[:, :dim], P @ right[:dim].T]) * np.sqrt(values[:dim]) * lengths
    return np.pad(kept, ((0, 0), (0, dim - kept.shape[1])))  # a side may have fewer vectors than that


def descend(S: Signs, vectors: Floats, patience: int) -> Iterator[Step]:
    """Ends when no pair is wrong, or after `patience` steps that did not lower the fewest wrong pairs by a tenth."""
    pairs, dim = _Specified(S), vectors.shape[1]
    vectors, weights = np.ascontiguousarray(vectors), np.ones(len(pairs.signs))
    here, decay, damping = _Unsettled.of(pairs, vectors), 1.0, 1.0
    steps, fewest, last_gain = 0, np.inf, 0
    while True:
        wrong = here.places[here.scores <= 0]
        yield Step(vectors, len(wrong), OVERHEAD + len(weights) * (dim + 8) + len(here.places) * (dim + 40) * (dim + 4))
        if len(wrong) < 0.9 * fewest:
            fewest, last_gain = len(wrong), steps
        steps += 1
        if len(wrong) == 0 or steps > last_gain + patience or decay < 1e-30:
            return
        decay *= COOLING
        if steps > UNWEIGHTED_STEPS:
            weights[weights > 1] **= FADING
            weights[wrong] = np.minimum(GROWTH * weights[wrong], HEAVIEST)

        own, p = weights[here.places], here.slopes
        # Far on the wrong side the true curvature vanishes, and Newton's step would have no bound.
        curvatures = own * np.maximum(p * (1 - p), p / (4 + 4 * np.abs(here.scores)))
        step = _gauss_newton(
            vectors, *pairs.ends(here.places), own * p * pairs.signs[here.places], curvatures, decay, damping
        )

        loss = here.losses @ own + decay / 2 * np.vdot(vectors, vectors)
        for backtracks in range(BACKTRACKS):
            there = _Unsettled.of(pairs, moved := vectors + step / 3**backtracks)
            if there.losses @ weights[there.places] + decay / 2 * np.vdot(moved, moved) < loss:
                break
        else:
            return
        vectors, here, damping = moved, there, min(max(damping * (2**backtracks if backtracks else 0.5), 1e-6), 1e6)


def _gauss_newton(
    W: Floats, rows: Indices, columns: Indices, pulls: Floats, curvatures: Floats, decay: float, damping: float
) -> Floats:
    nodes, dim = W.shape
    residual, blocks = -decay * W, np.zeros((nodes, dim, dim))
    _linearise(W, rows, columns, pulls, curvatures, residual, blocks)
    diagonal = decay + damping * (1e-3 * np.einsum("kaa->k", blocks)[:, None] / dim + 1e-2 * decay + 1e-12)
    inverses = np.linalg.inv(blocks + diagonal[:, :, None] * np.eye(dim))

    step, direction = np.zeros_like(W), np.einsum("kab,kb->ka", inverses, residual)
    first = size = np.vdot(residual, direction)
    for _ in range(CG_STEPS):
        if not size > CG_TOLERANCE * first:
            break
        image = diagonal * direction
        _add_curvature(W, rows, columns, curvatures, direction, image)
        length = size / np.vdot(direction, image)
        step += length * direction
        residual -= length * image
        preconditioned = np.einsum("kab,kb->ka", inverses, residual)
        before, size = size, np.vdot(residual, preconditioned)
        direction = preconditioned + size / before * direction
    return step


@kernel
def _linearise(
    W: Floats, rows: Indices, columns: Indices, pulls: Floats, curvatures: Floats, descent: Floats, blocks: Floats
) -> None:
    for pair in range(len(rows)):
        for own, other in ((rows[pair], columns[pair]), (columns[pair], rows[pair])):
            for a in range(W.shape[1]):
                descent[own, a] += pulls[pair] * W[other, a]
                scaled = curvatures[pair] * W[other, a]
                for b in range(W.shape[1]):
                    blocks[own, a, b] += scaled * W[other, b]


@kernel
def _add_curvature(W: Floats, rows: Indices, columns: Indices, curvatures: Floats, move: Floats, out: Floats) -> None:
    for pair in range(len(rows)):
        j, i, change = rows[pair], columns[pair], 0.0
        for a in range(W.shape[1]):
            change += move[j, a] * W[i, a] + W[j, a] * move[i, a]
        change *= curvatures[pair]
        for a in range(W.shape[1]):
            out[j, a] += change * W[i, a]
            out[i, a] += change * W[j, a]
