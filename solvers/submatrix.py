"""Picks a submatrix that is likely to be hard. Whatever it rules out, the whole matrix rules out."""

import heapq

import numpy as np

from certify.solvers.arrays import Indices, Sparse
from certify.solvers.duplicates import partial_representatives


def hard_submatrix(
    positives: Sparse, size: int, given: tuple[Indices, Indices] | None = None
) -> tuple[Indices, Indices]:
    """Up to `size` rows and as many columns, without duplicates, starting from those that are given.

    It grows by a row and a column in turn, each the one with the most positives among those
    already taken, then the most in all. That finds a dense core if there is one, and a tree if not.
    """
    sides = (positives, positives.T.tocsr())
    degrees = [np.diff(side.indptr) for side in sides]
    taken = [set(own.tolist()) for own in given] if given else [set[int](), set[int]()]
    links = [np.bincount(sides[1 - k][list(taken[1 - k])].indices, minlength=len(degrees[k])) for k in (0, 1)]
    queues = [
        [(-int(link[k]), -int(degree[k]), int(k)) for k in np.lexsort((-degree, -link))[: 2 * size]]
        for link, degree in zip(links, degrees, strict=True)
    ]
    for turn in range(2 * size):
        own, other = turn % 2, 1 - turn % 2
        while queues[own] and queues[own][0][2] in taken[own]:
            heapq.heappop(queues[own])
        if not queues[own] or len(taken[own]) >= size:
            continue
        *_, node = heapq.heappop(queues[own])
        taken[own].add(node)
        met = sides[own].indices[sides[own].indptr[node] : sides[own].indptr[node + 1]]
        links[other][met] += 1
        met = met[np.argsort(-links[other][met], kind="stable")[:size]]
        for entry in zip((-links[other][met]).tolist(), (-degrees[other][met]).tolist(), met.tolist(), strict=True):
            heapq.heappush(queues[other], entry)

    rows, columns = (np.array(sorted(side)) for side in taken)
    rows = rows[np.unique(partial_representatives(2 * positives[rows][:, columns].astype(np.int8), -1))]
    return rows, columns[np.unique(partial_representatives(2 * sides[1][columns][:, rows].astype(np.int8), -1))]
