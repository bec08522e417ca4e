"""Searches for columns on which the rows show every sign pattern, up to negation.

Negate rows so that the first column chosen is constant. The other columns must then split the rows
into cells that are all non-empty. Cells and columns are bit sets over the rows. To get r columns
further, each cell needs 2^r rows, which prunes hard.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from certify.solvers.arrays import Indices, Mask

Bits = NDArray[np.uint64]

# Word operations without a larger set, after which the search has stalled: about a second.
PATIENCE = 2e8
# What one step of the search costs besides, in the same unit.
OVERHEAD = 3e4


@dataclass(frozen=True, eq=False)
class Shattered:
    columns: Indices
    rows: Indices  # one for each pattern


def search(ones: Mask, known: int = 1, anchored: bool = False) -> Iterator[Shattered | None]:
    """Yields each larger set than `known` that it finds, and None in between.

    Each pass tries twice as many of the most even splits at every level, until one pass has tried all.
    If `anchored`, every set holds column 0.
    """
    state = _Search(ones, known)
    breadth = 1
    while state.cut_short:
        state.cut_short = False
        for found in state.from_first(breadth) if anchored else state.from_each_anchor(breadth):
            if state.work > PATIENCE:
                return
            yield found
        breadth *= 2


class _Search:
    def __init__(self, ones: Mask, known: int) -> None:
        self.ones, self.best = ones, known
        self.columns, self.everything = _packed(ones.T), _packed(np.ones((1, len(ones)), dtype=bool))
        self.work, self.cut_short = 0.0, True

    def from_first(self, breadth: int) -> Iterator[Shattered | None]:
        later = np.arange(1, len(self.columns))
        yield from self.extend([0], self.everything, later, self.columns[later] ^ self.columns[0], breadth)

    def from_each_anchor(self, breadth: int) -> Iterator[Shattered | None]:
        counts = self.ones.sum(axis=0)
        anchors = np.argsort(np.abs(2 * counts - len(self.ones)), kind="stable")
        self.cut_short = 4 * breadth < len(anchors)
        for place, anchor in enumerate(anchors[: 4 * breadth]):
            later = anchors[place + 1 :]
            yield from self.extend(
                [anchor], self.everything, later, self.columns[later] ^ self.columns[anchor], breadth
            )

    def extend(
        self, chosen: list[int], cells: Bits, names: Indices, candidates: Bits, breadth: int
    ) -> Iterator[Shattered | None]:
        self.work += OVERHEAD + len(cells) * candidates.size
        inside = np.bitwise_count(candidates[:, None] & cells).sum(axis=2, dtype=np.int32)
        smaller = np.minimum(inside, np.bitwise_count(cells).sum(axis=1, dtype=np.int32) - inside)
        least = smaller.min(axis=1)
        viable = np.flatnonzero(least >= 2 ** max(self.best - len(chosen), 0))
        viable = viable[np.argsort(-np.log(smaller[viable]).sum(axis=1), kind="stable")]
        self.cut_short |= len(viable) > breadth
        yield None

        for place, k in enumerate(viable[:breadth]):
            larger, later = [*chosen, names[k]], viable[place + 1 :]
            if len(larger) > self.best:
                self.best, self.work = len(larger), 0.0
                patterns = self.ones[:, larger] ^ self.ones[:, larger[:1]]
                yield Shattered(np.array(larger), np.unique(patterns, axis=0, return_index=True)[1])
            if len(larger) + len(later) > self.best and least[k] >= 2 ** (self.best + 1 - len(larger)):
                halves = np.vstack([cells & candidates[k], cells & ~candidates[k]])
                yield from self.extend(larger, halves, names[later], candidates[later], breadth)


def _packed(sets: Mask) -> Bits:
    padded = np.pad(sets, ((0, 0), (0, -sets.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1)).view(np.uint64)
