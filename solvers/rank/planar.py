"""Decides whether the sign rank is at most 2, in a few passes over the positives.

Negate rows and columns until one of each is constant, and read each column as the set of rows where it differs
from that one. The rank is at most 2 exactly when these sets form two disjoint chains. Otherwise two sets cross,
or one holds two disjoint ones, or three are disjoint. In each case three rows or three columns are shattered.
"""

import numpy as np
from scipy.sparse import csr_array

from certify.solvers.arrays import Indices, Sparse
from certify.solvers.rank.ordering import Order, counted


def decide(positives: Sparse) -> Order | Indices:
    """An order with at most one sign change in each row, or at most four columns whose submatrix has rank above 2."""
    count, size = positives.shape
    columns = positives.T.tocsr()
    row_ones = positives[[int(np.argmin(np.diff(positives.indptr)))]].toarray()[0] > 0
    pivot = int(np.argmin(np.diff(columns.indptr) + (count + 1) * row_ones))
    pivot_ones = columns[[pivot]].toarray()[0] > 0
    if row_ones[pivot]:  # every pair is a positive
        row_ones = ~row_ones
    # The sparsest row, and the sparsest column that misses it: negating by them adds a few times the positives at most.
    sets = abs(columns - csr_array(np.ones((size, 1), np.int8)) @ csr_array(pivot_ones[None]))
    sets = abs(sets - csr_array(row_ones[:, None]) @ csr_array(np.ones((1, count), np.int8)))
    sizes = np.diff(sets.indptr)

    smallest = np.full(count, -1)  # for each row, the last set that holds it
    chains: list[list[int]] = []
    chain_of: dict[int, list[int]] = {}
    for column in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        members = sets.indices[sets.indptr[column] : sets.indptr[column + 1]]
        parents = np.unique(smallest[members])
        if len(parents) > 1:
            return np.unique([pivot, column, *parents[parents >= 0][np.argsort(sizes[parents[parents >= 0]])][:2]])
        if parents[0] < 0:
            chains.append([])
        chain = chain_of[column] = chain_of.get(parents[0], chains[-1])
        if len(chains) > 2:
            return np.array([pivot, chains[0][0], chains[1][0], column])
        if chain and chain[-1] != parents[0]:
            return np.array([pivot, parents[0], chain[chain.index(parents[0]) + 1], column])
        chain.append(column)
        smallest[members] = column

    first, second = (*chains, [], [])[:2]
    order = np.array([*first, *np.flatnonzero(sizes == 0), *second[::-1]], dtype=np.int64)
    return counted(columns, order, np.where(row_ones[order], -1, 1).astype(np.int8))
