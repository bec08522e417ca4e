"""An antipodally shattered set proves a lower bound on the sign rank."""

from dataclasses import dataclass

from certify.proof.arrays import require
from certify.proof.matrix import Matrix
from certify.proof.witness import Bound, Finding
from certify.proof.witnesses.rank.counting import PatternCount


@dataclass(frozen=True, eq=False)
class ShatteredSet(PatternCount):
    """c documents on which 2^(c-1) queries show every sign pattern or its negation. Then sign rank >= c.

    Proof. In fewer dimensions the documents have a dependency sum x_i V_i = 0 with x != 0. Some query,
    or its negation, has the sign of x_i wherever x_i != 0, and its product with that sum is positive.

    With `transposed`, queries and documents change places.
    """

    kind = "shattered_set"
    argument = "Rows or columns on which every sign pattern or its opposite occurs take a dimension each."

    def check(self, matrix: Matrix) -> Finding:
        count, size = self.count(matrix), len(self.members)
        require(count == len(self.patterns) == 2 ** (size - 1), "the set is not shattered: a pattern is missing")
        return Finding(self, (Bound("sign_rank", "lower", size, self.kind),))
