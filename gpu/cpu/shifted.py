"""The step of `gpu/thresholds.py` on the CPU."""

import numpy as np

from certify.gpu.annealing import FLOOR
from certify.gpu.cpu.engine import Cpu, CpuRun
from certify.gpu.cpu.layout import Layout
from certify.gpu.state import Array, Watch
from certify.gpu.thresholds import RATE, FreeThreshold


class ShiftedCpu(Cpu):
    def __init__(self, free: FreeThreshold, watch: Watch) -> None:
        super().__init__(free.offsets, free.unlisted, watch)
        self.free = free

    def _new_run(self, layout: Layout, start: Array) -> CpuRun:
        return _ShiftedRun(self, layout, start)


class _ShiftedRun(CpuRun):
    cpu: ShiftedCpu

    def __init__(self, cpu: ShiftedCpu, layout: Layout, start: Array) -> None:
        super().__init__(cpu, layout, np.pad(start, ((0, 0), (0, 1))))
        queries, documents = np.split(layout.places, [cpu.offsets.shape[0]])
        self._shifts = np.zeros(len(self._ahead), dtype=np.float32)
        self._shifts[queries], self._shifts[documents] = cpu.free.best(self.vectors()[0]), -1
        self._ahead[:, self.dim - 1] = self._shifts
        as_rows = queries[0] < layout.split  # else every thread has its own sums for them
        self._own = slice(layout.count) if as_rows else slice(layout.split, layout.split + layout.size)
        self._parts_of = (slice(layout.split), layout.split) if as_rows else (slice(layout.split, None), layout.room)
        self._listed_at = self._shifts.copy()

    def step(self, betas: Array, momentum: float) -> None:
        super().step(betas, momentum)
        self._ahead[:, self.dim - 1] = self._shifts

    def vectors(self) -> Array:
        return super().vectors()[..., :-1]

    def margins(self) -> list[float]:
        return [self.cpu.free.margin(self.vectors()[0])]

    def list_above(self, bars: Array, most: int) -> int | None:
        self._listed_at[:] = self._shifts
        return super().list_above(bars, most)

    def drift(self) -> float:
        self._ahead[:, self.dim - 1] = self._anchor[:, self.dim - 1]
        own = super().drift()
        self._ahead[:, self.dim - 1] = self._shifts
        return own + float(np.abs(self._shifts - self._listed_at).max())

    def _weigh(self, beta: float, shift: float) -> float:
        weight, last, shifts = super()._weigh(beta, shift), self.dim - 1, self._shifts[self._own]
        where, length = self._parts_of
        pulls, masses = (
            sums[where].reshape(-1, length)[:, : len(shifts)] for sums in (self._pulls[:, last], self._sums)
        )
        axis = 0 if self.cpu.free.per_query else None
        if self._lists is None:  # the drift is then that of one step
            self._listed_at[:] = self._shifts
        floor = FLOOR * max(weight, 1) / (len(shifts) if axis == 0 else 1)
        shifts -= RATE * pulls.sum(axis=axis) / (beta * (masses.sum(axis=axis) + floor))
        self._ahead[:, last] = self._pulls[:, last] = 0
        return weight
