"""Many sign patterns on few documents prove a lower bound on the sign rank."""

import math
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from certify.proof.arrays import Indices, indices, require
from certify.proof.matrix import FREE, Matrix
from certify.proof.witness import SPARSE_STEP, Bound, Finding, Witness

# A pattern is then one 64-bit integer. No matrix has the rows to make a larger set worth its size.
MOST_MEMBERS = 62


@dataclass(frozen=True, eq=False)
class PatternCount(Witness):
    """c documents on which the queries show M sign patterns, a pattern and its negation counted once.

        sign rank >= the least d with sum over i < d of C(c - 1, i) >= M.

    Proof. The c hyperplanes orthogonal to the documents cut d-space into at most twice that sum of open
    cells (Schlaefli), and the queries and their negations lie in 2 M different ones.

    With `transposed`, queries and documents change places.
    """

    kind = "pattern_count"
    argument = "The matrix shows more sign patterns than hyperplanes in fewer dimensions can produce."

    transposed: bool
    members: Indices
    patterns: Indices  # the rows that show them, or the columns if `transposed`

    def work(self, matrix: Matrix) -> float:
        return SPARSE_STEP * float(np.size(self.patterns))

    def check(self, matrix: Matrix) -> Finding:
        count, size = self.count(matrix), len(self.members)
        cells = accumulate(math.comb(size - 1, i) for i in range(size))
        return Finding(self, (Bound("sign_rank", "lower", 1 + sum(most < count for most in cells), self.kind),))

    def count(self, matrix: Matrix) -> int:
        codes = pattern_codes(matrix.oriented(self.transposed), self.members, self.patterns)
        return np.unique(np.minimum(codes, 2 ** len(self.members) - 1 - codes)).size


def pattern_codes(matrix: Matrix, members: object, patterns: object) -> Indices:
    """For each of the rows `patterns`, an integer whose bits are its positives among the columns `members`."""
    columns = indices(members, (None,), "the set", below=matrix.shape[1], distinct=True)
    require(1 <= len(columns) <= MOST_MEMBERS, f"a set must have from 1 to {MOST_MEMBERS} members")
    rows = indices(patterns, (None,), "the rows or columns that show patterns", below=matrix.shape[0], distinct=True)
    signs = matrix.signs(rows, columns)
    require((signs != FREE).all(), "a pattern leans on a free pair")
    codes = np.zeros(len(rows), dtype=np.int64)
    for column in signs.T:
        codes = 2 * codes + (column > 0)
    return codes
