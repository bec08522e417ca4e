"""The scores of some queries, as one flat row for each run: against all documents, or on listed pairs alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

# A loss treats smaller exponents as this one: they count for nothing, and would make slow subnormal numbers.
LOWEST = -40.0


@dataclass(frozen=True, eq=False)
class Tile(ABC):
    flat: Tensor  # runs x pairs: first scores, which a loss then turns into weights
    positives: Tensor  # their places in a run's row
    count: int  # of all queries

    @abstractmethod
    def score(self, queries: Tensor, documents: Tensor) -> None: ...

    @abstractmethod
    def pull(self, queries: Tensor, documents: Tensor, sums: Tensor) -> None:
        """Adds to each vector's row of `sums` its partners' vectors times the weights, leaving out free pairs."""

    @abstractmethod
    def softmax(self) -> None:
        """Over each query's specified pairs, times its number of positives."""

    def fill_free(self, value: float) -> Tensor:
        return self.flat


@dataclass(frozen=True, eq=False)
class DenseTile(Tile):
    rows: slice
    free: Tensor

    @property
    def scores(self) -> Tensor:
        return self.flat.view(len(self.flat), self.rows.stop - self.rows.start, -1)

    def score(self, queries: Tensor, documents: Tensor) -> None:
        torch.bmm(queries[:, self.rows], documents.mT, out=self.scores)

    def pull(self, queries: Tensor, documents: Tensor, sums: Tensor) -> None:
        self.fill_free(0.0)
        weights = self.scores
        sums[:, self.rows] = torch.bmm(weights, documents)
        sums[:, self.count :] += torch.bmm(weights.mT, queries[:, self.rows])

    def softmax(self) -> None:
        self.fill_free(torch.finfo(self.flat.dtype).min)
        z = self.scores
        counts = torch.bincount(self.positives // z.shape[2], minlength=z.shape[1])
        z.sub_(z.amax(dim=2, keepdim=True)).clamp_(min=LOWEST).exp_()
        z.mul_(counts[:, None] / z.sum(dim=2, keepdim=True))

    def fill_free(self, value: float) -> Tensor:
        return self.flat.index_fill_(1, self.free, value) if len(self.free) else self.flat


@dataclass(frozen=True, eq=False)
class ListedTile(Tile):
    rows: Tensor  # of each pair, in order
    columns: Tensor

    def score(self, queries: Tensor, documents: Tensor) -> None:
        torch.linalg.vecdot(queries.index_select(1, self.rows), documents.index_select(1, self.columns), out=self.flat)

    def pull(self, queries: Tensor, documents: Tensor, sums: Tensor) -> None:
        weights = self.flat[..., None]
        add_at(sums, self.rows, documents.index_select(1, self.columns).mul_(weights))
        add_at(sums, self.count + self.columns, queries.index_select(1, self.rows).mul_(weights))

    def softmax(self) -> None:
        z, rows = self.flat, self.rows - self.rows[0]
        places, totals = rows.expand_as(z), z.new_zeros(len(z), int(rows[-1]) + 1)
        tops = totals.scatter_reduce(1, places, z, "amax", include_self=False)
        z.sub_(tops.gather(1, places)).clamp_(min=LOWEST).exp_()
        add_at(totals, rows, z)
        z.mul_((torch.bincount(rows[self.positives], minlength=totals.shape[1]) / totals).gather(1, places))


def add_at(sums: Tensor, owners: Tensor, values: Tensor) -> None:
    """sums[:, owners] += values, where an owner may repeat, and always in the same order."""
    if sums.device.type != "cpu":  # there the other two are a race of atomic additions
        sums.transpose(0, 1).index_put_((owners,), values.transpose(0, 1), accumulate=True)
    elif sums.ndim == 2:
        sums.scatter_add_(1, owners.expand_as(values), values)
    else:
        for run, own in zip(sums, values, strict=True):
            run.index_add_(0, owners, own)
