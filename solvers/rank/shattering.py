"""Searches for columns on which the rows show every sign pattern, up to negation.

Negate rows so that the first column chosen is constant. The other columns must then split the rows
into cells that are all non-empty. Cells and columns are bit sets over the rows. To get r columns
further, each cell needs 2^r rows, which prunes hard. A row drops out where its pair is free.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from certify.solvers.arrays import Indices, Mask, Signs

Bits = NDArray[np.uint64]

# Word operations without a larger set, after which the search has stalled: about a second.
PATIENCE = 2e8
# What one step of the search costs besides, in the same unit.
OVERHEAD = 3e4


@dataclass(frozen=True, eq=False)
class Shattered:
    columns: Indices
    rows: Indices  # one for each pattern


def search(signs: Signs, known: int = 1, anchored: bool = False) -> Iterator[Shattered | None]:
    """Yields each larger set than `known` that it finds, and None in between.

    Each pass tries twice as many of the most even splits at every level, until one pass has tried all.
    If `anchored`, every set holds column 0.
    """
    state = _Search(signs, known)
    breadth = 1
    while state.cut_short:
        state.cut_short = False
        for found in state.from_first(breadth) if anchored else state.from_each_anchor(breadth):
            if state.work > PATIENCE:
                return
            yield found
        breadth *= 2


def showing_patterns(signs: Signs) -> Indices:
    """One row for each pattern that occurs without a free pair, up to negation."""
    rows = np.flatnonzero(signs.all(axis=1))
    return rows[np.unique(signs[rows] * signs[rows, :1], axis=0, return_index=True)[1]]


class _Search:
    def __init__(self, signs: Signs, known: int) -> None:
        self.signs, self.best = signs, known
        self.columns, self.specified = _packed(signs.T > 0), _packed(signs.T != 0)
        self.is_full = bool(signs.all())
        self.work, self.cut_short = 0.0, True

    def from_first(self, breadth: int) -> Iterator[Shattered | None]:
        later = np.arange(1, len(self.columns))
        yield from self.extend([0], self.specified[:1], later, self.columns[later] ^ self.columns[0], breadth)

    def from_each_anchor(self, breadth: int) -> Iterator[Shattered | None]:
        anchors = np.argsort(-np.minimum((self.signs > 0).sum(axis=0), (self.signs < 0).sum(axis=0)), kind="stable")
        self.cut_short = 4 * breadth < len(anchors)
        for place, anchor in enumerate(anchors[: 4 * breadth]):
            later = anchors[place + 1 :]
            yield from self.extend(
                [anchor], self.specified[[anchor]], later, self.columns[later] ^ self.columns[anchor], breadth
            )

    def extend(
        self, chosen: list[int], cells: Bits, names: Indices, candidates: Bits, breadth: int
    ) -> Iterator[Shattered | None]:
        self.work += OVERHEAD + len(cells) * candidates.size
        rows = cells if self.is_full else cells & self.specified[names, None]
        inside = np.bitwise_count(candidates[:, None] & rows).sum(axis=2, dtype=np.int32)
        smaller = np.minimum(inside, np.bitwise_count(rows).sum(axis=-1, dtype=np.int32) - inside)
        least = smaller.min(axis=1)
        viable = np.flatnonzero(least >= 2 ** max(self.best - len(chosen), 0))
        viable = viable[np.argsort(-np.log(smaller[viable]).sum(axis=1), kind="stable")]
        self.cut_short |= len(viable) > breadth
        yield None

        for place, k in enumerate(viable[:breadth]):
            larger, later = [*chosen, names[k]], viable[place + 1 :]
            if len(larger) > self.best:
                self.best, self.work = len(larger), 0.0
                yield Shattered(np.array(larger), showing_patterns(self.signs[:, larger]))
            if len(larger) + len(later) > self.best and least[k] >= 2 ** (self.best + 1 - len(larger)):
                halves = np.vstack([cells & candidates[k], cells & ~candidates[k]]) & self.specified[names[k]]
                yield from self.extend(larger, halves, names[later], candidates[later], breadth)


def _packed(sets: Mask) -> Bits:
    padded = np.pad(sets, ((0, 0), (0, -sets.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(padded, axis=1)).view(np.uint64)
