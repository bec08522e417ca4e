"""Searches for few columns on which the rows show many sign patterns, up to negation."""

import math
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from certify.solvers.arrays import Indices, Mask
from certify.solvers.rank.shattering import Shattered

# Greedy runs, and the entries that they may visit together: a fraction of a second.
RUNS = 12
MOST_WORK = 1e8


def dimension_needed(columns: int, patterns: int) -> int:
    return 1 + sum(cells < patterns for cells in accumulate(math.comb(columns - 1, i) for i in range(columns)))


def search(ones: Mask, known: int, rng: np.random.Generator) -> Iterator[Shattered | None]:
    """Yields each set that needs more dimensions than `known` and the sets before it, and None after each run.

    A run starts from a random column, and always adds the one that splits the rows into the most cells.
    """
    count, size = ones.shape
    work = 0.0
    for _ in range(RUNS):
        chosen, cells = [int(rng.integers(size))], np.zeros(count, dtype=np.int64)
        relative = ones ^ ones[:, chosen]
        # With more columns, the cells that `known` dimensions have would outnumber the rows.
        while len(chosen) < size and dimension_needed(max(len(chosen), known) + 1, count) > known and work < MOST_WORK:
            work += ones.size + 1e4
            column = _best_split(relative, cells, chosen)
            chosen.append(column)
            _, rows, cells = np.unique(2 * cells + relative[:, column], return_index=True, return_inverse=True)
            if (needed := dimension_needed(len(chosen), len(rows))) > known:
                known = needed
                yield Shattered(np.array(chosen), rows)
            if len(chosen) > 2 * known + 4:
                break
        yield None


def _best_split(ones: Mask, cells: Indices, chosen: list[int]) -> int:
    sizes = np.bincount(cells)
    inside = np.add.reduceat(ones[np.argsort(cells)], np.cumsum(sizes) - sizes, axis=0, dtype=np.int32)
    # The fourth root rewards a new cell most, and then its room for later splits.
    worth = (np.sqrt(np.sqrt(inside)) + np.sqrt(np.sqrt(sizes[:, None] - inside))).sum(axis=0)
    worth[chosen] = -1
    return int(np.argmax(worth))
