"""The SDP of `folding` under a free threshold. It moves the shared scores c, and leaves the private d as they are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from certify.solvers.arrays import Floats, Mask, Reals, Sparse
from certify.solvers.margin.admm import Admm, Aim
from certify.solvers.margin.balancing import BalancedAdmm, Sharing
from certify.solvers.margin.blocks import BlockClass
from certify.solvers.margin.driver import converge
from certify.solvers.margin.folding import Blocks, Folded, centred_classes
from certify.solvers.margin.proposal import Proposal
from certify.solvers.margin.unbiasing import of_one_length, rebalanced


def solve(positives: Sparse, classes: Sequence[BlockClass], gap: float, sharing: Sharing) -> Iterator[Proposal]:
    """The threshold is that of all pairs, or of a row."""
    folded = Folded(positives, classes)
    return converge(BalancedBlocks(positives, folded, classes, centred_classes(classes, gap), sharing), gap)


@dataclass(frozen=True, eq=False)
class BalancedBlocks(Blocks):
    sharing: Sharing

    def primal(self, admm: Admm, gap: float) -> Proposal:
        assert isinstance(admm.constraints, Folded)
        found = Blocks.primal(replace(self, folded=admm.constraints), admm, gap)
        return found.with_witnesses(partial(of_one_length, sharing=self.sharing), lambda dual: dual)

    def dual(self, admm: Admm) -> Proposal:
        return super().dual(admm).with_witnesses(lambda factors: factors, partial(rebalanced, sharing=self.sharing))

    def _run(self, aim: Aim, logs: tuple[Floats, Floats]) -> Admm:
        folded = self.folded
        means = 2 * (folded.plain.signs[folded.shared] > 0).sum(axis=1) / folded.column_copies.sum() - 1
        overall = np.average(means, weights=folded.row_copies, keepdims=True)
        return _FoldedAdmm(folded, self.sharing, aim, logs, -(overall if self.sharing == "all" else means))

    def _carried(self, admm: Admm, rows: Mask) -> Floats:
        return admm.carried if self.sharing == "all" else admm.carried[rows]


class _FoldedAdmm(BalancedAdmm):
    def __init__(
        self, folded: Folded, sharing: Sharing, aim: Aim, logs: tuple[Floats, Floats], thresholds: Floats
    ) -> None:
        signs = folded.plain.signs.copy()
        signs[folded.c] = 0
        super().__init__(folded, signs, sharing, aim, logs, thresholds)
        self._folded = folded

    def _weigh(self, step: Floats, a: Reals, b: Reals) -> Floats:
        """With the wedges. A move of c changes its multiplier by as much at the apex, and by less on a face."""
        sums, folded, (j, i) = super()._weigh(step, a, b), self._folded, self._folded.c
        (x, y), weights = folded.wedge_multipliers(self._z), a[j] * b[i]
        shares = np.where(x > 0, np.where(y > 0, 1.0, 0.5), (y > 0) / (1 + folded.slope**2))
        for total, part in zip(sums, (x * folded.sign - y, weights * shares, x + y), strict=True):
            total += np.bincount(j, weights * part, len(total))
        return sums
