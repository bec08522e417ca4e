"""The CPU's engine. It shares a step among threads, each with some of the rows and its own sums for the columns.

Under a free threshold the kernels see one more coordinate, in which each query holds its threshold and each document
-1. The pull on it is then what Newton's step needs. It is zero while the vectors move.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import numpy as np

from certify.solvers import machine
from certify.solvers.arrays import aligned
from certify.solvers.constructions.starts import principal_axis
from certify.solvers.specified import Partial
from certify.solvers.training import kernels, thresholds
from certify.solvers.training.annealing import FLOOR, LEAST_WEIGHT, soft_step
from certify.solvers.training.engine import ABREAST, Array, Rates, Watch
from certify.solvers.training.kernels import HEIGHT, WIDTH, Listed, Side
from certify.solvers.training.lanes import LANES, ROWS
from certify.solvers.training.layout import Layout, in_panels, round_up

Item = TypeVar("Item")
Result = TypeVar("Result")

# Waking a thread pays for a share of this many multiplications. Past MOST_PARTS, their sums cost more than they gain.
SHARE, MOST_PARTS = 4e6, 16
# A thread's multiplications between two looks at the clock: a tenth of a second.
STRIP = 3e9
# A list whose vectors outgrow the cache is sorted into panels of columns that fit there. Both are numbers of floats.
CACHE, PANEL = 2**20, 2**18
# A listed pair is left out of a step if it weighs less than this share of the floor.
NEGLIGIBLE = 0.03
# The stiff axis turns slowly, and is updated after so many steps.
TURNING = 8


class CpuEngine:
    backend = "cpu"

    def __init__(self, matrix: Partial, rule: str, dim: int, watch: Watch = lambda: None) -> None:
        self.matrix, self.rule, self.dim, self.watch = matrix, rule, dim, watch
        # The CPU's work is the unit of all rates: a pair's three products take 6 operations for each coordinate.
        self.rates = Rates(
            step=1e7,
            vector=60.0 * dim,
            pair=6.0 * (dim + 3),
            own=200.0,
            listed=20.0 * (dim + 12),
            scanned=2.0 * (dim + 6),
            found=1500.0,
            sampled=0.0,
        )
        self.room = min(machine.memory() / 4, 4e8 + 2e3 * sum(matrix.offsets.shape))
        pairs = math.prod(matrix.offsets.shape) if matrix.unlisted else 3 * matrix.offsets.nnz
        self._shares, self._threads = int(3 * pairs * dim / SHARE), machine.cores()
        self._pool = ThreadPoolExecutor(max(self._threads - 1, 1))
        self._layouts: dict[int, Layout] = {}

    @property
    def width(self) -> int:
        return 1 if self._shares >= 2 else ABREAST

    def one(self, start: Array) -> "CpuRun":
        return self._run(start, max(1, min(self._shares, self._threads, MOST_PARTS)))

    def several(self, starts: list[Array]) -> "_Abreast":
        return _Abreast(self, [self._run(start, 1) for start in starts])

    def confirm(self, vectors: Array, margin: float) -> None:
        """There is no back end after this one to ask."""

    def each(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Side by side, with a share for this thread."""
        if (threads := min(self._threads, len(items))) == 1:
            return [work(item) for item in items]
        own, *shares = (items[a:b] for a, b in pairwise(len(items) * k // threads for k in range(threads + 1)))
        others = [self._pool.submit(list, map(work, share)) for share in shares]
        return [*map(work, own), *(result for other in others for result in other.result())]

    def _run(self, start: Array, parts: int) -> "CpuRun":
        if parts not in self._layouts:
            self._layouts[parts] = Layout(self.matrix.offsets, self.matrix.unlisted, parts)
        return self._new_run(self._layouts[parts], start)

    def _new_run(self, layout: Layout, start: Array) -> "CpuRun":
        return CpuRun(self, layout, start)


class CpuRun:
    def __init__(self, cpu: CpuEngine, layout: Layout, start: Array) -> None:
        self._free = cpu.rule != thresholds.ZERO
        start = np.pad(start, ((0, 0), (0, 1))) if self._free else start
        self.cpu, self.layout, self.dim = cpu, layout, start.shape[1]
        split, room, parts = layout.split, layout.room, len(layout.rows)
        self._parts, padded = range(parts), round_up(self.dim, LANES)
        self._vectors, self._ahead = (aligned((split + room, padded), np.float32) for _ in range(2))
        self._vectors[layout.places, : self.dim] = start
        self._vectors[~self._vectors.any(axis=1), 0] = 1
        self._vectors /= np.sqrt(np.einsum("vc,vc->v", self._vectors, self._vectors))[:, None]
        self._ahead[:] = self._vectors
        self._anchor = self._vectors
        self._masses = np.ones(split + room, dtype=np.float32)
        self._pulls = aligned((split + parts * room, padded), np.float32)
        self._sums = np.zeros(len(self._pulls), dtype=np.float32)
        self._sides = [self._sides_of(part, self._ahead, self._sums, room) for part in self._parts]
        self._rooms = [aligned((HEIGHT + 1 + self.dim, WIDTH), np.float32) for _ in self._parts]
        self._tile_pulls = aligned((parts, round_up(self.dim, ROWS), WIDTH), np.float32)
        self._axes = aligned((parts, 2, padded), np.float32)
        self._axes[:, 0, : self.dim] = principal_axis(start)
        self._whole = [  # each side with all parts of its sums, its vectors and masses, and each thread's share of it
            (Side(self._ahead[own], self._pulls[own], self._sums[own]), self._vectors[own], self._masses[own], shares)
            for own, shares in ((slice(split), layout.rows), (slice(split, None), layout.columns))
        ]
        self._lists = None if cpu.matrix.unlisted else layout.listed
        self._soft_maximum, self._steps, self._floors = 0.0, 0, [0.0, 0.0]
        self._weighed: tuple[float, float] | None = None  # the last beta and shift

        self._last = np.zeros(len(self._ahead), dtype=np.float32)  # the coordinate of the thresholds
        if self._free:
            queries, documents = np.split(layout.places, [cpu.matrix.offsets.shape[0]])
            self._last[queries], self._last[documents] = thresholds.midway(cpu.rule, *self._extremes()), -1
            self._ahead[:, self.dim - 1] = self._last
        self._last_anchor = self._last.copy()

    def advance(self, betas: Array, momenta: Array) -> None:
        for beta, momentum in zip(betas[:, 0].tolist(), momenta.tolist(), strict=True):
            self._step(beta, momentum)

    def _step(self, beta: float, momentum: float) -> None:
        layout, shift = self.layout, -beta * self._soft_maximum
        weight = self._weigh(beta, shift)
        if self._free:
            self._move_thresholds(beta, weight)
            self._ahead[:, self.dim - 1] = self._pulls[:, self.dim - 1] = 0
        self._soft_maximum = min(self._soft_maximum + math.log(max(weight, LEAST_WEIGHT)) / beta, 0.0)
        self._floors = floors = [FLOOR * max(weight, 1) / side for side in (layout.count, layout.size)]
        soft = soft_step(self.dim)

        def move(part: int) -> None:
            for (side, vectors, masses, shares), floor in zip(self._whole, floors, strict=True):
                own, axes = shares[part], self._axes[part]
                kernels.move(side, vectors, masses, own.start, own.stop, axes, floor, beta, soft, momentum)

        if self._vectors.size > SHARE / 30:
            self.cpu.each(move, self._parts)
        else:
            for part in self._parts:
                move(part)
        if self._free:
            self._ahead[:, self.dim - 1] = self._last
        if self._steps % TURNING == 0:
            axis = self._axes[:, 1].sum(axis=0)
            self._axes[:, 0], self._axes[:, 1] = axis / math.sqrt(axis @ axis), 0
        self._steps, self._weighed = self._steps + 1, (beta, shift)

    def vectors(self) -> Array:
        return self._vectors[None, self.layout.places, : self.cpu.dim]

    def margins(self) -> list[float]:
        if self._free or not self.cpu.matrix.unlisted:
            return [float(thresholds.margins(self.cpu.rule, *self._extremes()))]
        return [-self._scan(self._vectors, np.full_like(self._masses, np.inf), 0, lambda: None)[1]]

    def sample(self, which: Array) -> Array:
        return self._ahead[self.layout.places[which], : self.dim]

    def levels(self) -> Array | None:
        if self._weighed is None:
            return None
        beta, shift = self._weighed
        return np.asarray((np.log(self._masses[self.layout.places]) - shift) / beta)

    def list_above(self, bars: Array, most: int) -> int | None:
        placed = np.empty_like(self._masses)
        placed[self.layout.places] = bars
        found, _ = self._scan(self._ahead, placed, most // len(self._parts), self.cpu.watch)
        if found is None:
            return None

        def joined(part: int) -> Listed:
            own = self.layout.listed[part]
            pairs = Listed(*(np.concatenate([a[own.signs != 0], b]) for a, b in zip(own, found[part], strict=True)))
            return in_panels(*pairs, 1 + PANEL // self.dim) if self._ahead.size > CACHE else pairs

        self._anchor, self._lists = self._ahead.copy(), self.cpu.each(joined, self._parts)
        self._last_anchor[:] = self._last
        return sum(len(pairs.rows) for pairs in found)

    def drop_list(self) -> None:
        self._anchor, self._lists = self._vectors, None

    def drift(self) -> float:
        if not self._free:
            return kernels.drift(self._ahead, self._anchor, self._axes[0], self.dim)
        self._ahead[:, self.dim - 1] = self._anchor[:, self.dim - 1]
        moved = kernels.drift(self._ahead, self._anchor, self._axes[0], self.dim)
        self._ahead[:, self.dim - 1] = self._last
        return moved + float(np.abs(self._last - self._last_anchor).max())

    def _extremes(self) -> tuple[Array, Array]:
        return thresholds.extremes(self.cpu.matrix, self.vectors()[0])

    def _move_thresholds(self, beta: float, weight: float) -> None:
        """Where the queries serve as columns, every thread has its own sums for them."""
        layout, count = self.layout, self.cpu.matrix.offsets.shape[0]
        as_rows = layout.places[0] < layout.split
        side, length = (slice(layout.split), layout.split) if as_rows else (slice(layout.split, None), layout.room)
        pulls, masses = (
            sums[side].reshape(-1, length)[:, :count] for sums in (self._pulls[:, self.dim - 1], self._sums)
        )
        if self._lists is None:  # the drift is then that of one step
            self._last_anchor[:] = self._last
        axis, sharers = (0, count) if self.cpu.rule == thresholds.PER_QUERY else (None, 1)
        floor = FLOOR * max(weight, 1) / sharers
        self._last[side][:count] -= pulls.sum(axis=axis) / (beta * (masses.sum(axis=axis) + floor))

    def _weigh(self, beta: float, shift: float) -> float:
        """Adds up the pulls and masses, and returns the sum of the weights."""
        return self._weigh_all(beta, shift) if self._lists is None else self._weigh_listed(self._lists, beta, shift)

    def _weigh_all(self, beta: float, shift: float) -> float:
        next_listed, weight = [0 for _ in self._parts], 0.0
        for start, stop in self._strips(3, self.cpu.watch):

            def weigh(part: int, start: int = start, stop: int = stop) -> float:
                pairs = (*self._sides[part], self.layout.listed[part], next_listed[part], start, stop)
                rooms = (self._rooms[part], self._tile_pulls[part])
                next_listed[part], own = kernels.weigh_all(*pairs, beta, shift, *rooms)
                return own

            weight += sum(self.cpu.each(weigh, self._parts))
        return weight

    def _weigh_listed(self, lists: list[Listed], beta: float, shift: float) -> float:
        def weigh(part: int) -> float:
            return kernels.weigh_listed(*self._sides[part], lists[part], beta, shift, least, self._rooms[part])

        least = NEGLIGIBLE * self._floors[0]
        return sum(self.cpu.each(weigh, self._parts))

    def _scan(self, vectors: Array, bars: Array, most: int, watch: Watch) -> tuple[list[Listed] | None, float]:
        """For each part the negatives above the bars, unless one has more than `most`, and the greatest violation."""
        found = [(np.empty(most, dtype=np.uint32), np.empty(most, dtype=np.uint32)) for _ in self._parts]
        next_listed, filled, worst = [0 for _ in self._parts], [0 for _ in self._parts], -1.0
        for start, stop in self._strips(1, watch):

            def scan(part: int, start: int = start, stop: int = stop) -> float:
                pairs = (*self._sides_of(part, vectors, bars, 0), self.layout.listed[part], next_listed[part])
                rows, columns = (array[filled[part] :] for array in found[part])
                next_listed[part], more, own = kernels.scan(*pairs, start, stop, rows, columns, self._rooms[part])
                filled[part] += more
                return own

            worst = max(worst, *self.cpu.each(scan, self._parts))
            if max(filled) > most:
                return None, math.inf
        lists = [Listed(j[:n], i[:n], np.full(n, -1, dtype=np.int8)) for (j, i), n in zip(found, filled, strict=True)]
        return lists, worst

    def _sides_of(self, part: int, vectors: Array, numbers: Array, stride: int) -> tuple[Side, Side]:
        """With `stride`, each part has its own pulls and numbers for the columns."""
        rows, split = self.layout.rows[part], self.layout.split
        own = split + part * stride
        columns = Side(vectors[split:], self._pulls[own:], numbers[own:])
        return Side(vectors[rows.start :], self._pulls[rows.start :], numbers[rows]), columns

    def _strips(self, products: int, watch: Watch) -> Iterator[tuple[int, int]]:
        work = products * self.layout.count / len(self._parts) * (self.dim + 6)
        width = round_up(math.ceil(STRIP / work), WIDTH)
        for start in range(0, self.layout.size, width):
            if start:
                watch()
            yield start, min(start + width, self.layout.size)


class _Abreast:
    def __init__(self, cpu: CpuEngine, runs: list[CpuRun]) -> None:
        self.cpu, self.runs = cpu, runs

    def advance(self, betas: Array, momenta: Array) -> None:
        self.cpu.each(lambda k: self.runs[k].advance(betas[:, k:], momenta), range(len(self.runs)))

    def vectors(self) -> Array:
        return np.concatenate([run.vectors() for run in self.runs])

    def margins(self) -> list[float]:
        return [margin for run in self.runs for margin in run.margins()]
