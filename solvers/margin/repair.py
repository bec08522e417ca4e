"""Turns factors that nearly meet their demands into factors that do, at a second-order cost.

Give each column a coordinate of its own, of size beta_i, the room that V_i has below a common length.
Row j can then make up a shortfall r_i with the entry r_i / beta_i there. With V_i scaled to make
[V_i, beta_i] a unit vector, the row's squared length is

    min over c of   c^2 |U_j|^2 + sum_i max(demand - c S_ji <U_j, V_i>, 0)^2 / beta_i^2.

Taking the least cosine instead loses the whole of the largest shortfall. The rows that settle last
in the ADMM are short ones, with room to spare, and here they cost nothing.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import qr

from certify.solvers.arrays import Factors, Floats, Reals, Signs
from certify.solvers.compiled import kernel
from certify.solvers.margin.admm import Admm
from certify.solvers.margin.arithmetic import HOST
from certify.solvers.margin.constraints import Entrywise
from certify.solvers.margin.proposal import Proposal

# The room added to the longest columns, as shares of the current gap. The best of them is kept.
ROOMS = (0.02, 0.1, 0.4)
NEWTON_STEPS = 5
TILE = 2**20  # scores held at a time


@dataclass(frozen=True, eq=False)
class Scaling:
    """Of the rows of `left` and `right`. Columns then have unit length, with their own coordinates."""

    norm: float  # the longest row
    rows: Floats
    columns: Floats
    spare: Floats  # beta^2


def scaling(admm: Admm, gap: float, longest: Callable[[Floats, Floats, Floats, Floats], float]) -> Scaling:
    """The best of a few. `longest` is `scale_rows` from its seventh argument on."""
    rows, columns, found = admm.rows, admm.columns, []
    masses, a, b = rows.norms * rows.weights, np.sqrt(rows.weights), np.sqrt(columns.weights)
    for room in ROOMS:
        lengths = np.maximum(columns.norms, columns.level) * (1 + max(room * gap, 1e-14))
        spare = 1 - columns.norms / lengths
        row_scales, column_scales = math.sqrt(columns.level) / a, 1 / (b * np.sqrt(lengths))
        norm = math.sqrt(longest(masses, column_scales, 1 / spare, row_scales))
        found.append(Scaling(norm, row_scales, column_scales, spare))
    return min(found, key=lambda scales: scales.norm)


def repair(admm: Admm, constraints: Entrywise, gap: float) -> Proposal:
    """The last step's factors, and the margin that they have once repaired."""
    (left, right), signs, high, low = admm.factors, constraints.signs, constraints.high, constraints.low
    down, across = constraints.thresholds
    scales = scaling(admm, gap, partial(scale_rows, signs, high, low, down, across, admm.scores))

    def shortfalls(rows: slice, scores: Floats) -> Floats:
        own, scores = signs[rows], scores - down[rows, None] - across
        return np.asarray(own * np.maximum(np.where(own > 0, high, low) - own * scores, 0.0))

    return Proposal().with_lower(
        1 / scales.norm, lambda: made_up(left, scales.rows, right * scales.columns[:, None], scales.spare, shortfalls)
    )


def made_up(
    left: Reals, row_scales: Floats, V: Floats, spare: Floats, shortfalls: Callable[[slice, Floats], Floats]
) -> Factors:
    """Factors whose scores have gained their shortfalls, rotated into as many dimensions as there are columns."""
    betas = np.sqrt(spare)
    basis, triangle = qr(np.hstack([V, np.diag(betas)]).T, mode="economic", overwrite_a=True, check_finite=False)
    rotated, height = np.empty((len(left), len(V))), 1 + TILE // max(len(V), 1)
    for start in range(0, len(left), height):
        rows = slice(start, start + height)
        U = left[rows] * row_scales[rows, None]
        rotated[rows] = HOST.product(np.hstack([U, shortfalls(rows, HOST.product(U, V.T)) / betas]), basis)
    return Factors(rotated, triangle.T)


@kernel
def scale_rows(
    signs: Signs,
    high: float,
    low: float,
    down: Floats,
    across: Floats,
    scores: Reals,
    masses: Floats,
    column_scales: Floats,
    prices: Floats,
    row_scales: Floats,
) -> float:
    """The largest squared row length. Newton's method improves c for each row that would set it."""
    longest = 0.0
    for j in range(len(masses)):
        c, least = row_scales[j], np.inf
        for _ in range(NEWTON_STEPS):
            length, slope, curvature = c * c * masses[j], 0.0, masses[j]
            for i in range(len(prices)):
                score = signs[j, i] * scores[j, i] * column_scales[i]
                demand = (high if signs[j, i] > 0 else -low * signs[j, i]) + signs[j, i] * (down[j] + across[i])
                shortfall = demand - c * score
                price = prices[i] if shortfall > 0 else 0.0
                length += price * shortfall * shortfall
                slope += price * score * demand
                curvature += price * score * score
            if length < least:
                least, row_scales[j] = length, c
            if least <= longest or curvature == 0:
                break
            c = slope / curvature if slope > 0 else 0.9 * c
        longest = max(longest, least)
    return longest
