"""`solvers.scan` on a torch device, which keeps as much of the corpus as it has room for."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from certify.gpu import devices
from certify.solvers.arrays import Floats, Indices, Reals
from certify.solvers.scan import Rows, Stopped, by_document

TILE = 2**16  # documents in one product: with a thousand queries, a gigabyte of scores and their copies
KEPT_SHARE = 0.6  # of the free memory, for the corpus


class DeviceScan:
    def __init__(self, device: str, corpus: Rows, scales: Floats) -> None:
        self.device, self.corpus = torch.device(device), corpus
        self.kept: dict[tuple[int, type], Tensor] = {}
        self.scales = torch.tensor(scales, device=self.device)
        self.room = KEPT_SHARE * devices.free_memory(self.device)

    def highest(
        self, directions: Reals, skipped: Sequence[Indices], depth: int, stopped: Stopped
    ) -> tuple[Floats, Indices]:
        queries, (owners, members) = torch.tensor(directions, device=self.device), by_document(skipped)
        pairs = torch.tensor(np.stack([owners, members]), device=self.device)
        best = torch.full((len(queries), depth), -torch.inf, dtype=torch.float64, device=self.device)
        names = torch.zeros_like(best, dtype=torch.int64)
        for start in range(0, self.corpus.shape[0], TILE):
            if stopped():
                break
            scores = queries @ self._tile(start, directions.dtype.type).T * self.scales[start : start + TILE]
            rows, columns = pairs[:, slice(*np.searchsorted(members, [start, start + TILE]).tolist())]
            scores[rows, columns - start] = torch.nan
            top, places = scores.nan_to_num_(-torch.inf).topk(min(depth, scores.shape[1]), sorted=False)
            best, chosen = torch.hstack([best, top]).topk(depth, sorted=False)
            names = torch.hstack([names, start + places]).gather(1, chosen)
        return best.cpu().numpy(), names.cpu().numpy()

    def _tile(self, start: int, dtype: type) -> Tensor:
        if (tile := self.kept.get((start, dtype))) is None:
            tile = torch.tensor(self.corpus.rows(slice(start, start + TILE), dtype), device=self.device)
            if tile.nbytes <= self.room:
                self.kept[start, dtype], self.room = tile, self.room - tile.nbytes
        return tile
