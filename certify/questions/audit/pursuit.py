"""The means by which a goal that leaves a query a choice is reduced to convex cases."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from certify.formats.rules import freed
from certify.proof.arrays import Floats, Indices, Signs, Sparse
from certify.proof.audit.corpus import EncodedVectors
from certify.questions.audit.cases import Answers, Cases, Solve, Stopped, in_order
from certify.questions.audit.solving import Solver
from certify.solvers import machine
from certify.solvers.arrays import HullPoints, Targets, unit

Result = TypeVar("Result")

TIE = 1e-9  # distances this close are taken as equal


class CutShort(Exception):
    """Time ran out before every case had its answer."""


@dataclass(frozen=True, eq=False)
class Pursuit:
    """`solve` takes the whole corpus into account, and may have workers do so."""

    solve: Solve
    local: Solver
    documents: EncodedVectors
    stopped: Stopped
    with_parts: bool = True  # a figure that is only measured needs none

    def exactly(self, cases: Cases, rows: Indices) -> Answers:
        found = in_order(list(self.solve(cases, rows, self.documents, self.stopped)), self.documents.shape)
        if len(found[0]) < len(rows):
            raise CutShort
        return found

    def anchors(self, cases: Cases) -> Floats:
        """Directions that the answers lie near."""
        if cases.targets:
            return cases.targets.vectors
        return unit(np.array([self.documents.vectors(own).sum(axis=0) for own in columns_of(cases.judged.positives)]))

    def few(self, members: Indices, cases: Cases, row: int) -> "Few":
        vectors = self.documents.vectors(members) / self.documents.longest
        return Few(replace(self.local, name="auto"), vectors, cases.targets_of(np.array([row])))

    def for_each(self, work: Callable[[int], Result], count: int) -> list[Result]:
        def unless_stopped(row: int) -> Result:
            if self.stopped():
                raise CutShort
            return work(row)

        with machine.one_blas_thread(), ThreadPoolExecutor(machine.cores()) as pool:
            return list(pool.map(unless_stopped, range(count)))


@dataclass(frozen=True, eq=False)
class Few:
    """One query against a few documents. More documents could only make its distance worse."""

    solver: Solver
    vectors: Floats
    target: Targets | None

    def solved(self, signs: Signs, strictly: bool = False) -> HullPoints:
        """For each row of signs. Unless `strictly`, a turned target may tie, so that its weights always bound it."""
        target = self.target and Targets(self.target.vectors, self.target.margins * strictly)[np.zeros(len(signs), int)]
        return self.solver.among(self.vectors, signs, target)


def without(cases: Cases, pairs: Sparse) -> Cases:
    return replace(cases, judged=replace(cases.judged, listing=freed(cases.judged.listing, pairs)))


def columns_of(pairs: Sparse) -> list[Indices]:
    return np.split(pairs.indices, pairs.indptr[1:-1])
