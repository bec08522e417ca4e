"""The pairs of a sparse matrix on a device, in tiles of queries. Nothing here is ever N x n."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from certify.gpu import devices

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Tile:
    rows: slice
    positives: Tensor  # their places in the tile, row by row
    scores: Tensor  # runs x rows x documents: a workspace that all tiles share

    @property
    def flat(self) -> Tensor:
        return self.scores.view(len(self.scores), -1)


class Pairs:
    """Vectors come as runs x lines x coordinates, queries first: small problems are trained many at a time."""

    def __init__(self, positives: Any, device: torch.device) -> None:
        self.positives, self.device = positives, device
        self.count, self.size = positives.shape
        self.room = devices.tile_entries(device)
        self._tiles: list[Tile] = []
        rows = np.repeat(np.arange(self.count), np.diff(positives.indptr))
        self._lines = (self._indices(rows), self._indices(self.count + positives.indices))

    def tiles(self, runs: int) -> list[Tile]:
        if not self._tiles or len(self._tiles[0].scores) != runs:
            self._tiles = []
            self._tiles = list(self._cut(runs))
        return self._tiles

    def scored(self, queries: Tensor, documents: Tensor) -> Iterator[Tile]:
        """Each tile in turn, holding the products of its queries with all documents."""
        columns = documents.mT
        for tile in self.tiles(len(queries)):
            torch.bmm(queries[:, tile.rows], columns, out=tile.scores)
            yield tile

    def add_by_line(self, sums: Tensor, values: Tensor) -> None:
        """Adds each positive's value to its query's sum and to its document's, always in the same order."""
        for lines in self._lines:
            if self.device.type == "cpu":
                sums.scatter_add_(1, lines.expand_as(values), values)
            else:  # there scatter_add_ is a race of atomic additions
                sums.T.index_put_((lines,), values.T, accumulate=True)

    def extremes(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """For each run, the lowest score of a positive and the highest of a negative."""
        lowest, highest = vectors.new_ones(len(vectors)), -vectors.new_ones(len(vectors))
        for tile in self.scored(vectors[:, : self.count], vectors[:, self.count :]):
            if len(tile.positives):
                lowest = torch.minimum(lowest, tile.flat[:, tile.positives].amin(dim=1))
            highest = torch.maximum(highest, tile.flat.index_fill_(1, tile.positives, -1.0).amax(dim=1))
        return lowest, highest

    def margins(self, vectors: Tensor) -> Tensor:
        """Of unit vectors, in the device's precision. Negative where a pair is wrong."""
        lowest, highest = self.within_memory(lambda: self.extremes(vectors))
        return torch.minimum(lowest, -highest)

    def within_memory(self, work: Callable[[], Result]) -> Result:
        """Does the work again with tiles of half the size for as long as the device runs out of memory."""
        while True:
            try:
                return work()
            except RuntimeError as error:
                if not devices.ran_out_of_memory(error):
                    raise
                if self.room <= self.size:
                    raise MemoryError(f"the {self.device.type} device has no room for the vectors") from error
            self.room, self._tiles = self.room // 2, []
            devices.release_memory(self.device)

    def _cut(self, runs: int) -> Iterator[Tile]:
        height = math.ceil(self.count / math.ceil(self.count / max(1, self.room // (runs * self.size))))
        workspace = torch.empty(runs * height * self.size, dtype=torch.float32, device=self.device)
        for start in range(0, self.count, height):
            part = self.positives[start : start + height]
            rows = part.shape[0]
            places = np.repeat(np.arange(rows) * self.size, np.diff(part.indptr)) + part.indices
            scores = workspace[: runs * rows * self.size].view(runs, rows, self.size)
            yield Tile(slice(start, start + rows), self._indices(places), scores)

    def _indices(self, values: Any) -> Tensor:
        return torch.from_numpy(values.astype(np.int64)).to(self.device)
