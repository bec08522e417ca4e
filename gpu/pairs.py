"""The pairs of a sparse matrix on a device, in tiles of queries. Nothing here is ever N x n."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from certify.gpu import devices
from certify.gpu.tiles import Bags, DenseTile, ListedTile, Tile
from certify.solvers.training.engine import Watch

Result = TypeVar("Result")


# A pair that is scored singly takes about as much memory as this many in a matrix product.
SINGLY = 30


class Pairs:
    """Tensors are runs x vectors x coordinates, queries first: small problems are trained many at a time."""

    def __init__(self, offsets: Any, unlisted: int, device: torch.device, watch: Watch = lambda: None) -> None:
        """The signs are the CSR matrix `offsets`, plus `unlisted`. A pair whose sign is 0 is free."""
        self.offsets, self.unlisted, self.device, self.watch = offsets, unlisted, device, watch
        self.count, self.size = offsets.shape
        self.singly = unlisted == 0 and SINGLY * offsets.nnz < self.count * self.size
        self.entries = SINGLY * offsets.nnz if self.singly else self.count * self.size  # what a pass costs
        self.room = devices.tile_entries(device)
        self._tiles: list[Tile] = []
        rows, columns = (offsets > -unlisted).nonzero()
        self.positives = len(rows)
        self._ends = self._indices(rows), self._indices(columns)
        each = torch.arange(self.positives, device=device)
        self._owners = Bags(torch.cat([self._ends[0], self.count + self._ends[1]]), each.repeat(2))

    def tiles(self, runs: int) -> list[Tile]:
        if not self._tiles or len(self._tiles[0].flat) != runs:
            self._tiles = []
            self._tiles = list(self._cut(runs))
        return self._tiles

    def scored(self, queries: Tensor, documents: Tensor, tiles: list[Tile] | None = None) -> Iterator[Tile]:
        """Each tile in turn, holding the products of its pairs. Without a list's `tiles`, those are all pairs."""
        for place, tile in enumerate(self.tiles(len(queries)) if tiles is None else tiles):
            if place:
                self.watch()
            tile.score(queries, documents)
            yield tile

    def add_by_vector(self, sums: Tensor, values: Tensor) -> None:
        """Adds each positive's value to its query's sum and to its document's."""
        self._owners.add(sums.T, values.T)

    def list_above(self, queries: Tensor, documents: Tensor, bars: Tensor, most: int) -> tuple[list[Tile], int] | None:
        """Tiles of the positives and of at most `most` negatives above either vector's bar, and their number."""
        rows, columns, found = [self._ends[0]], [self._ends[1]], 0
        for tile in self.scored(queries, documents):
            assert isinstance(tile, DenseTile)
            tile.fill_free(-math.inf).index_fill_(1, tile.positives, -math.inf)
            hits = (tile.scores[0] > bars[tile.rows, None]).logical_or_(tile.scores[0] > bars[self.count :])
            if (found := found + int(hits.count_nonzero())) > most:
                return None
            j, i = hits.nonzero(as_tuple=True)
            rows.append(j + tile.rows.start)
            columns.append(i)
        tiles, size = list[Tile](), 1 + int(self.room) // queries.shape[2]
        for place, (j, i) in enumerate(
            zip(*(torch.split(torch.cat(ends), size) for ends in (rows, columns)), strict=True)
        ):
            positives = torch.arange(min(max(self.positives - place * size, 0), len(j)), device=self.device)
            tiles.append(ListedTile(queries.new_empty(1, len(j)), positives, self.count, j, i))
        return tiles, found

    def extremes(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Those of `thresholds.py`, as runs x queries. The pass is never abandoned."""
        lowest, highest = (vectors.new_full((len(vectors), self.count), bound) for bound in (math.inf, -math.inf))
        for tile in self.tiles(len(vectors)):
            tile.score(vectors[:, : self.count], vectors[:, self.count :])
            own = tile.flat.index_select(1, tile.positives)
            lowest.scatter_reduce_(1, tile.rows_of_positives.expand_as(own), own, "amin")
            tile.flat.index_fill_(1, tile.positives, -math.inf)
            tile.raise_to_highest(highest)
        return lowest, highest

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
        width = math.ceil(self.entries / self.count) or 1
        height = math.ceil(self.count / math.ceil(self.count / max(1, self.room // (runs * width))))
        workspace = torch.empty(runs * height * self.size * (not self.singly), dtype=torch.float32, device=self.device)
        for start in range(0, self.count, height):
            part = self.offsets[start : start + height].tocoo()
            rows, signs = slice(start, start + part.shape[0]), part.data + self.unlisted
            if self.singly and part.nnz:
                flat, ends = workspace.new_empty(runs, part.nnz), map(self._indices, (start + part.row, part.col))
                yield ListedTile(flat, self._indices(np.flatnonzero(signs > 0)), self.count, *ends)
            elif not self.singly:
                places = part.row.astype(np.int64) * self.size + part.col
                free = places[signs == 0] if self.unlisted else np.flatnonzero(part.toarray() == 0)
                flat = workspace[: runs * part.shape[0] * self.size].view(runs, -1)
                yield DenseTile(flat, self._indices(places[signs > 0]), self.count, rows, self._indices(free))

    def _indices(self, values: Any) -> Tensor:
        return torch.from_numpy(values.astype(np.int64)).to(self.device)
