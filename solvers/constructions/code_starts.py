"""A start on the best spherical code that fits, at any size. Good vectors for an identity are a code and a bias."""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import block_array
from scipy.special import betaincinv

from certify.solvers.arrays import Floats, Indices, Sparse, unit_rows
from certify.solvers.constructions import kerdock, leech
from certify.solvers.constructions.starts import widened

# If one side is this many times longer, all of the other compete, and take the code. Up to so many, those of `codes.py`
# serve better.
TALL, SMALL_CODES = 4, 250
# Otherwise the matrix must be close to an identity: an induced matching holds this share of its shorter side.
MATCHED = 0.8
# A code is worth a run up to this multiple of the cosine that descent from a random start would reach.
WORTH = 1.05
FEWEST_POINTS, MOST_LEECH, SAMPLE = 100, 48, 64
# What parts a row or column that is not matched from those whose mean it starts at.
NUDGE = 0.5


def on_a_code(
    positives: Sparse, matching: Callable[[], tuple[Indices, Indices]], dim: int, rng: np.random.Generator
) -> Floats | None:
    """Returns queries and then documents, or None if the matrix does not call for a code or none beats descent.

    `matching` gives the rows and the columns of an induced matching.
    """
    count, size = positives.shape
    if min(count, size) < max(FEWEST_POINTS, 2 * dim) or 2 * positives.nnz > count * size:
        return None
    if max(count, size) >= TALL * min(count, size):
        anchors = [np.arange(count) if count < size else count + np.arange(size)]
        enough = len(anchors[0]) > SMALL_CODES
    else:
        rows, columns = matching()
        anchors, enough = [rows, count + columns], len(rows) >= MATCHED * min(count, size)
    if not enough:
        return None
    if (found := best_code(len(anchors[0]), dim - 1, rng)) is None:
        return None
    (points, cosine), vectors = found, np.zeros((count + size, dim - 1))
    points = widened(points, dim - 1, rng)
    for members in anchors:
        vectors[members] = points
    graph: Sparse = block_array([[None, positives], [positives.T, None]], format="csr")
    for _ in range(3):
        means = unit_rows(np.asarray(graph[missing := np.flatnonzero(~vectors.any(axis=1))] @ vectors))
        nudges = NUDGE * (len(anchors) - 1) * unit_rows(rng.normal(size=means.shape))
        vectors[missing] = unit_rows(means + nudges * means.any(axis=1, keepdims=True))
    missing = np.flatnonzero(~vectors.any(axis=1))
    vectors[missing] = unit_rows(rng.normal(size=(len(missing), dim - 1)))
    share = 2 / (3 + cosine)
    bias = np.repeat([-1, 1], positives.shape)[:, None] * math.sqrt(1 - share)
    return np.hstack([bias, math.sqrt(share) * vectors])


def best_code(count: int, dim: int, rng: np.random.Generator) -> tuple[Floats, float] | None:
    """`count` unit rows in at most `dim` coordinates, and about their largest cosine."""
    best, least = None, WORTH * _by_descent(count, dim)
    for code in _codes(count, dim):
        points = unit_rows(code[rng.permutation(len(code))[:count]].astype(np.float64))
        if (cosine := float((points[:SAMPLE] @ points.T - 2 * np.eye(SAMPLE, count)).max(axis=1).mean())) < least:
            best, least = points, cosine
    return None if best is None else (best, least)


def _by_descent(count: int, dim: int) -> float:
    """Descent has been seen to end near the cosine above which each of as many random points has 2 d others."""
    return math.sqrt(betaincinv(0.5, (dim - 1) / 2, max(1 - 4 * dim / count, 0.2)))


def _codes(count: int, dim: int) -> Iterator[Floats]:
    """A binary code loses its first coordinates if it is too long, and leaves some unused if it is too short."""
    if dim <= MOST_LEECH and (points := leech.section(count, dim)) is not None:
        yield points
    longest = 2 ** int(math.log2(1.15 * dim))
    for length in (longest, longest // 2):
        if length >= 16 and (words := kerdock.words(length, count)) is not None:
            yield words[:, -min(dim, length - (words[:, 0] > 0).all()) :].astype(np.float64)
