"""The highest-scoring documents for many queries at once, in one pass over a corpus that need not fit in the cache."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import takewhile
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from certify.solvers.arrays import Floats, Indices, Reals
from certify.solvers.compiled import inner, kernel
from certify.solvers.machine import cores, one_blas_thread

# Documents in one product: enough for its full speed, while the scores stay in the cache.
TILE = 2048
# Scores that are compared with the heap's least at once. Most such runs hold nothing better.
RUN = 32

Stopped: TypeAlias = Callable[[], object]


class Rows(Protocol):
    """A vector in each row. They may be made as they are asked for."""

    @property
    def shape(self) -> tuple[int, int]: ...
    def rows(self, which: slice | Indices, dtype: type = ...) -> NDArray[Any]: ...


class Scan(Protocol):
    def highest(
        self, directions: Reals, skipped: Sequence[Indices], depth: int, stopped: Stopped
    ) -> tuple[Floats, Indices]:
        """For each direction, scores and documents in no order, among which are the `depth` highest not `skipped`.

        Products have the type of `directions`. Empty places score -inf. Once `stopped`, the answer is incomplete.
        """


# From the rows and a scale for each. A document whose scale is NaN is never returned.
Scanner: TypeAlias = Callable[[Rows, Floats], Scan]


@dataclass(frozen=True, eq=False)
class ThreadedScan:
    """Each core takes its own tiles, and keeps its own heaps."""

    corpus: Rows
    scales: Floats

    def highest(
        self, directions: Reals, skipped: Sequence[Indices], depth: int, stopped: Stopped
    ) -> tuple[Floats, Indices]:
        size, stride = self.corpus.shape[0], cores() * TILE
        shares = [range(start, size, stride) for start in range(0, min(size, stride), TILE)]
        scan = partial(self._scan, directions, *by_document(skipped), depth)
        with one_blas_thread(), ThreadPoolExecutor(len(shares)) as pool:
            scores, names = zip(*pool.map(scan, (takewhile(lambda _: not stopped(), s) for s in shares)), strict=True)
        return np.hstack(scores), np.hstack(names)

    def _scan(
        self, directions: Reals, owners: Indices, skipped: Indices, depth: int, starts: Iterable[int]
    ) -> tuple[Floats, Indices]:
        heaps = np.full((len(directions), depth), -np.inf)
        names = np.zeros(heaps.shape, dtype=np.int64)
        for start in starts:
            tile = slice(start, start + TILE)
            scores = directions @ self.corpus.rows(tile, directions.dtype.type).T
            here = slice(*np.searchsorted(skipped, [tile.start, tile.stop]))
            scores[owners[here], skipped[here] - start] = np.nan
            _keep_highest(scores, self.scales[tile], start, heaps, names)
        return heaps, names


def beyond_float32(scales: Floats) -> bool:
    """Whether rows that these scales bring to a length of about 1 could overflow or underflow in it."""
    return not 1e-20 < scales.min(where=scales > 0, initial=1) <= scales.max(where=scales > 0, initial=1) < 1e20


def by_document(lists: Sequence[Indices]) -> tuple[Indices, Indices]:
    """For each member of these lists, in increasing order: which list it is from, and the member."""
    members = np.concatenate(lists).astype(np.int64)
    order = np.argsort(members)
    return np.repeat(np.arange(len(lists)), [len(own) for own in lists])[order], members[order]


@inner
def offer(heap: Floats, names: Indices, filled: int, value: float, name: int) -> int:
    """Adds a value to a min-heap, in place of the least if the heap is full. Returns the new count."""
    if filled < len(heap):
        at = filled
        filled += 1
        while at > 0 and heap[(at - 1) // 2] > value:
            heap[at], names[at] = heap[(at - 1) // 2], names[(at - 1) // 2]
            at = (at - 1) // 2
    else:
        at = 0
        while 2 * at + 1 < filled:
            child = 2 * at + 1
            child += child + 1 < filled and heap[child + 1] < heap[child]
            if heap[child] >= value:
                break
            heap[at], names[at] = heap[child], names[child]
            at = child
    heap[at], names[at] = value, name
    return filled


@kernel
def _keep_highest(scores: Reals, scales: Floats, start: int, heaps: Floats, names: Indices) -> None:
    for j in range(len(scores)):
        heap = heaps[j]
        for first in range(0, len(scales), RUN):
            row, own, least, above = scores[j, first : first + RUN], scales[first : first + RUN], heap[0], 0
            for i in range(len(row)):
                above += row[i] * own[i] > least
            for i in range(len(row) if above else 0):
                if row[i] * own[i] > heap[0]:
                    offer(heap, names[j], len(heap), row[i] * own[i], start + first + i)
