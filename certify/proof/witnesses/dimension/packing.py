"""Vectors that must lie far apart need room: upper bounds on the margin in a given dimension.

Each witness lists dimensions d and margins m. Its inequality holds for every margin that dimension d allows, and
only gets harder to meet as the margin grows. The check is that m meets it at best with equality, in exact arithmetic.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_array

from certify.proof.arrays import Floats, Indices, floats, indices, require
from certify.proof.matrix import Matrix
from certify.proof.witness import Bound, Finding, Witness

MOST_DIMENSIONS = 256  # none of these bounds says anything beyond, for a matrix that can be written down
EXACT_WORK = 3e9  # for one dimension, at the worst


@dataclass(frozen=True, eq=False)
class Volume(Witness):
    """Theorem 1.3 of the paper. If the rows and their negations are M different sign vectors,

        M <= (1 + 1 / m)^d.

    Proof. Two of them differ on some document, so their unit vectors are at least 2 m apart. Balls of radius m
    around them are disjoint, and lie in the ball of radius 1 + m. With `transposed`, the columns are counted.
    """

    kind = "volume"
    argument = "Different rows, or columns, need vectors that lie apart, and a ball has room for only so many."

    transposed: bool
    dims: Indices
    margins: Floats

    def work(self, matrix: Matrix) -> float:
        return EXACT_WORK * np.size(self.dims)

    def check(self, matrix: Matrix) -> Finding:
        count = 2 * distinct_rows(matrix.oriented(self.transposed))
        return Finding(
            self,
            packing_bounds(self.kind, self.dims, self.margins, lambda dim, margin: self.is_full(count, dim, margin)),
        )

    @staticmethod
    def is_full(count: int, dim: int, margin: Fraction) -> bool:
        return count >= (1 + 1 / margin) ** dim


def packing_bounds(
    kind: str, dims: Indices, margins: Floats, is_full: Callable[[int, Fraction], bool], highest: int = MOST_DIMENSIONS
) -> tuple[Bound, ...]:
    dims = indices(dims, (None,), "dimensions", below=highest + 1, distinct=True)
    margins = floats(margins, dims.shape, "margins")
    require(dims.size and dims.min() >= 1 and ((margins > 0) & (margins <= 1)).all(), "a packing bound is out of range")
    bounds = []
    for dim, margin in zip(dims.tolist(), margins.tolist(), strict=True):
        require(is_full(dim, Fraction(margin)), f"dimension {dim} may have room for a margin above {margin}")
        bounds.append(Bound("margin_in_dimension", "upper", margin, kind, dim=dim))
    return tuple(bounds)


def distinct_rows(matrix: Matrix) -> int:
    """Counts a row and its complement once, by the sparser of the two, or on a tie the one with column 0."""
    require(matrix.free == 0, "a packing bound needs a matrix without free pairs")
    size, positives, counts = matrix.shape[1], matrix.positives, np.diff(matrix.positives.indptr)
    rows = np.flatnonzero(counts)
    seen = {b""} if len(rows) < len(counts) else set()
    ones, first = counts[rows], positives.indices[positives.indptr[rows]]
    negated = (2 * ones > size) | ((2 * ones == size) & (first != 0))
    for sparser in (positives[rows[~negated]], csr_array(positives[rows[negated]].toarray() == 0)):
        columns, starts = sparser.indices.astype(np.int64).tobytes(), 8 * sparser.indptr.astype(np.int64)
        seen.update(columns[start:stop] for start, stop in pairwise(starts.data))
    return len(seen)
