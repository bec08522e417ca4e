"""The step of `thresholds.py` in torch."""

import numpy as np
import torch
from torch import Tensor

from certify.gpu.accelerated import Accelerator, Runs
from certify.gpu.annealing import FLOOR
from certify.gpu.devices import memory_errors, tensor_of
from certify.gpu.pairs import Pairs
from certify.gpu.state import Array
from certify.gpu.thresholds import RATE, FreeThreshold


class ShiftedAccelerator(Accelerator):
    def __init__(self, pairs: Pairs, free: FreeThreshold) -> None:
        super().__init__(pairs)
        self.free = free

    @memory_errors()
    def several(self, starts: list[Array]) -> Runs:
        return _ShiftedRuns(self.pairs, self.free, starts)


class _ShiftedRuns(Runs):
    """The thresholds come before the last coordinate of 1."""

    def __init__(self, pairs: Pairs, free: FreeThreshold, starts: list[Array]) -> None:
        super().__init__(pairs, [np.pad(start, ((0, 0), (0, 1))) for start in starts])
        self.free, self._shifts = free, -torch.ones_like(self._levels)
        self._shifts[:, : pairs.count] = tensor_of(np.stack([*map(free.best, self.vectors())]), pairs.device)
        self._ahead[..., -2] = self._shifts
        self._listed_at = self._shifts.clone()

    def vectors(self) -> Array:
        return super().vectors()[..., :-1]

    def margins(self) -> list[float]:
        return [*map(self.free.margin, self.vectors())]

    def list_above(self, bars: Array, most: int) -> int | None:
        self._listed_at.copy_(self._shifts)
        return super().list_above(bars, most)

    @memory_errors()
    def drift(self) -> float:
        self._ahead[..., -2] = self._anchor[..., -1]
        own = super().drift()
        self._ahead[..., -2] = self._shifts
        return own + float((self._shifts - self._listed_at).abs().max())

    def _move(self, masses: Tensor) -> None:
        count, beta = self.pairs.count, self._controls[:-1]
        pulls, weights = self._sums[:, :count, -2], masses[:, :count]
        weight = weights.sum(dim=1, keepdim=True)
        floor = FLOOR * weight.clamp(min=1)
        if self._list is None:
            self._listed_at.copy_(self._shifts)
        share = (
            pulls / (weights + floor / count)
            if self.free.per_query
            else pulls.sum(dim=1, keepdim=True) / (weight + floor)
        )
        self._shifts[:, :count].sub_(share / beta, alpha=RATE)
        self._ahead[..., -2] = self._sums[..., -2] = 0
        super()._move(masses)
        self._ahead[..., -2] = self._shifts
