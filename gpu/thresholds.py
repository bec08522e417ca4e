"""Training under a free threshold, on any engine.

A run has one more coordinate, in which each query holds its threshold and each document -1. So every pass over the
pairs sees scores less their thresholds. The pull on that coordinate is the negatives' weight less the positives', and
Newton's step on the threshold is that over beta times their sum. The coordinate is cleared while the vectors move.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.gpu.state import Array
from certify.solvers.arrays import Indices
from certify.solvers.scan import Scanner

RATE = 1.0  # the share of that step which is taken
QUERIES_AT_ONCE = 1024
PAIRS_AT_ONCE = 2**14


@dataclass(frozen=True, eq=False)
class FreeThreshold:
    """For the matrix `offsets + unlisted`. Vectors have unit length, and come queries first."""

    offsets: Any
    unlisted: int
    per_query: bool
    scanner: Scanner

    def margin(self, vectors: Array) -> float:
        lowest, highest = self._extremes(vectors)
        return float(np.minimum((lowest - highest) / 2, 1).min())

    def best(self, vectors: Array) -> Array:
        """For each query, midway between the extremes. One that has pairs of a single sign rests beyond them all."""
        lowest, highest = self._extremes(vectors)
        return np.asarray((np.minimum(lowest, 5) + np.maximum(highest, -5)) / 2, dtype=np.float32)

    def _extremes(self, vectors: Array) -> tuple[Array, Array]:
        count, pairs = self.offsets.shape[0], self.offsets.tocoo()
        queries, documents = (np.ascontiguousarray(side, np.float32) for side in np.split(vectors, [count]))
        lowest, highest = np.full(count, np.inf), np.full(count, -np.inf)
        for part in _runs(pairs.nnz, PAIRS_AT_ONCE):
            rows, signs = pairs.row[part], pairs.data[part] + self.unlisted
            scores = np.einsum("pc,pc->p", queries[rows], documents[pairs.col[part]]).astype(np.float64)
            np.minimum.at(lowest, rows[signs > 0], scores[signs > 0])
            np.maximum.at(highest, rows[signs < 0], scores[signs < 0])
        if self.unlisted:
            scan = self.scanner(_Rows(documents), np.ones(len(documents)))
            listed = np.split(self.offsets.indices, self.offsets.indptr[1:-1])
            for part in _runs(count, QUERIES_AT_ONCE):
                highest[part] = scan.highest(queries[part], listed[part], 1, lambda: False)[0].max(axis=1)
        return (lowest, highest) if self.per_query else (np.full(count, lowest.min()), np.full(count, highest.max()))


@dataclass(frozen=True, eq=False)
class _Rows:
    vectors: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.vectors), self.vectors.shape[1]

    def rows(self, which: slice | Indices, dtype: type = np.float32) -> NDArray[Any]:
        return self.vectors[which].astype(dtype, copy=False)


def _runs(count: int, length: int) -> Iterator[slice]:
    return (slice(start, start + length) for start in range(0, count, length))
