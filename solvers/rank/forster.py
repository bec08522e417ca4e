"""Searches for weights x, y >= 0 and multipliers with S * B >= x y' that make |x| |y| / ||B|| large."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certify.solvers.arrays import Floats, Indices, Signs

# Steps of each of the two searches.
WEIGHT_STEPS, MULTIPLIER_STEPS = 40, 60
POWER_STEPS = 30
# Rows and columns with less than this share of the largest weight are dropped.
NEGLIGIBLE = 1e-3


@dataclass(frozen=True, eq=False)
class Weighted:
    rows: Indices
    columns: Indices
    row_weights: Floats
    column_weights: Floats
    multipliers: Floats
    bound: float


def plain(S: Signs, rng: np.random.Generator) -> float:
    """sqrt(N n) / ||S||, estimated from above by the power method."""
    entries, vector = S.astype(np.float32), rng.standard_normal(S.shape[1:], dtype=np.float32)
    for _ in range(POWER_STEPS):
        vector = entries.T @ (entries @ (vector / np.linalg.norm(vector)))
    return float(np.sqrt(S.size / np.linalg.norm(vector)))


def weigh(S: Signs) -> Weighted:
    """With B = S * x y'. Each step takes weight from the rows and columns that carry the largest singular values."""
    x, y, best = np.ones(len(S)), np.ones(S.shape[1]), None
    for step in range(WEIGHT_STEPS):
        x, y = x / np.linalg.norm(x), y / np.linalg.norm(y)
        left, values, right = np.linalg.svd(S * np.outer(x, y), full_matrices=False)
        if best is None or 1 / values[0] > best[0]:
            best = (1 / values[0], x, y)
        shares = (values / values[0]) ** (8 + step)
        shares /= shares.sum()
        rate = 2 / (8 + step)
        x, y = (
            w * np.clip(w**2 / (s**2 @ shares + 1e-300), 0.1, 10) ** (rate / 2) for w, s in ((x, left), (y, right.T))
        )
    assert best is not None
    _, x, y = best
    rows, columns = (np.flatnonzero(w > NEGLIGIBLE * w.max()) for w in (x, y))
    return _weighted(rows, columns, x[rows], y[columns], S[np.ix_(rows, columns)] * np.outer(x[rows], y[columns]))


def improve(start: Weighted) -> Iterator[Weighted]:
    """Keeps the weights, and minimises ||B|| by ADMM. Yields the best so far after each step."""
    best, S = start, np.sign(start.multipliers)
    floor = np.outer(start.row_weights, start.column_weights)
    B, scaled_dual = start.multipliers, np.zeros(S.shape)
    budget = _norm(B) * min(S.shape) / 16  # the nuclear norm of the scaled dual at the optimum
    for _ in range(MULTIPLIER_STEPS):
        left, values, right = np.linalg.svd(B - scaled_dual, full_matrices=False)
        level = max(((np.cumsum(values) - budget) / np.arange(1, len(values) + 1)).max(), 0)
        clipped = (left * np.minimum(values, level)) @ right
        B = S * np.maximum(S * (clipped + scaled_dual), floor)
        scaled_dual += clipped - B
        found = _weighted(start.rows, start.columns, start.row_weights, start.column_weights, B)
        yield (best := found if found.bound > best.bound else best)


def _weighted(rows: Indices, columns: Indices, x: Floats, y: Floats, B: Floats) -> Weighted:
    return Weighted(rows, columns, x, y, B, float(np.linalg.norm(x) * np.linalg.norm(y) / _norm(B)))


def _norm(B: Floats) -> float:
    return float(np.sqrt(np.linalg.eigvalsh(B @ B.T if len(B) < B.shape[1] else B.T @ B)[-1]))
