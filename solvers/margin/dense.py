"""The margin SDP of a matrix that is held whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from certify.solvers.arrays import Factors, Floats, Indices, Signs
from certify.solvers.margin.admm import Admm, Aim
from certify.solvers.margin.arithmetic import HOST, Arithmetic
from certify.solvers.margin.balancing import AXES, BalancedAdmm, Sharing, contested
from certify.solvers.margin.constraints import Entrywise
from certify.solvers.margin.driver import converge
from certify.solvers.margin.proposal import Multipliers, Proposal
from certify.solvers.margin.repair import repair
from certify.solvers.margin.unbiasing import of_one_length, rebalanced

TRANSPOSED: dict[Sharing, Sharing] = {"all": "all", "rows": "columns", "columns": "rows"}


def solve(
    signs: Signs, gap: float, arithmetic: Arithmetic = HOST, sharing: Sharing | None = None
) -> Iterator[Proposal]:
    """Ever better brackets, with factors in min(N, n) dimensions. A free threshold may take one more."""
    if signs.shape[0] < signs.shape[1]:
        turned = sharing and TRANSPOSED[sharing]
        return (proposal.transposed() for proposal in solve(signs.T, gap, arithmetic, turned))
    if sharing:
        return converge(Balanced.contested_in(signs, sharing, arithmetic), gap)
    return converge(Dense.of(signs, arithmetic), gap)


@dataclass(frozen=True, eq=False)
class Dense:
    constraints: Entrywise
    rows: Indices  # where its rows stand in the whole matrix
    columns: Indices
    arithmetic: Arithmetic

    @classmethod
    def of(cls, signs: Signs, arithmetic: Arithmetic = HOST) -> "Dense":
        constraints = Entrywise(np.ascontiguousarray(signs))
        return cls(constraints, *constraints.owners, arithmetic)

    def start(self, aim: Aim) -> Admm:
        return self.run_from(aim, self.constraints.degree_logs())

    def primal(self, admm: Admm, gap: float) -> Proposal:
        return repair(admm, self.constraints, gap)

    def dual(self, admm: Admm) -> Proposal:
        upper, B = admm.dual()
        multipliers = Multipliers(self.rows, self.columns, admm.a, admm.b, B)
        return Proposal().with_upper(upper, lambda: multipliers)

    def core(self, admm: Admm, aim: Aim) -> "tuple[Dense, Admm]":
        rows, columns = (np.flatnonzero(side.in_core(admm.aim.floor)) for side in (admm.rows, admm.columns))
        constraints = Entrywise(self.constraints.signs[np.ix_(rows, columns)])
        core = replace(self, constraints=constraints, rows=self.rows[rows], columns=self.columns[columns])
        run = core.run_from(aim, (admm.rows.logs[rows], admm.columns.logs[columns]))
        run.take_over(admm, admm.z[np.ix_(rows, columns)])
        run.carried[:] = self._carried(admm, rows, columns)
        return core, run

    def run_from(self, aim: Aim, logs: tuple[Floats, Floats]) -> Admm:
        return Admm(self.constraints, aim, logs, self.arithmetic)

    def _carried(self, admm: Admm, rows: Indices, columns: Indices) -> Floats:
        return admm.carried


@dataclass(frozen=True, eq=False)
class Balanced(Dense):
    sharing: Sharing
    shape: tuple[int, ...]  # of the whole matrix

    @classmethod
    def contested_in(cls, signs: Signs, sharing: Sharing, arithmetic: Arithmetic = HOST) -> "Balanced":
        signs = contested(signs, sharing)
        rows, columns = np.flatnonzero(signs.any(axis=1)), np.flatnonzero(signs.any(axis=0))
        return cls(Entrywise(signs[np.ix_(rows, columns)]), rows, columns, arithmetic, sharing, signs.shape)

    def primal(self, admm: Admm, gap: float) -> Proposal:
        assert isinstance(admm, BalancedAdmm)
        found = repair(admm, self.constraints.shifted(*admm.shifts), gap)
        return found.with_witnesses(self._for_all, lambda dual: dual)

    def dual(self, admm: Admm) -> Proposal:
        return super().dual(admm).with_witnesses(lambda factors: factors, partial(rebalanced, sharing=self.sharing))

    def _for_all(self, factors: Factors) -> Factors:
        """Any vector serves a row or column that was left out."""
        rows, columns = (
            np.searchsorted(own[:-1], np.arange(count))
            for own, count in zip((self.rows, self.columns), self.shape, strict=True)
        )
        return of_one_length(Factors(factors.rows[rows], factors.columns[columns]), self.sharing)

    def run_from(self, aim: Aim, logs: tuple[Floats, Floats]) -> Admm:
        signs, axis = self.constraints.signs, AXES[self.sharing]
        means = np.atleast_1d(signs.sum(axis) / np.maximum(np.count_nonzero(signs, axis), 1))
        return BalancedAdmm(self.constraints, signs, self.sharing, aim, logs, -means, self.arithmetic)

    def _carried(self, admm: Admm, rows: Indices, columns: Indices) -> Floats:
        return admm.carried if self.sharing == "all" else admm.carried[rows if self.sharing == "rows" else columns]
