"""A partial matrix as solvers see it, and the quick things that can be said of one."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import block_array, csr_array
from scipy.sparse.csgraph import connected_components

from certify.solvers.arrays import Floats, Indices, Mask, Signs, Sparse
from certify.solvers.submatrix import hard_submatrix

# A matrix whose negatives are not listed is made dense up to this size.
MOST_ENTRIES = 4_000_000


@dataclass(frozen=True, eq=False)
class Partial:
    """The signs are `offsets + unlisted`, where 0 is a free pair and `unlisted` is -1 or 0."""

    offsets: Sparse
    unlisted: int

    @cached_property
    def positives(self) -> Sparse:
        """With the free pairs as negatives: one completion."""
        return _where(self.offsets, self.offsets.data > -self.unlisted)

    @property
    def specified(self) -> int:
        """The number of pairs that are not free."""
        listed = int(np.count_nonzero(self.offsets.data + self.unlisted))
        return listed + (math.prod(self.offsets.shape) - self.offsets.nnz) * abs(self.unlisted)

    @cached_property
    def free_pairs(self) -> bool:
        """Whether there are any."""
        return self.specified < math.prod(self.offsets.shape)

    def signs(self, rows: Indices | slice = slice(None), columns: Indices | None = None) -> Signs:
        part = self.offsets[rows] if columns is None else self.offsets[rows][:, columns]
        return np.asarray(part.toarray() + self.unlisted, dtype=np.int8)

    def hard_part(self, size: int, given: tuple[Indices, Indices] | None = None) -> tuple[Indices, Indices]:
        """Where few pairs are specified, a hard part is one that has many."""
        return hard_submatrix(abs(self.offsets) if self.unlisted == 0 else self.positives, size, given)


def in_one_dimension(matrix: Partial) -> tuple[Floats, Floats] | None:
    """Signs for the rows and columns whose products are the specified entries, if there are any.

    Each row and column has a node for either sign, and an entry joins those that agree with it. The signs exist
    unless the two nodes of some row or column are connected.
    """
    if matrix.unlisted and math.prod(matrix.offsets.shape) > MOST_ENTRIES:
        return None
    signs = csr_array(matrix.signs()) if matrix.unlisted else matrix.offsets
    same, opposite = (_where(signs, signs.data == sign) for sign in (1, -1))
    across: Sparse = block_array([[same, opposite], [opposite, same]], format="csr")
    graph: Sparse = block_array([[None, across], [csr_array(across.shape[::-1], dtype=np.int8), None]], format="csr")
    _, part = connected_components(graph, directed=False)
    count, size = signs.shape
    up, down, right, left = np.split(part, [count, 2 * count, 2 * count + size])
    if (up == down).any() or (right == left).any():
        return None
    return np.where(up < down, 1.0, -1.0)[:, None], np.where(right < left, 1.0, -1.0)[:, None]


def _where(entries: Sparse, chosen: Mask) -> Sparse:
    ones: Sparse = csr_array((chosen.astype(np.int8), entries.indices, entries.indptr), entries.shape, copy=True)
    ones.eliminate_zeros()
    return ones


def without_free_pairs(signs: Signs) -> tuple[Indices, Indices]:
    """A large submatrix of specified pairs: the rows or columns with the greatest share of free ones go first."""
    free = signs == 0
    counts, kept = [free.sum(axis=1), free.sum(axis=0)], [np.ones(side, dtype=bool) for side in free.shape]
    while counts[0].any():
        side = int(counts[1].max() / kept[0].sum() > counts[0].max() / kept[1].sum())
        worst = int(counts[side].argmax())
        counts[1 - side] -= (free[:, worst] if side else free[worst]) & kept[1 - side]
        counts[side][worst], kept[side][worst] = 0, False
    return np.flatnonzero(kept[0]), np.flatnonzero(kept[1])
