"""Documents on which the queries show every subset prove a lower bound on the VC dimension."""

from dataclasses import dataclass

import numpy as np

from certify.proof.arrays import Indices, require
from certify.proof.matrix import Matrix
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
