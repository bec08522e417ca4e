"""Upper bounds from a hard core: a submatrix that grows by the rows and columns that its solution serves worst."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certify.solvers import machine
from certify.solvers.arrays import Floats, Indices, Reals, Sparse
from certify.solvers.margin.admm import Admm, Aim, Side
from certify.solvers.margin.arithmetic import Placement, on_host
from certify.solvers.margin.constraints import Entrywise
from certify.solvers.margin.dense import Dense
from certify.solvers.margin.driver import DualRun
from certify.solvers.margin.proposal import Proposal
from certify.solvers.specified import Partial

# The floor costs the dual about a tenth of itself.
AIM = Aim(floor=0.01, single=True)
# With a larger step, the weights of a tree swing instead of settling.
STEP_SIZE = 0.5
# A new member's share of the uniform weight. None ever leaves: the light leaves of a tree matter once it has grown.
JOINING = 0.3
# A solution says little of a row with fewer positives in the core. Of the others, this many for each place are tried.
LEAST_LINKS, TRIED = 3, 4


@dataclass(frozen=True, eq=False)
class _Members:
    """One side of a solved core."""

    which: Indices
    weights: Floats
    vectors: Reals

    @classmethod
    def of(cls, which: Indices, side: Side, factor: Reals) -> "_Members":
        return cls(which, side.weights, factor / np.sqrt(side.weights, dtype=factor.dtype)[:, None])

    def logs_of(self, members: Indices) -> Floats:
        weights = np.full(len(members), JOINING / len(self.which))
        _, new, old = np.intersect1d(members, self.which, return_indices=True)
        weights[new] = self.weights[old]
        return np.asarray(np.log(weights))


class Core:
    def __init__(self, matrix: Partial, placement: Placement = on_host) -> None:
        self.matrix, self.placement = matrix, placement
        self.best = Proposal()
        self._sides: tuple[_Members, _Members] | None = None

    def grown(self, side: int, excess: float) -> Iterator[Proposal]:
        """Solves it with up to `side` rows and columns, until its bound is within the share `excess` of its limit."""
        rows, columns = self.matrix.hard_part(side, self._kept_and_called(side))
        constraints, on = Entrywise(self.matrix.signs(rows, columns)), self.placement((len(rows), len(columns)))
        if not constraints.signs.any():
            return
        if self._sides:
            logs = self._sides[0].logs_of(rows), self._sides[1].logs_of(columns)
        else:
            logs = constraints.degree_logs()
        admm = Admm(constraints, AIM, logs, on)
        admm.resize_step(STEP_SIZE)
        with machine.blas_threads_for(min(admm.shape)):
            for self.best in DualRun(Dense(constraints, rows, columns, on), admm).duals(self.best, excess):  # noqa: B020
                yield self.best
        left, right = admm.factors
        self._sides = _Members.of(rows, admm.rows, left), _Members.of(columns, admm.columns, right)

    def _kept_and_called(self, side: int) -> tuple[Indices, Indices] | None:
        """Those served worst get half the places. The rest go by links, which also finds pairs that need each other."""
        if self._sides is None:
            return None
        positives, (rows, columns) = self.matrix.positives, self._sides
        found = [
            np.union1d(own.which, _served_worst(ones, own, other, max(side - len(own.which), 0) // 2))
            for ones, own, other in ((positives, rows, columns), (positives.T.tocsr(), columns, rows))
        ]
        return found[0], found[1]


def _served_worst(positives: Sparse, own: _Members, other: _Members, count: int) -> Indices:
    """A row's margin is at most about half the distance from a mean of its positives to the mean of all columns."""
    links = positives[:, other.which]
    degrees = np.diff(links.indptr)
    degrees[own.which] = 0
    tried = np.argsort(-degrees, kind="stable")[: min(TRIED * count, int((degrees >= LEAST_LINKS).sum()))]
    shares = links[tried] * other.weights**0.25
    means = (shares @ other.vectors) / shares.sum(axis=1)[:, None]
    distances = np.linalg.norm(means - np.einsum("i,ic->c", other.weights, other.vectors), axis=1)
    return tried[np.argsort(distances, kind="stable")[:count]]
