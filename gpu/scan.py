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
# The host scores so many queries again, on their results and on so many other documents, to this share of the lengths.
QUERIES, OTHERS, TOLERANCE = 8, 512, 1e-4


class DeviceScan:
    def __init__(self, device: str, corpus: Rows, scales: Floats) -> None:
        self.device, self.corpus, self.host_scales = torch.device(device), corpus, scales
        self.kept: dict[tuple[int, type], Tensor] = {}
        self.scales = torch.tensor(scales, device=self.device)
        self.room = KEPT_SHARE * devices.free_memory(self.device)

    @devices.guarded()
    def highest(
        self, directions: Reals, skipped: Sequence[Indices], depth: int, stopped: Stopped
    ) -> tuple[Floats, Indices]:
        queries, (owners, members) = torch.tensor(directions, device=self.device), by_document(skipped)
        pairs = torch.tensor(np.stack([owners, members]), device=self.device)
        best = torch.full((len(queries), depth), -torch.inf, dtype=torch.float64, device=self.device)
        names = torch.zeros_like(best, dtype=torch.int64)
        for start in range(0, self.corpus.shape[0], TILE):
            if stopped():
                return best.cpu().numpy(), names.cpu().numpy()
            scales = self.scales[start : start + TILE]
            scores = queries @ self._tile(start, directions.dtype.type).T * scales
            rows, columns = pairs[:, slice(*np.searchsorted(members, [start, start + TILE]).tolist())]
            scores[rows, columns - start] = -torch.inf
            top, places = scores.masked_fill_(scales.isnan(), -torch.inf).topk(
                min(depth, scores.shape[1]), sorted=False
            )
            best, chosen = torch.hstack([best, top]).topk(depth, sorted=False)
            names = torch.hstack([names, start + places]).gather(1, chosen)
        found = best.cpu().numpy(), names.cpu().numpy()
        rows = _spread(len(directions), QUERIES)
        if np.isnan(found[0]).any() or any(
            self._is_wrong(directions[j], skipped[j], found[0][j], found[1][j]) for j in rows
        ):
            raise ArithmeticError("its scores are not those of the CPU")
        return found

    def _is_wrong(self, direction: Reals, skipped: Indices, scores: Floats, names: Indices) -> bool:
        """Whether the host finds another score for a document, or a better one among a sample of those left out."""
        filled = scores > -np.inf
        others = np.setdiff1d(_spread(self.corpus.shape[0], OTHERS), np.r_[names[filled], skipped])
        which, direction = np.r_[names[filled], others], direction.astype(np.float64)
        vectors = self.corpus.rows(which, np.float64) * self.host_scales[which, None]
        own, rest = np.split(vectors @ direction, [filled.sum()])
        slack = TOLERANCE * np.linalg.norm(vectors, axis=1) * np.linalg.norm(direction)
        return bool((np.r_[abs(own - scores[filled]), rest - scores.min()] > slack).any())

    def _tile(self, start: int, dtype: type) -> Tensor:
        if (tile := self.kept.get((start, dtype))) is None:
            tile = torch.tensor(self.corpus.rows(slice(start, start + TILE), dtype), device=self.device)
            if tile.nbytes <= self.room:
                self.kept[start, dtype], self.room = tile, self.room - tile.nbytes
        return tile


def _spread(count: int, most: int) -> Indices:
    return np.linspace(0, count - 1, min(count, most)).astype(np.int64)
