"""The margin SDP of a matrix that is held whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certify.solvers.arrays import Indices, Signs
from certify.solvers.margin.admm import Admm, Aim
from certify.solvers.margin.arithmetic import HOST, Arithmetic
from certify.solvers.margin.constraints import Entrywise
from certify.solvers.margin.driver import converge
from certify.solvers.margin.proposal import Multipliers, Proposal
from certify.solvers.margin.repair import repair


def solve(signs: Signs, gap: float, arithmetic: Arithmetic = HOST) -> Iterator[Proposal]:
    """Ever better brackets, with factors in min(N, n) dimensions."""
    if signs.shape[0] < signs.shape[1]:
        return (proposal.transposed() for proposal in solve(signs.T, gap, arithmetic))
    return converge(Dense.of(signs, arithmetic.suited_to(signs.shape[1])), gap)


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
        return Admm(self.constraints, aim, self.constraints.degree_logs(), self.arithmetic)

    def primal(self, admm: Admm, gap: float) -> Proposal:
        return repair(admm, self.constraints, gap)

    def dual(self, admm: Admm) -> Proposal:
        upper, B = admm.dual()
        multipliers = Multipliers(self.rows, self.columns, admm.a, admm.b, B)
        return Proposal().with_upper(upper, lambda: multipliers)

    def core(self, admm: Admm, aim: Aim) -> "tuple[Dense, Admm]":
        rows, columns = (np.flatnonzero(side.in_core(admm.aim.floor)) for side in (admm.rows, admm.columns))
        constraints = Entrywise(self.constraints.signs[np.ix_(rows, columns)])
        run = Admm(constraints, aim, (admm.rows.logs[rows], admm.columns.logs[columns]), self.arithmetic)
        run.take_over(admm, admm.z[np.ix_(rows, columns)])
        return Dense(constraints, self.rows[rows], self.columns[columns], self.arithmetic), run
