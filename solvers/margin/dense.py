"""The margin SDP of a matrix that is held whole."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certify.solvers.arrays import Indices, Signs
from certify.solvers.margin.admm import Admm, Side
from certify.solvers.margin.constraints import Entrywise
from certify.solvers.margin.driver import converge
from certify.solvers.margin.proposal import Multipliers, Proposal
from certify.solvers.margin.repair import repair


def solve(signs: Signs, gap: float) -> Iterator[Proposal]:
    """Ever better brackets, with factors in min(N, n) dimensions."""
    if signs.shape[0] < signs.shape[1]:
        return (proposal.transposed() for proposal in solve(signs.T, gap))
    constraints = Entrywise(np.ascontiguousarray(signs))
    return converge(Dense(constraints, *constraints.owners), gap)


@dataclass(frozen=True, eq=False)
class Dense:
    constraints: Entrywise
    rows: Indices  # where its rows stand in the whole matrix
    columns: Indices

    def start(self, floor: float) -> Admm:
        return Admm(self.constraints, floor)

    def primal(self, admm: Admm, gap: float) -> Proposal:
        repaired = repair(admm, self.constraints, gap)
        return Proposal().with_lower(1 / repaired.norm, repaired.factors)

    def dual(self, admm: Admm) -> Proposal:
        upper, B = admm.dual()
        multipliers = Multipliers(self.rows, self.columns, admm.a, admm.b, B)
        return Proposal().with_upper(upper, lambda: multipliers)

    def core(self, admm: Admm, floor: float) -> "tuple[Dense, Admm]":
        rows, columns = _in_core(admm.rows, admm.floor), _in_core(admm.columns, admm.floor)
        constraints = Entrywise(self.constraints.signs[np.ix_(rows, columns)])
        run = Admm(constraints, floor, (admm.rows.logs[rows], admm.columns.logs[columns]))
        run.take_over(admm, admm.z[np.ix_(rows, columns)])
        return Dense(constraints, self.rows[rows], self.columns[columns]), run


def _in_core(side: Side, floor: float) -> Indices:
    """A light vector that is nearly at full length may join the hard core once the floor is gone."""
    return np.flatnonzero(side.heavy | (side.norms > (1 - floor / 3) * side.level))
