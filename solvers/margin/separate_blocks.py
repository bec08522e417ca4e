"""An embedding for more distinct blocks than one SDP can hold.

Each block gets coordinates of its own, with scores of at least 1 on its positives and at most 0 on its
negatives, at squared lengths of at most g. One shared coordinate then moves every score down by 1/2,
for a margin of 1 / (2 max g + 1). Only the hardest blocks need their least g. The bound is close
when many blocks are about as hard, and some percent low when one stands out.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from certify.solvers.arrays import Factors, Indices, Signs, Sparse
from certify.solvers.margin.admm import Admm
from certify.solvers.margin.assembly import assemble
from certify.solvers.margin.balancing import Sharing
from certify.solvers.margin.blocks import BlockClass
from certify.solvers.margin.constraints import Entrywise
from certify.solvers.margin.driver import LOOK, PATIENCE, first_aim
from certify.solvers.margin.explicit import BIAS, of_norm
from certify.solvers.margin.proposal import Proposal
from certify.solvers.margin.repair import repair

HARDEST = 400  # the side of the submatrix whose dual bounds them all


class SeparateBlocks:
    def __init__(self, positives: Sparse, classes: Sequence[BlockClass], rule: Sharing | None) -> None:
        self.classes, self.positives, self.rule = classes, positives, rule
        row_ones, column_ones = (
            np.diff(positives.indptr),
            np.bincount(positives.indices, minlength=positives.shape[1]),
        )
        most = np.array(
            [(row_ones[c.rows[0]].max(initial=0), column_ones[c.columns[0]].max(initial=0)) for c in classes]
        )
        self.by_rows = most[:, 0] <= most[:, 1]
        self.norms = np.sqrt(most.min(axis=1))  # each class's g, from A = A I or A = I A until it is solved
        self.solved: dict[int, Factors] = {}

    def solve(self, gap: float) -> Iterator[Proposal]:
        """Solves the class with the largest g, until that class is one already solved."""
        best, hardest = Proposal(), 1.0
        for c in np.argsort(-self.norms, kind="stable"):
            best = best.joined(self._proposal(max(hardest, self.norms[c])))
            if self.norms[c] <= hardest:
                break
            signs = self.classes[c].signs(self.positives)
            for found in _least_norm(signs, hardest, gap):
                yield best
                if found and found.factors and 1 / found.lower < self.norms[c]:
                    self.norms[c], self.solved[c] = 1 / found.lower, found.factors()
            hardest = max(hardest, self.norms[c])
        yield best.joined(self._proposal(hardest))

    def hardest_submatrix(self) -> tuple[Indices, Indices]:
        """Whole blocks, by falling g, until there are HARDEST rows or as many columns."""
        rows: list[int] = []
        columns: list[int] = []
        for c in np.argsort(-self.norms, kind="stable"):
            for block_rows, block_columns in zip(self.classes[c].rows, self.classes[c].columns, strict=True):
                rows.extend(block_rows)
                columns.extend(block_columns)
                if rows and columns and max(len(rows), len(columns)) >= HARDEST:
                    return np.array(rows), np.array(columns)
        return np.array(rows), np.array(columns)

    def _proposal(self, norm: float) -> Proposal:
        return of_norm(norm, partial(self._factors, dict(self.solved)), self.rule)

    def _factors(self, solved: dict[int, Factors]) -> Factors:
        parts = [_unit_columns(solved[c] if c in solved else self._plain(c)) for c in range(len(self.classes))]
        root = math.sqrt(max(np.linalg.norm(part.rows, axis=1).max(initial=1) for part in parts))
        private = [Factors(part.rows / root, part.columns * root) for part in parts]
        height, width = np.sum([block.shape for block in self.classes], axis=0)
        shared = Factors(np.full((height, 1), -BIAS), np.full((width, 1), BIAS))
        return assemble(self.classes, shared, private, [False] * len(private))

    def _plain(self, c: int) -> Factors:
        ones = (self.classes[c].signs(self.positives) > 0).astype(np.float64)
        return Factors(ones, np.eye(ones.shape[1])) if self.by_rows[c] else Factors(np.eye(len(ones)), ones.T)


def _least_norm(signs: Signs, enough: float, gap: float) -> Iterator[Proposal | None]:
    """Yields None at each step, and at last the best factors, with 1 / g as their lower bound."""
    constraints = Entrywise(signs, high=1.0, low=0.0)
    admm, best = Admm(constraints, first_aim(gap), constraints.degree_logs()), Proposal()
    while admm.steps < 2 * PATIENCE:
        for _ in range(2 * LOOK):
            admm.step()
            yield None
        distance = max(abs(admm.level / best.lower - 1), gap) if best.lower else 0.1
        best = best.joined(repair(admm, constraints, distance))
        if best.lower >= min(1 / enough, admm.level / (1 + gap)):
            break
    yield best


def _unit_columns(factors: Factors) -> Factors:
    longest = np.linalg.norm(factors.columns, axis=1).max(initial=0) or 1.0
    return Factors(factors.rows * longest, factors.columns / longest)
