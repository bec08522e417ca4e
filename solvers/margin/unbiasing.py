"""Makes witnesses fit a free threshold.

At threshold zero the vectors of a sparse matrix spend a coordinate on a bias, and the dual spends weight on the
negatives to price it. A free threshold gives the bias for nothing, but needs vectors of one length and a balanced dual.
"""

from dataclasses import replace

import numpy as np

from certify.solvers.arrays import Factors, Floats, Sparse
from certify.solvers.margin.balancing import Sharing, balanced
from certify.solvers.margin.proposal import BlockMultipliers, Multipliers

GRID = 2.0**-36  # of padding, so that vectors which were equal in their dense coordinates stay so


def of_one_length(factors: Factors, sharing: Sharing) -> Factors:
    """Scaling a vector would move its scores past a threshold that it shares. So each side is padded on an axis."""
    rows, columns = factors.rows, factors.columns
    if sharing != "rows" and (padding := _padding(rows, factors.sparse_rows)).any():
        rows, columns = np.c_[rows, padding], np.c_[columns, np.zeros(len(columns))]
    if sharing != "columns" and (padding := _padding(columns, factors.sparse_columns)).any():
        rows, columns = np.c_[rows, np.zeros(len(rows))], np.c_[columns, padding]
    return replace(factors, rows=rows, columns=columns)


def rebalanced(dual: Multipliers, sharing: Sharing) -> Multipliers:
    weights, values = np.outer(dual.row_weights, dual.column_weights), dual.values.astype(np.float64)
    if not isinstance(dual, BlockMultipliers):
        return replace(dual, values=values * balanced(weights * values, sharing))
    copies, heights, widths = dual.classes.T
    classes = np.arange(len(copies))
    rows, columns = np.repeat(classes, heights), np.repeat(classes, widths)
    blocks = (rows[:, None] == columns) * copies[rows, None]
    apart = np.outer(copies[rows], copies[columns]) - blocks
    within, between = weights * blocks * values, weights * apart * dual.between
    axis = None if sharing == "all" else 1
    # The negatives between blocks give way first: they are alike, so that changes one singular value alone.
    inside, outside = (masses.sum(axis=axis, keepdims=True) for masses in (within, -between))
    kept = np.clip(inside / np.maximum(outside, 1e-300), 0, 1)
    factors = np.split(balanced(np.hstack([within, kept * between]), sharing), 2, axis=1)
    return replace(dual, values=values * factors[0], between=dual.between * kept * factors[1])


def _padding(dense: Floats, sparse: "Sparse | None") -> Floats:
    squares = np.einsum("ij,ij->i", dense, dense) + (0 if sparse is None else (sparse * sparse).sum(axis=1))
    longest = squares.max() or 1.0
    return np.asarray(np.sqrt(np.rint((1 - squares / longest) / GRID) * GRID * longest))
