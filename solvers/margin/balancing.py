"""The ADMM under a free threshold: S * (X - thresholds) >= 1.

The cone of `constraints` gains the directions in which a threshold moves its pairs. Projecting on it is then a search
along each of them, for the point where the multipliers of the positives and of the negatives weigh the same.

The weights keep changing, so the thresholds are held apart from z, in the units of X, and move the cone's apex.
"""

import math
from typing import Literal, Protocol, Self, TypeAlias

import numpy as np

from certify.solvers.arrays import Floats, Reals, Signs
from certify.solvers.margin.admm import Admm, Aim
from certify.solvers.margin.arithmetic import HOST, Arithmetic, DeviceArray
from certify.solvers.margin.constraints import Constraints

# The pairs that share a threshold.
Sharing: TypeAlias = Literal["all", "rows", "columns"]
AXES = {"all": None, "rows": 1, "columns": 0}

# Newton's method ends once it has the right pairs, mostly in its second step.
MOST_STEPS = 30
# A threshold passes a change of one weight on to all its pairs. Faster or hastier weights then swing.
CALM_RATE = 1.8


class Shiftable(Constraints, Protocol):
    def shifted(self, down: Floats, across: Floats) -> Self:
        """With these thresholds, for each row of X and for each column."""


class BalancedAdmm(Admm):
    """`signs` are those of the pairs that have a half-line each.

    The norm is nearly linear in a threshold, so one that starts far off creeps, and acceleration overshoots it.
    `thresholds` should bring the mean score to zero.
    """

    constraints: Shiftable

    def __init__(
        self,
        constraints: Shiftable,
        signs: Signs,
        sharing: Sharing,
        aim: Aim,
        logs: tuple[Floats, Floats],
        thresholds: Floats,
        arithmetic: Arithmetic = HOST,
    ) -> None:
        super().__init__(constraints, aim, logs, arithmetic, len(thresholds))
        self.sharing, self._signs, self.carried[:] = sharing, arithmetic.hold(signs), thresholds
        self._reach = np.full(len(thresholds), np.inf)
        self.rate, self.rows.most_haste, self.columns.most_haste = CALM_RATE, 1.0, 1.0

    def step(self) -> None:
        """No sign matrix needs a norm above the root of its shorter side. On a tiny core, t would chase it upwards."""
        self.norm = min(self.norm, math.sqrt(min(self.shape)))
        super().step()

    def _multipliers(self, z: Reals) -> tuple[Reals, Reals]:
        """Balances a copy of z, and leaves the run as it was."""
        state, self._z, self.carried = (self._z, self.carried), 1 * z, 1 * self.carried
        self._balance()
        found, (self._z, self.carried) = super()._multipliers(self._z), state
        return found

    def _prepare(self) -> None:
        """Acceleration may not carry a threshold outwards past 1."""
        self.carried = np.clip(self.carried, -self._reach, self._reach)
        self._balance()
        self._reach = np.maximum(np.abs(self.carried), 1)
        self.shifts = self._spread(self.carried)  # under which the step's factors are found
        self.constraints = self.constraints.shifted(*self.shifts)

    def _balance(self) -> None:
        """Moves from z to the thresholds all that they can explain."""
        on, tolerance = self.arithmetic, 100 * np.finfo(f"f{self._z.itemsize}").eps
        a, b = on.put(self.a[: len(self.rows.logs)], self._z), on.put(self.b[: len(self.columns.logs)], self._z)
        step, total = np.zeros((2, len(self.carried)))
        low, high = np.full(len(step), -np.inf), np.full(len(step), np.inf)
        for _ in range(MOST_STEPS):
            sums = self._weigh(step, a, b)
            total += step
            excess, slope, mass = sums.sum(axis=1, keepdims=True) if self.sharing == "all" else sums
            if np.abs(excess).sum() <= tolerance * mass.sum():
                break
            low, high = np.where(excess < 0, total, low), np.where(excess > 0, total, high)
            aim = total - excess / np.maximum(slope, 1e-300)
            cycling = ((aim < low) | (aim > high)) & np.isfinite(high - low)
            aim[cycling] = (low[cycling] + high[cycling]) / 2
            step = aim - total
        self.carried += self.t * total

    def _weigh(self, step: Floats, a: DeviceArray, b: DeviceArray) -> Floats:
        """Moves z by a step of the thresholds. Returns the excess, slope and mass of each row, or of each column."""
        down, across = (self.arithmetic.put(own, a) for own in self._spread(step))
        return self.arithmetic.move_and_weigh(self._signs, self._z, a, b, down, across, self.sharing == "columns")

    def _spread(self, values: Floats) -> tuple[Floats, Floats]:
        """As a number for each row and one for each column, whose sum is that of a pair."""
        rows, columns = np.zeros(self.shape[0]), np.zeros(self.shape[1])
        (columns if self.sharing == "columns" else rows[: len(self.rows.logs)])[:] = values
        return rows, columns


def contested(signs: Signs, sharing: Sharing) -> Signs:
    """A threshold with pairs on one side only can clear them all. They become free, so that it does not drift."""
    highest, lowest = signs.max(AXES[sharing], keepdims=True), signs.min(AXES[sharing], keepdims=True)
    return np.asarray(signs * ((highest > 0) & (lowest < 0)))


def balanced(masses: Floats, sharing: Sharing) -> Floats:
    """For signed masses, the factors up to 1 that give both signs the same weight under each threshold."""
    up, down = (np.maximum(side, 0).sum(axis=AXES[sharing], keepdims=True) for side in (masses, -masses))
    return np.asarray(np.minimum(up, down) / np.maximum(np.where(masses > 0, up, down), 1e-300))
