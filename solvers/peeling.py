"""Removes rows and columns one by one: each row with at most a positives left, and each column with at most b."""

from collections.abc import Callable

import numpy as np

from certify.solvers.arrays import Indices, Sparse
from certify.solvers.compiled import kernel


def peel(positives: Sparse, cost: Callable[[int], float]) -> tuple[int, int, Indices]:
    """a and b with a small cost(a) + cost(b), and the turn of each row and then each column."""
    count, columns = positives.shape[0], positives.T.tocsr()
    starts = np.r_[positives.indptr, positives.nnz + columns.indptr[1:]].astype(np.int64)
    neighbours = np.r_[count + positives.indices, columns.indices].astype(np.int64)
    longest = int(np.diff(positives.indptr).max())
    best = (cost(longest), longest, 0, np.arange(len(starts) - 1))
    a = 0
    while cost(a) < best[0]:
        order = np.empty(len(starts) - 1, dtype=np.int64)
        b = _peel(starts, neighbours, count, a, np.diff(starts), order)
        best = min(best, (cost(a) + cost(b), a, b, order), key=lambda split: split[0])
        a += 1 + a // 4  # 0, 1, 2, 3, 4, 6, ...
    _, a, b, order = best
    return a, b, np.argsort(order)


@kernel
def _peel(starts: Indices, neighbours: Indices, rows: int, a: int, degrees: Indices, order: Indices) -> int:
    """Removes rows with at most a positives left and columns with at most b, raising b when neither exists.

    Each such node owns the positives that it still has when it goes. Returns b, and fills `order`.
    """
    done = queued = 0
    b = -1
    while queued < len(order):
        b += 1
        for node in range(0 if b == 0 else rows, len(order)):
            if 0 <= degrees[node] <= (a if node < rows else b):
                order[queued], degrees[node] = node, -1
                queued += 1
        while done < queued:
            for entry in range(starts[order[done]], starts[order[done] + 1]):
                node = neighbours[entry]
                degrees[node] -= 1
                if 0 <= degrees[node] <= (a if node < rows else b):
                    order[queued], degrees[node] = node, -1
                    queued += 1
            done += 1
    return b
