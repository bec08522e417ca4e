"""Vectors from which to train: queries, then documents."""

import numpy as np
from scipy.sparse import vstack

from certify.solvers.arrays import Factors, Floats, Reals, Sparse, unit_rows
from certify.solvers.constructions.codes import spherical_codes

BIAS = 0.7  # beside a unit vector: puts most scores below zero
JITTER = 0.03  # breaks symmetries, and fills coordinates that a start leaves empty
# A code suits n documents in dimension d if its points are within these multiples of n, and its dimension this near d.
CODE_SIZES, CODE_DIMENSIONS = (0.8, 3.0), (-9, 4)
REPELLING_STEPS = 25
# The starts on codes are all held at once, so a very tall matrix gets only as many as have these entries together.
CODE_ENTRIES = 10**7


def random(positives: Sparse, dim: int, rng: np.random.Generator) -> Floats:
    return around(positives, rng.normal(size=(positives.shape[1], max(dim - 1, 1))), dim, rng)


def around(positives: Sparse, points: Floats, dim: int, rng: np.random.Generator) -> Floats:
    """Documents at these points, each query near the sum of its positives, and a bias coordinate in front."""
    documents = widened(points, max(dim - 1, 1), rng)
    queries = widened(positives @ documents, documents.shape[1], rng)
    bias = np.repeat([-BIAS, BIAS], positives.shape)[:, None]
    return np.hstack([bias, np.vstack([queries, documents])])[:, -dim:]


def widened(vectors: Floats, dim: int, rng: np.random.Generator) -> Floats:
    """Unit vectors close to these, in `dim` coordinates. If there are more, the principal ones stay."""
    vectors = _principal(unit_rows(vectors), dim)
    noise = rng.normal(size=(len(vectors), dim)) * JITTER / np.sqrt(dim)
    return unit_rows(np.pad(unit_rows(vectors), ((0, 0), (0, dim - vectors.shape[1]))) + noise)


def unbiased(vectors: Reals, count: int) -> Reals:
    """In one dimension fewer, without the direction in which the first `count` differ most from the others."""
    vectors = unit_rows(vectors.astype(np.float64))
    normal = unit_rows(vectors[count:].mean(axis=0) - vectors[:count].mean(axis=0))
    normal[0] += np.copysign(1, normal[0])  # reflecting in it takes that direction to the first axis
    return unit_rows((vectors - np.outer(vectors @ normal, 2 * normal / (normal @ normal)))[:, 1:])


def projected(factors: Factors, dim: int, rng: np.random.Generator) -> Reals:
    """A random projection of vectors that have a margin, as in Theorem 1.4, in float32.

    Their bias holds about half of each squared length. It keeps a coordinate of its own, which halves the noise.
    """
    dense = np.vstack([factors.rows, factors.columns], dtype=np.float32)
    result = np.zeros((len(dense), dim), dtype=np.float32)
    if dense.shape[1]:
        axis = principal_axis(dense)
        result[:, 0] = dense @ axis
        mixing = _mixing(len(axis), dim - 1, rng)
        result[:, 1:] = dense @ (mixing - np.outer(axis, axis @ mixing))
    if factors.sparse_rows is not None and factors.sparse_columns is not None:
        sparse = vstack([factors.sparse_rows, factors.sparse_columns], format="csr", dtype=np.float32)
        result[:, 1:] += sparse @ _mixing(sparse.shape[1], dim - 1, rng)
    return result


def principal_axis(vectors: Reals) -> Reals:
    """By a few steps of the power method on some of them. Where that is slow to converge, no axis stands out."""
    some = vectors[:: 1 + len(vectors) // 1000]
    axis: Reals = some[np.einsum("vc,vc->v", some, some).argmax()]
    for _ in range(6):
        axis = np.einsum("v,vc->c", np.einsum("vc,c->v", some, axis), some)
        axis /= max(np.linalg.norm(axis), 1e-30)
    return axis


def from_codes(positives: Sparse, dim: int, rng: np.random.Generator) -> list[Floats]:
    """Starts with the shorter side on a spherical code: first those that stay farthest apart when fitted to it."""
    if positives.shape[0] < positives.shape[1]:
        return [np.roll(start, positives.shape[0], axis=0) for start in from_codes(positives.T.tocsr(), dim, rng)]
    size = positives.shape[1]
    fitted = [
        _fitted(code, size, dim - 1, rng)
        for code in (spherical_codes() if 2 < dim <= size else ())
        if CODE_SIZES[0] <= len(code) / size <= CODE_SIZES[1]
        and CODE_DIMENSIONS[0] <= code.shape[1] - dim <= CODE_DIMENSIONS[1]
    ]
    most = 1 + CODE_ENTRIES // (sum(positives.shape) * dim)
    return [around(positives, points, dim, rng) for points in sorted(fitted, key=_crowding)[:most]]


def _mixing(rows: int, dim: int, rng: np.random.Generator) -> Reals:
    """Random signs, so that each row has length 1."""
    return np.where(rng.integers(2, size=(rows, dim), dtype=bool), np.float32(dim**-0.5), np.float32(-(dim**-0.5)))


def _fitted(code: Floats, size: int, dim: int, rng: np.random.Generator) -> Floats:
    """Drops the points that stand out most from the best `dim` coordinates, or adds random ones."""
    while len(code) > size:
        inside = np.linalg.norm(_principal(code, min(dim, code.shape[1] - 1)), axis=1)
        code = code[np.argsort(-inside.round(9), kind="stable")[: max(size, int(0.9 * len(code)))]]
    points = widened(code, dim, rng)
    return np.vstack([points, unit_rows(rng.normal(size=(size - len(code), dim)))])


def _crowding(points: Floats) -> float:
    """A soft maximum of the cosines, after the points have repelled each other for a while."""
    for _ in range(REPELLING_STEPS):
        weights = np.exp(20 * (points @ points.T - 3 * np.eye(len(points))))
        points = unit_rows(points - 0.15 * weights @ points / weights.sum(axis=1, keepdims=True))
    return float(weights.sum())


def _principal(vectors: Floats, dim: int) -> Floats:
    return vectors if vectors.shape[1] <= dim else vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, -dim:]
