"""Anderson acceleration of a fixed-point iteration x -> g(x)."""

import numpy as np

from certify.solvers.margin.arithmetic import Arithmetic, DeviceArray

# Past steps kept. Twice as many do no better. Half as many take a tenth more steps, and serve from LARGE numbers on.
MEMORY, LARGE = 6, 4_000_000
# Tikhonov weight on the mixing coefficients, relative to the squared residual.
DAMPING = 1e-6
# A residual that grows by this factor, squared, shows that the past no longer describes the map.
RESTART = 2.0


class Anderson:
    """Mixes the last few g(x) so that the same mix of their residuals is least.

    Only differences are stored. They need few digits, so float32 serves at any accuracy.
    """

    def __init__(self, start: DeviceArray, arithmetic: Arithmetic) -> None:
        size, self._arithmetic = len(start), arithmetic
        memory = MEMORY if size < LARGE else MEMORY // 2
        self._value_changes, self._residual_changes = (arithmetic.zeros((memory, size), np.float32) for _ in range(2))
        self._value, self._residual = 0 * start, arithmetic.zeros((size,), np.float32)
        self._gram = np.zeros((memory, memory))
        self._seen, self._norm = 0, 0.0

    def forget(self) -> None:
        self._seen = 0

    def mix(self, value: DeviceArray, residual: DeviceArray) -> None:
        """Overwrites `value`, which is g(x), with the next x. `residual` is lost."""
        on, memory, norm = self._arithmetic, len(self._gram), self._arithmetic.square(residual)
        if norm > RESTART * self._norm:
            self._seen = 0
        slot, count = (self._seen - 1) % memory, min(self._seen, memory)
        self._seen, self._norm = self._seen + 1, norm
        on.record(value, self._value, self._value_changes[slot])
        on.record(residual, self._residual, self._residual_changes[slot])
        if count == 0 or norm == 0:
            return
        changes = self._residual_changes[:count]
        self._gram[slot, :count] = self._gram[:count, slot] = on.get(on.times(changes, changes[slot]))
        gram = self._gram[:count, :count]
        ridge = DAMPING * (norm + gram.trace()) * np.eye(count)
        coefficients = np.linalg.solve(gram + ridge, on.get(on.times(changes, residual)))
        value -= on.times(self._value_changes[:count].T, on.put(coefficients, residual), out=residual)
