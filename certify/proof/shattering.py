"""An antipodally shattered set proves a lower bound on the sign rank."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from certify.proof.arrays import Indices, indices, require
from certify.proof.matrix import FREE, MAX_SIDE, Matrix
from certify.proof.witness import Bound, Finding


@dataclass(frozen=True, eq=False)
class ShatteredSet:
    """c documents on which 2^(c-1) queries show every sign pattern or its negation. Then sign rank >= c.

    Proof. In fewer dimensions the documents have a dependency sum x_i V_i = 0 with x != 0. Some query,
    or its negation, has the sign of x_i wherever x_i != 0, and its product with that sum is positive.

    With `transposed`, queries and documents change places.
    """

    kind: ClassVar[str] = "shattered_set"

    transposed: bool
    members: Indices
    patterns: Indices  # the lines that show the patterns

    def work(self, matrix: Matrix) -> float:
        return 0.0

    def check(self, matrix: Matrix) -> Finding:
        require(isinstance(self.transposed, bool), "'transposed' must be true or false")
        oriented = matrix.transposed if self.transposed else matrix
        members = indices(self.members, (None,), "shattered set", below=oriented.shape[1], distinct=True)
        size = len(members)
        require(1 <= size <= MAX_SIDE.bit_length(), f"no matrix shatters a set of {size}")
        count = 2 ** (size - 1)
        rows = indices(self.patterns, (count,), "shattering lines", below=oriented.shape[0], distinct=True)

        signs = oriented.signs(rows, members)
        require((signs != FREE).all(), "a shattered set leans on a free pair")
        codes = (signs != signs[:, :1]) @ (1 << np.arange(size))
        require(np.unique(codes).size == count, "the set is not shattered: a pattern is missing")
        return Finding(self, (Bound("sign_rank", "lower", size, self.kind),))
