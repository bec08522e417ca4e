"""The feasible set of the ADMM: a cone, moved to an apex."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from certify.solvers.arrays import Floats, Indices, Reals, Signs
from certify.solvers.compiled import kernel

# The usual over-relaxation. Anything up to 1.9 takes the same number of steps.
RELAXATION = 1.6


class Constraints(Protocol):
    """X - apex lies in a cone. Below, P projects on that cone and D = outer(a, b)."""

    @property
    def owners(self) -> tuple[Indices, Indices]:
        """For each row of X and for each column, which of the weights applies to it."""

    def reflect(self, z: Floats, a: Floats, b: Floats, t: float, M: Floats) -> None:
        """M = D * apex + t (2 P(z) - z)."""

    def advance(self, Z: Floats, a: Floats, b: Floats, t: float, z: Floats, change: Reals) -> None:
        """change = RELAXATION ((Z - D * apex) / t - P(z)), and z += change."""

    def multipliers(self, z: Floats) -> tuple[Floats, Floats]:
        """B = P(z) - z, and B * apex."""


@dataclass(frozen=True, eq=False)
class Entrywise:
    """S * X >= `high` on the positives and `low` on the negatives. Where S is 0 the cone is the whole line."""

    signs: Signs
    high: float = 1.0
    low: float = 1.0

    @property
    def owners(self) -> tuple[Indices, Indices]:
        return np.arange(self.signs.shape[0]), np.arange(self.signs.shape[1])

    @property
    def demands(self) -> Floats:
        return np.where(self.signs > 0, self.high, self.low) * np.abs(self.signs)

    def reflect(self, z: Floats, a: Floats, b: Floats, t: float, M: Floats) -> None:
        _reflect(self.signs, self.high, self.low, z, a, b, t, M)

    def advance(self, Z: Floats, a: Floats, b: Floats, t: float, z: Floats, change: Reals) -> None:
        _advance(self.signs, self.high, self.low, Z, a, b, t, z, change)

    def multipliers(self, z: Floats) -> tuple[Floats, Floats]:
        sizes = np.maximum(-z * self.signs, 0.0)
        return sizes * self.signs, self.demands * sizes


@kernel
def _reflect(signs: Signs, high: float, low: float, z: Floats, a: Floats, b: Floats, t: float, M: Floats) -> None:
    for j in range(len(a)):
        for i in range(len(b)):
            demand = high if signs[j, i] > 0 else low
            M[j, i] = signs[j, i] * (demand * a[j] * b[i] + t * abs(z[j, i])) if signs[j, i] else t * z[j, i]


@kernel
def _advance(
    signs: Signs, high: float, low: float, Z: Floats, a: Floats, b: Floats, t: float, z: Floats, change: Reals
) -> None:
    for j in range(len(a)):
        for i in range(len(b)):
            apex = signs[j, i] * (high if signs[j, i] > 0 else low)
            slack = z[j, i] if signs[j, i] * z[j, i] >= 0 else 0.0
            step = RELAXATION * ((Z[j, i] - apex * a[j] * b[i]) / t - slack)
            change[j, i] = step
            z[j, i] += step
