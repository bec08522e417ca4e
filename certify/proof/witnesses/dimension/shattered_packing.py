"""Sums over shattered sets must lie apart, which bounds the margin in a given dimension."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

import numpy as np

from certify.proof.arrays import Floats, Indices, indices, require
from certify.proof.matrix import FREE, Matrix
from certify.proof.rounding import sqrt_up
from certify.proof.witness import SPARSE_STEP, Finding, Witness
from certify.proof.witnesses.dimension.packing import EXACT_WORK, packing_bounds

LARGEST_SET = 13  # the union of two larger ones has more patterns than a matrix may have rows


@dataclass(frozen=True, eq=False)
class ShatteredPacking(Witness):
    """Theorems 1.5 and F.1, sharpened. Take F >= 2 sets of s documents. Each has at least h members outside any
    other, and on the union of any two the queries show every sign pattern or its negation. Then

        2 F <= (1 + sqrt(s) / (m h))^d.

    Proof. Some choice of signs gives each set a sum y of its documents with |y| <= sqrt s, as that is the root mean
    square. Any two of the 2 F vectors +-y differ by sum x_i V_i with |x|_1 >= 2 h, on a union. Some query or its
    negation has the signs of x there, so they are at least 2 h m apart. Now pack balls of radius h m.

    With `transposed`, queries and documents change places.
    """

    kind = "shattered_packing"
    argument = "Sums over shattered sets must lie apart, and a ball has room for only so many."

    transposed: bool
    sets: Indices
    dims: Indices
    margins: Floats

    def work(self, matrix: Matrix) -> float:
        sets = self._sets(matrix.oriented(self.transposed))
        each = 1e7 + SPARSE_STEP * float(sets.shape[1]) * matrix.oriented(self.transposed).shape[0]
        return float(len(sets) ** 2 * each + EXACT_WORK * np.size(self.dims))

    def check(self, matrix: Matrix) -> Finding:
        matrix = matrix.oriented(self.transposed)
        sets = self._sets(matrix)
        telling = np.diff(matrix.offsets[:, np.unique(sets)].indptr) > 0
        telling[np.argmin(telling)] = True  # the rows that list no pair on any set all show one pattern
        columns = matrix.with_rows(np.flatnonzero(telling)).transposed
        apart = size = sets.shape[1]
        for first, second in combinations(sets, 2):
            signs = columns.signs(np.union1d(first, second))
            signs = signs[:, (signs != FREE).all(axis=0)]
            codes = (1 << np.arange(len(signs))) @ (signs != signs[0])
            require(np.unique(codes).size == 2 ** (len(signs) - 1), "the union of two sets is not shattered")
            apart = min(apart, len(signs) - size)
        require(apart >= 1, "a packing holds one set twice")
        reach = Fraction(sqrt_up(Fraction(size))) / apart
        return Finding(
            self,
            packing_bounds(
                self.kind, self.dims, self.margins, lambda dim, margin: 2 * len(sets) >= (1 + reach / margin) ** dim
            ),
        )

    def _sets(self, matrix: Matrix) -> Indices:
        sets = indices(self.sets, (None, None), "the packing's sets", below=matrix.shape[1])
        require(len(sets) >= 2 and 1 <= sets.shape[1] <= LARGEST_SET, "a packing needs two sets, and small ones")
        require((np.diff(sets, axis=1) > 0).all(), "the members of a packing's set must increase")
        return sets
