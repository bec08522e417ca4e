"""An antipodally shattered set proves a lower bound on the sign rank."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from certify.proof.arrays import Indices, require
from certify.proof.matrix import Matrix
from certify.proof.witness import Bound, Finding
from certify.proof.witnesses.rank.counting import pattern_codes


@dataclass(frozen=True, eq=False)
class ShatteredSet:
    """c documents on which 2^(c-1) queries show every sign pattern or its negation. Then sign rank >= c.

    Proof. In fewer dimensions the documents have a dependency sum x_i V_i = 0 with x != 0. Some query,
    or its negation, has the sign of x_i wherever x_i != 0, and its product with that sum is positive.

    With `transposed`, queries and documents change places.
    """

    kind: ClassVar[str] = "shattered_set"
    argument: ClassVar[str] = (
        "Rows or columns on which every sign pattern or its opposite occurs take a dimension each."
    )

    transposed: bool
    members: Indices
    patterns: Indices  # the rows that show the patterns, or the columns if `transposed`

    def work(self, matrix: Matrix) -> float:
        return 0.0

    def check(self, matrix: Matrix) -> Finding:
        codes = pattern_codes(matrix.oriented(self.transposed), self.members, self.patterns)
        size = len(self.members)
        count = np.unique(np.minimum(codes, 2**size - 1 - codes)).size
        require(count == len(codes) == 2 ** (size - 1), "the set is not shattered: a pattern is missing")
        return Finding(self, (Bound("sign_rank", "lower", size, self.kind),))
