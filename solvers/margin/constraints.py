"""The feasible set of the ADMM: a cone, moved to an apex."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self, TypeAlias

import numpy as np

from certify.solvers.arrays import Floats, Indices, Reals, Signs
from certify.solvers.compiled import kernel

Real: TypeAlias = np.floating[Any]

# The usual over-relaxation. Anything up to 1.9 takes the same number of steps.
RELAXATION = 1.6


class Constraints(Protocol):
    """X - apex lies in a cone. Below, P projects on that cone and D = outer(a, b)."""

    @property
    def owners(self) -> tuple[Indices, Indices]:
        """For each row of X and for each column, which of the weights applies to it."""

    @property
    def copies(self) -> tuple[Floats, Floats]:
        """For each weight, the number of rows or columns that it stands for."""

    def reflect(self, z: Reals, a: Reals, b: Reals, t: float, M: Reals) -> None:
        """M = D * apex + t (2 P(z) - z)."""

    def advance(self, Z: Reals, a: Reals, b: Reals, t: float, z: Reals, change: Reals) -> None:
        """change = RELAXATION ((Z - D * apex) / t - P(z)), and z += change."""

    def multipliers(self, z: Reals) -> tuple[Reals, Reals]:
        """B = P(z) - z, and B * apex."""


@dataclass(frozen=True, eq=False)
class Entrywise:
    """S * X >= `high` on the positives and `low` on the negatives. Where S is 0 the cone is the whole line.

    With `shifts`, X is first lowered by a number for its row and one for its column.
    """

    signs: Signs
    high: float = 1.0
    low: float = 1.0
    shifts: tuple[Floats, Floats] | None = None

    @cached_property
    def thresholds(self) -> tuple[Floats, Floats]:
        return self.shifts or (np.zeros(self.signs.shape[0]), np.zeros(self.signs.shape[1]))

    @property
    def owners(self) -> tuple[Indices, Indices]:
        return np.arange(self.signs.shape[0]), np.arange(self.signs.shape[1])

    @property
    def copies(self) -> tuple[Floats, Floats]:
        return np.ones(self.signs.shape[0]), np.ones(self.signs.shape[1])

    def shifted(self, down: Floats, across: Floats) -> Self:
        return replace(self, shifts=(down, across))

    def degree_logs(self) -> tuple[Floats, Floats]:
        """Weights to start from, as logarithms: a row or column is about as hard as its rarer sign is common."""
        above, below = self.signs > 0, self.signs < 0
        rows, columns = (np.log1p(np.minimum(above.sum(axis=axis), below.sum(axis=axis))) for axis in (1, 0))
        return rows, columns

    def reflect(self, z: Reals, a: Reals, b: Reals, t: float, M: Reals) -> None:
        high, low, step = map(z.dtype.type, (self.high, self.low, t))
        _reflect(self.signs, high, low, *self._like(z), z, a, b, step, M)

    def advance(self, Z: Reals, a: Reals, b: Reals, t: float, z: Reals, change: Reals) -> None:
        high, low, step, relaxation = map(z.dtype.type, (self.high, self.low, t, RELAXATION))
        _advance(self.signs, high, low, *self._like(z), Z, a, b, step, relaxation, z, change)

    def multipliers(self, z: Reals) -> tuple[Reals, Reals]:
        sizes = np.maximum(-z * self.signs, 0.0)
        gains = sizes if self.high == self.low == 1 else sizes * np.where(self.signs > 0, self.high, self.low)
        return sizes * self.signs, gains

    def shortfalls(self, rows: Indices | slice, scores: Floats) -> Floats:
        """Returns what the scores of these rows, on the first columns, must gain to be feasible."""
        signs, (down, across) = self.signs[rows, : scores.shape[1]], self.thresholds
        scores = signs * (scores - down[rows, None] - across[: scores.shape[1]])
        return np.asarray(signs * np.maximum(np.where(signs > 0, self.high, self.low) - scores, 0.0))

    def _like(self, z: Reals) -> tuple[Reals, Reals]:
        return self.thresholds[0].astype(z.dtype, copy=False), self.thresholds[1].astype(z.dtype, copy=False)


# The scalars come in the arrays' type, and the loops have no branches, so that they vectorise at its full width.
@kernel
def _reflect(
    signs: Signs, high: Real, low: Real, rows: Reals, columns: Reals, z: Reals, a: Reals, b: Reals, t: Real, M: Reals
) -> None:
    for j in range(len(a)):
        for i in range(len(b)):
            sign, scaled = signs[j, i], t * z[j, i]
            up, down = high * a[j] * b[i] + abs(scaled), -low * a[j] * b[i] - abs(scaled)
            M[j, i] = (up if sign > 0 else down if sign < 0 else scaled) + (rows[j] + columns[i]) * a[j] * b[i]


@kernel
def _advance(
    signs: Signs,
    high: Real,
    low: Real,
    rows: Reals,
    columns: Reals,
    Z: Reals,
    a: Reals,
    b: Reals,
    t: Real,
    over: Real,
    z: Reals,
    change: Reals,
) -> None:
    zero = t - t
    for j in range(len(a)):
        for i in range(len(b)):
            sign, old = signs[j, i], z[j, i]
            apex = (high if sign > 0 else -low if sign < 0 else zero) + rows[j] + columns[i]
            slack = max(old, zero) if sign > 0 else min(old, zero) if sign < 0 else old
            step = over * ((Z[j, i] - apex * a[j] * b[i]) / t - slack)
            change[j, i], z[j, i] = step, old + step
