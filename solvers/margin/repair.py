"""Turns factors that nearly meet their demands into factors that do, at a second-order cost.

Give each column a coordinate of its own, of size beta_i, the room that V_i has below a common length.
Row j can then make up a shortfall r_i with the entry r_i / beta_i there. With V_i scaled to make
[V_i, beta_i] a unit vector, the row's squared length is

    min over c of   c^2 |U_j|^2 + sum_i max(demand - c S_ji <U_j, V_i>, 0)^2 / beta_i^2.

Taking the least cosine instead loses the whole of the largest shortfall. The rows that settle last
in the ADMM are short ones, with room to spare, and here they cost nothing.
"""

import math
from dataclasses import dataclass

import numpy as np

from certify.solvers.arrays import Factors, Floats, Signs
from certify.solvers.compiled import kernel
from certify.solvers.margin.admm import Admm
from certify.solvers.margin.constraints import Entrywise

# The room added to the longest columns, as shares of the current gap. The best of them is kept.
ROOMS = (0.02, 0.1, 0.4)
NEWTON_STEPS = 5


@dataclass(frozen=True, eq=False)
class Repair:
    norm: float  # the longest row, where columns have unit length
    constraints: Entrywise
    left: Floats
    right: Floats
    row_scales: Floats
    column_scales: Floats
    betas: Floats

    def factors(self) -> Factors:
        """The repaired factors, rotated into as many dimensions as there are columns."""
        U, V = self.left * self.row_scales[:, None], self.right * self.column_scales[:, None]
        signs = self.constraints.signs
        extra = signs * np.maximum(self.constraints.demands - signs * (U @ V.T), 0.0) / self.betas
        basis, triangle = np.linalg.qr(np.vstack([V.T, np.diag(self.betas)]))
        return Factors(U @ basis[: V.shape[1]] + extra @ basis[V.shape[1] :], triangle.T)


def repair(admm: Admm, constraints: Entrywise, gap: float) -> Repair:
    """The best repair of the last step's factors."""
    rows, columns, repairs = admm.rows, admm.columns, []
    demands = (constraints.signs, constraints.high, constraints.low)
    for room in ROOMS:
        lengths = np.maximum(columns.norms, columns.level) * (1 + max(room * gap, 1e-14))
        spare = 1 - columns.norms / lengths
        row_scales, column_scales = math.sqrt(columns.level) / admm.a, 1 / (admm.b * np.sqrt(lengths))
        longest = _scale_rows(*demands, admm.scores, rows.norms * rows.weights, column_scales, 1 / spare, row_scales)
        parts = (admm.left, admm.right, row_scales, column_scales, np.sqrt(spare))
        repairs.append(Repair(math.sqrt(longest), constraints, *parts))
    return min(repairs, key=lambda found: found.norm)


@kernel
def _scale_rows(
    signs: Signs,
    high: float,
    low: float,
    scores: Floats,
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
                demand = high if signs[j, i] > 0 else -low * signs[j, i]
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
