"""The neighbour list of the search for separating vectors: the matrix's own pairs, and negatives that score high."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from certify.solvers.arrays import Floats, Indices, Mask, Reals, Signs
from certify.solvers.compiled import kernel
from certify.solvers.rank.short_rows import dot, padded
from certify.solvers.specified import Partial

TILE = 2**19  # scores held at a time
# While no product of two lengths passes this, a score in float32 is good to about a tenth.
SINGLE_REACH = 1e5


@dataclass(frozen=True, eq=False)
class PairList:
    """Row by row. A free pair among unlisted negatives stays on it, with the sign 0, so that no pass lists it."""

    matrix: Partial
    starts: Indices
    ends: Indices  # each pair's document, numbered among all vectors
    signs: Signs
    weights: Floats
    own: Mask

    @classmethod
    def of(cls, matrix: Partial) -> Self:
        offsets, count = matrix.offsets, matrix.offsets.shape[0]
        ends, signs = count + offsets.indices.astype(np.int64), (offsets.data + matrix.unlisted).astype(np.int8)
        return cls(matrix, offsets.indptr.astype(np.int64), ends, signs, np.ones(len(ends)), np.ones(len(ends), bool))

    def __len__(self) -> int:
        return len(self.ends)

    def scores(self, vectors: Floats) -> Floats:
        """Signed, and infinite for a free pair."""
        _score(padded(vectors), self.starts, self.ends, self.signs, scores := np.empty(len(self)))
        return scores

    def renewed(self, vectors: Floats, bar: float, kept: Mask, most: int) -> "PairList | None":
        """Its own pairs, those `kept`, and each other negative that scores above -`bar`. None if they pass `most`."""
        if self.matrix.unlisted == 0:
            return self
        (count, size), squares = self.matrix.offsets.shape, np.einsum("vc,vc->v", vectors, vectors)
        single = squares[:count].max() * squares[count:].max() < SINGLE_REACH**2 and count * size > TILE
        U, V = np.split(vectors.astype(np.float32 if single else np.float64), [count])
        starts, ends, sources = np.zeros_like(self.starts), np.empty(most, np.int64), np.empty(most, np.int64)
        height, kept = max(TILE // size, 32), kept | self.own
        for first in range(0, count, height):
            if not _collect(
                U[first : first + height] @ V.T, -bar, first, self.starts, self.ends, kept, starts, ends, sources
            ):
                return None
        old = sources[: starts[-1]]
        signs, weights = np.append(self.signs, np.int8(-1))[old], np.append(self.weights, 1.0)[old]
        return PairList(self.matrix, starts, ends[: starts[-1]], signs, weights, np.append(self.own, False)[old])


@kernel
def _score(vectors: Floats, starts: Indices, ends: Indices, signs: Signs, scores: Floats) -> None:
    for j in range(len(starts) - 1):
        for pair in range(starts[j], starts[j + 1]):
            scores[pair] = signs[pair] * dot(vectors, j, vectors, ends[pair]) if signs[pair] else np.inf


@kernel
def _collect(
    tile: Reals,
    bar: float,
    first: int,
    old_starts: Indices,
    old_ends: Indices,
    kept: Mask,
    starts: Indices,
    ends: Indices,
    sources: Indices,
) -> bool:
    """A pair's source is its place on the old list, or -1. False if there is no room."""
    count, size, used = len(starts) - 1, tile.shape[1], starts[first]
    for row in range(len(tile)):
        scores = tile[row]
        for pair in range(old_starts[first + row], old_starts[first + row + 1]):
            if kept[pair]:
                if used == len(ends):
                    return False
                ends[used], sources[used], scores[old_ends[pair] - count] = old_ends[pair], pair, -np.inf
                used += 1
        for begin in range(0, size, 64):  # most stretches hold nothing, and are passed over in vector registers
            stretch, above = scores[begin : begin + 64], 0
            for k in range(len(stretch)):
                above += stretch[k] > bar
            if used + above > len(ends):
                return False
            for k in range(len(stretch) if above else 0):
                if stretch[k] > bar:
                    ends[used], sources[used] = count + begin + k, -1
                    used += 1
        starts[first + row + 1] = used
    return True
