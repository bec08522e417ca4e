"""The VC dimension: documents on which the queries show every subset bound it from below, and counts from above."""

from dataclasses import dataclass

import numpy as np

from certify.proof.arrays import Indices, require
from certify.proof.matrix import FREE, Matrix
from certify.proof.witness import SPARSE_STEP, Bound, Finding, Witness
from certify.proof.witnesses.rank.counting import pattern_codes


@dataclass(frozen=True, eq=False)
class VCSet(Witness):
    """c documents, and 2^c queries whose positives among them are all the subsets. Then the VC dimension is >= c."""

    kind = "vc_set"
    argument = "Documents of which every subset is exactly what some query finds relevant among them."

    members: Indices
    patterns: Indices

    def work(self, matrix: Matrix) -> float:
        return SPARSE_STEP * float(np.size(self.patterns))

    def check(self, matrix: Matrix) -> Finding:
        count = np.unique(pattern_codes(matrix, self.members, self.patterns)).size
        require(count == 2 ** len(self.members), "the set is not shattered: a subset is missing")
        return Finding(self, (Bound("vc_dimension", "lower", len(self.members), self.kind),))


def most_shattered(matrix: Matrix) -> int:
    """An upper bound on the number c of documents on which the queries show every subset, without a free pair.

    One query has all c as positives, and another has them as negatives. Each of the c is in half of the subsets, so it
    has 2^(c-1) positives and as many negatives, which also makes 2^c queries.
    """
    of_queries = min(int(counts.max()) for counts in _counts_of_signs(matrix, axis=1))
    return min(of_queries, int(np.minimum(*_counts_of_signs(matrix, axis=0)).max()).bit_length())


def _counts_of_signs(matrix: Matrix, axis: int) -> tuple[Indices, Indices]:
    """Returns the numbers of positives and of negatives along the axis."""
    positives, exceptions = (np.asarray(own.count_nonzero(axis=axis)) for own in (matrix.positives, matrix.exceptions))
    return positives, exceptions if matrix.unlisted == FREE else matrix.shape[axis] - positives - exceptions
