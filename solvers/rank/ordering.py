"""Searches for an order of the columns, with negations, along which every row seldom changes sign."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.sparse import block_array, csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

from certify.solvers.arrays import Floats, Indices, Signs, Sparse

# Greedy chains without a better one, after which the search has stalled.
PATIENCE = 12
# Operations for all those chains together: about a second. A link costs a few passes and this overhead.
MOST_WORK = 4e8
OVERHEAD = 5e4


@dataclass(frozen=True, eq=False)
class Order:
    columns: Indices
    negations: Signs
    changes: Indices  # of each row

    @property
    def most(self) -> int:
        return int(self.changes.max())


def at_once(positives: Sparse) -> Order:
    """The better of the given order and one that keeps related columns close."""
    count, size = positives.shape
    columns = positives.T.tocsr()
    banded = _banded(block_array([[None, positives], [columns, None]], format="csr"))
    orders = (np.arange(size), banded[banded >= count] - count)
    return min((counted(columns, order, np.ones(size, dtype=np.int8)) for order in orders), key=lambda o: o.most)


def _banded(graph: Sparse) -> Indices:
    """Reverse Cuthill-McKee. scipy sorts neighbours by insertion, which is quadratic unless they come by degree."""
    by_degree = np.argsort(np.diff(graph.indptr), kind="stable").astype(graph.indices.dtype)
    ranks = graph[by_degree].T.tocsr()
    return reverse_cuthill_mckee(csr_array((ranks.data, by_degree[ranks.indices], ranks.indptr), graph.shape), True)


def search(positives: Sparse, rng: np.random.Generator) -> Iterator[Order | None]:
    """Tries greedy chains. Yields each that beats the earlier ones, and None for the others."""
    count, size = positives.shape
    columns = positives.T.tocsr()
    chains = min(PATIENCE, int(MOST_WORK / (size * (positives.nnz + 6 * (count + size) + OVERHEAD))))
    weights, least, failures = np.ones(count), size, 0
    while failures < chains:
        found = _chain(columns, weights * rng.uniform(1, 1.1, count), int(rng.integers(size)))
        yield found if found.most < least else None
        least, failures = min(least, found.most), 0 if found.most < least else failures + 1
        weights *= 2.0 ** np.clip(found.changes - least + 1, 0, 2)  # favour the rows that fail
        weights /= weights.max()


def _chain(columns: Sparse, weights: Floats, first: int) -> Order:
    """Always steps to the column, or negated column, across which the changing rows weigh least.

    A row's weight doubles with each change, as in Welzl's spanning paths of low crossing number.
    """
    size, count = columns.shape
    order, negations = np.full(size, first), np.ones(size, dtype=np.int8)
    ones, used = columns.astype(np.float64), np.zeros(size, dtype=bool)

    def signs(place: int) -> Floats:
        result = np.full(count, -1.0)
        result[columns.indices[columns.indptr[order[place]] : columns.indptr[order[place] + 1]]] = 1.0
        return np.asarray(negations[place] * result)

    last = signs(0)
    for place in range(1, size):
        used[order[place - 1]] = True
        pull = weights * last
        agreement = 2 * (ones @ pull) - pull.sum()
        order[place] = np.argmax(np.where(used, -1, np.abs(agreement)))
        negations[place] = 1 if agreement[order[place]] >= 0 else -1
        before, last = last, signs(place)
        weights = np.where(before == last, weights, 2 * weights)
        weights /= weights.max()
    return counted(columns, order, negations)


def counted(columns: Sparse, order: Indices, negations: Signs) -> Order:
    steps = abs(columns[order[1:]] - columns[order[:-1]]).T
    flips = np.diff(negations) != 0
    return Order(order.astype(np.int64), negations, flips.sum() + steps @ np.where(flips, -1, 1))
