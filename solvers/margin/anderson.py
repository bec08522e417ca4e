"""Anderson acceleration of a fixed-point iteration x -> g(x)."""

import numpy as np

from certify.solvers.arrays import Floats, Reals
from certify.solvers.compiled import kernel

# Past steps kept. Twice as many did no better on real matrices, and each costs three passes.
MEMORY = 6
# Tikhonov weight on the mixing coefficients, relative to the squared residual.
DAMPING = 1e-6
# A residual that grows by this factor, squared, shows that the past no longer describes the map.
RESTART = 2.0


class Anderson:
    """Mixes the last few g(x) so that the same mix of their residuals is least.

    Only differences are stored. They need few digits, so float32 serves at any accuracy.
    """

    def __init__(self, size: int) -> None:
        self._value_changes = np.zeros((MEMORY, size), dtype=np.float32)
        self._residual_changes = np.zeros((MEMORY, size), dtype=np.float32)
        self._value = np.zeros(size)
        self._residual = np.zeros(size, dtype=np.float32)
        self._gram = np.zeros((MEMORY, MEMORY))
        self._seen, self._norm = 0, 0.0

    def forget(self) -> None:
        self._seen = 0

    def mix(self, value: Floats, residual: Reals) -> None:
        """Overwrites `value`, which is g(x), with the next x."""
        norm = float(residual @ residual)
        if norm > RESTART * self._norm:
            self._seen = 0
        slot, count = (self._seen - 1) % MEMORY, min(self._seen, MEMORY)
        self._seen, self._norm = self._seen + 1, norm
        _record(value, self._value, self._value_changes[slot])
        _record(residual, self._residual, self._residual_changes[slot])
        if count == 0 or norm == 0:
            return
        changes = self._residual_changes[:count]
        self._gram[slot, :count] = self._gram[:count, slot] = changes @ changes[slot]
        gram = self._gram[:count, :count]
        ridge = DAMPING * (norm + gram.trace()) * np.eye(count)
        coefficients = np.linalg.solve(gram + ridge, changes @ residual)
        value -= coefficients.astype(np.float32) @ self._value_changes[:count]


@kernel
def _record(new: Reals, last: Reals, change: Reals) -> None:
    for k in range(len(new)):
        change[k] = new[k] - last[k]
        last[k] = new[k]
