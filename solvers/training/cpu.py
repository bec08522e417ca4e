"""The CPU's engine. It shares a step among threads, each with some of the rows and its own sums for the columns."""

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
from certify.solvers.training import burst, kernels, thresholds
from certify.solvers.training.annealing import soft_step
from certify.solvers.training.barrier import releasing
from certify.solvers.training.engine import ABREAST, Array, Rates, Watch
from certify.solvers.training.kernels import HEIGHT, WIDTH, Listed, Side
from certify.solvers.training.lanes import LANES, ROWS
from certify.solvers.training.layout import Layout, in_panels, round_up

Item = TypeVar("Item")
Result = TypeVar("Result")

# A thread pays for a share of this many multiplications. Past MOST_PARTS, their sums cost more than they gain.
SHARE, MOST_PARTS = 1e6, 16
# A thread's multiplications between two looks at the clock: a tenth of a second.
STRIP = 3e9
# A list whose vectors outgrow the cache is sorted into panels of columns that fit there. Both are numbers of floats.
CACHE, PANEL = 2**20, 2**18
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
        return 1 if self._shares >= ABREAST else ABREAST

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
        return CpuRun(self, self._layouts[parts], start)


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
        self._rooms = [aligned((HEIGHT + 1 + self.dim, WIDTH), np.float32) for _ in self._parts]
        self._tile_pulls = aligned((parts, round_up(self.dim, ROWS), WIDTH), np.float32)
        self._axes = aligned((parts, 2, padded), np.float32)
        self._axes[:, 0, : self.dim] = principal_axis(start)
        self._lists = None if cpu.matrix.unlisted else layout.listed
        self._totals, self._beta = np.zeros((parts, burst.STEPS + 1)), 0.0  # that of the last step
        self._rule = burst.Rule(
            cpu.dim if self._free else -1, cpu.rule == thresholds.PER_QUERY, soft_step(self.dim), TURNING
        )

        self._last = np.zeros(len(self._ahead), dtype=np.float32)  # the coordinate of the thresholds
        if self._free:
            queries, documents = np.split(layout.places, [cpu.matrix.offsets.shape[0]])
            self._last[queries], self._last[documents] = thresholds.midway(cpu.rule, *self._extremes()), -1
            self._ahead[:, self.dim - 1] = self._last
        self._last_anchor = self._last.copy()
        self._shares = [(self._share_of(part, 0), self._share_of(part, 1)) for part in self._parts]

    def advance(self, betas: Array, momenta: Array) -> None:
        """Takes all steps in one call, unless a single one is so long that the clock must be read within it."""
        strips = list(self._strips(3)) if self._lists is None else [(0, 0)]
        for these in (slice(None),) if len(strips) == 1 else (slice(k, k + 1) for k in range(len(betas))):
            for strip in strips:
                if strip[0]:
                    self.cpu.watch()
                self._steps(strip, np.ascontiguousarray(betas[these, 0]), momenta[these])
        self._beta = float(betas[-1, 0])

    def _steps(self, columns: tuple[int, int], betas: Array, momenta: Array) -> None:
        def steps(part: int) -> None:
            pairs = (self._shares[part], (self._lists or self.layout.listed)[part], columns)
            rooms = (self._rooms[part], self._tile_pulls[part])
            burst.steps(part, *pairs, betas, momenta, self._rule, self._totals, self._axes, arrivals, *rooms)

        arrivals = np.zeros(1, dtype=np.int64)
        with releasing(arrivals):
            self.cpu.each(releasing(arrivals)(steps), self._parts)

    def vectors(self) -> Array:
        return self._vectors[None, self.layout.places, : self.cpu.dim]

    def margins(self) -> list[float]:
        if self._free or not self.cpu.matrix.unlisted:
            return [float(thresholds.margins(self.cpu.rule, *self._extremes()))]
        return [-self._scan(self._vectors, np.full_like(self._masses, np.inf), 0, lambda: None)[1]]

    def sample(self, which: Array) -> Array:
        return self._ahead[self.layout.places[which], : self.dim]

    def levels(self) -> Array | None:
        if not self._beta:
            return None
        return np.asarray((np.log(self._masses[self.layout.places]) - float(self._totals[0, burst.SHIFT])) / self._beta)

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

    def _share_of(self, part: int, side: int) -> burst.Share:
        """Returns what a thread works on, of the rows (0) or of the columns (1)."""
        layout, places = self.layout, (slice(self.layout.split), slice(self.layout.split, None))[side]
        whole = Side(self._ahead[places], self._pulls[places], self._sums[places])
        own = self._sides_of(part, self._ahead, self._sums, layout.room)[side]
        arrays = self._vectors[places], self._masses[places], self._last[places], self._last_anchor[places]
        moved, count = (layout.rows, layout.columns)[side][part], (layout.count, layout.size)[side]
        queries = bool(layout.places[0] >= layout.split) == bool(side)
        return burst.Share(whole, own, *arrays, moved.start, moved.stop, count, queries)

    def _scan(self, vectors: Array, bars: Array, most: int, watch: Watch) -> tuple[list[Listed] | None, float]:
        """For each part the negatives above the bars, unless one has more than `most`, and the greatest violation."""
        found = [(np.empty(most, dtype=np.uint32), np.empty(most, dtype=np.uint32)) for _ in self._parts]
        next_listed, filled, worst = [0 for _ in self._parts], [0 for _ in self._parts], -1.0
        for start, stop in self._strips(1):
            if start:
                watch()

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

    def _strips(self, products: int) -> Iterator[tuple[int, int]]:
        work = products * self.layout.count / len(self._parts) * (self.dim + 6)
        width = round_up(math.ceil(STRIP / work), WIDTH)
        for start in range(0, self.layout.size, width):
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
