"""The scores of some queries, as one flat row for each run: against all documents, or on listed pairs alone."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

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

    @abstractmethod
    def raise_to_highest(self, highest: Tensor) -> None:
        """Raises each query's entry to its highest score, leaving out free pairs."""

    @property
    @abstractmethod
    def rows_of_positives(self) -> Tensor: ...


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
        z.sub_(z.amax(dim=2, keepdim=True)).clamp_(min=LOWEST).exp_()
        z.mul_(self._positives_in_row[:, None] / z.sum(dim=2, keepdim=True))

    def raise_to_highest(self, highest: Tensor) -> None:
        self.fill_free(-torch.inf)
        highest[:, self.rows] = self.scores.amax(dim=2)

    @property
    def rows_of_positives(self) -> Tensor:
        return torch.add(self.positives // self.scores.shape[2], self.rows.start)

    def fill_free(self, value: float) -> Tensor:
        return self.flat.index_fill_(1, self.free, value) if len(self.free) else self.flat

    @cached_property
    def _positives_in_row(self) -> Tensor:
        """Counted once, because `bincount` waits for the device."""
        _, height, width = self.scores.shape
        return torch.bincount(self.positives // width, minlength=height)


@dataclass(frozen=True, eq=False)
class ListedTile(Tile):
    rows: Tensor  # of each pair
    columns: Tensor

    def score(self, queries: Tensor, documents: Tensor) -> None:
        torch.linalg.vecdot(queries.index_select(1, self.rows), documents.index_select(1, self.columns), out=self.flat)

    def pull(self, queries: Tensor, documents: Tensor, sums: Tensor) -> None:
        by_row, by_column = self._bags
        for run, weights in enumerate(self.flat):
            by_row.add(sums[run], documents[run], weights)
            by_column.add(sums[run, self.count :], queries[run], weights)

    def softmax(self) -> None:
        z, (alone, counts) = self.flat, self._by_row
        places, totals = self.rows.expand_as(z), z.new_zeros(self.count, len(z))
        tops = totals.T.scatter_reduce(1, places, z, "amax", include_self=False)
        z.sub_(tops.gather(1, places)).clamp_(min=LOWEST).exp_()
        alone.add(totals, z.T)
        z.mul_(counts / totals.T.gather(1, places))

    def raise_to_highest(self, highest: Tensor) -> None:
        highest.scatter_reduce_(1, self.rows.expand_as(self.flat), self.flat, "amax")

    @property
    def rows_of_positives(self) -> Tensor:
        return self.rows[self.positives]

    @cached_property
    def _bags(self) -> tuple["Bags", "Bags"]:
        return Bags(self.rows, self.columns), Bags(self.columns, self.rows)

    @cached_property
    def _by_row(self) -> tuple["Bags", Tensor]:
        """The pairs of each row, and for each pair the positives in its row."""
        counts = torch.bincount(self.rows_of_positives, minlength=self.count)[self.rows]
        return Bags(self.rows, torch.arange(len(self.rows), device=self.rows.device)), counts


class Bags:
    """Adds rows of a table to the rows of their owners, always in the same order, and without waiting for the device.

    Of torch's own ways, `index_add_` is a race of atomic additions, and `index_put_` can break a CUDA graph.
    """

    def __init__(self, owners: Tensor, members: Tensor) -> None:
        ordered, self._order = owners.sort(stable=True)
        self._owners, sizes = torch.unique_consecutive(ordered, return_counts=True)
        self._members, self._starts = members[self._order], sizes.cumsum(0) - sizes

    def add(self, sums: Tensor, table: Tensor, weights: Tensor | None = None) -> None:
        if len(self._order):
            weights = None if weights is None else weights[self._order]
            bags = embedding_bag(
                self._members, table.contiguous(), self._starts, mode="sum", per_sample_weights=weights
            )
            sums.index_add_(0, self._owners, bags)
