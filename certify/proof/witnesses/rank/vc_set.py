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
    count, size = matrix.shape
    in_rows = [np.diff(own.indptr) for own in (matrix.positives, matrix.exceptions)]
    wanted, positives = np.unique(matrix.positives.indices, return_counts=True)  # other columns have no positive
    listed = np.sort(matrix.exceptions.indices)
    exceptions = np.searchsorted(listed, wanted, "right") - np.searchsorted(listed, wanted, "left")

    def negatives(positives: Indices, exceptions: Indices, length: int) -> Indices:
        return exceptions if matrix.unlisted == FREE else length - positives - exceptions

    most_even = np.minimum(positives, negatives(positives, exceptions, count)).max(initial=0)
    return min(int(in_rows[0].max()), int(negatives(in_rows[0], in_rows[1], size).max()), int(most_even).bit_length())
