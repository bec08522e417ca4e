"""Proposes an audit's witnesses while time lasts: each query's best margin, and the least turn of the model's."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from certify.options import Options
from certify.proof.arrays import Indices
from certify.proof.audit import BestQueries, Isometry, LeastTurns
from certify.proof.audit.claims import GREATEST
from certify.proof.audit.corpus import EncodedVectors, Variant, widened
from certify.proof.audit.results import Audit
from certify.proof.audit.subject import Task
from certify.proof.rounding import gamma
from certify.questions.audit import goals, subsets
from certify.questions.audit.cases import Answers, Cases, Solve, chosen, for_checker, in_order
from certify.questions.audit.distributed import Helpers
from certify.questions.audit.pursuit import Pursuit
from certify.questions.audit.solving import Solver
from certify.questions.audit.twins import between_twins, find_twins
from certify.questions.budget import Budget
from certify.solvers import machine
from certify.solvers.arrays import HullPoints, Mask, Targets

# What the checker gets through in a second on one core, on a slow machine.
CHECKING_SPEED = 1e10
# A turned vector gets a margin of this many times the error of a score, which is enough on every machine.
CLEARANCE = 1.5 * GREATEST
# A shorter projection has lost the digits that its margin needs. Its query is about 90 degrees from being served.
SHORTEST = 1e-3


@dataclass(frozen=True)
class Proposer:
    solver: Solver
    helpers: Helpers | None = None

    def best_queries(self, task: Task, variant: Variant, earlier: BestQueries | None, budget: Budget) -> BestQueries:
        """Twins first, then minimum-norm points."""
        subject, documents = task.subject, task.documents(variant)
        twins = find_twins(task.judged, subject.sample, documents)
        found = [between_twins(twins if subject.goal == "all" else twins[:0], documents.shape)]
        if earlier is not None:
            found.append(_kept(earlier, ~np.isin(earlier.queries, found[0][0]), task))
        rows, points = self.completed(found, Cases(task.judged), subject.sample, documents, budget)
        return BestQueries(subject, variant.truncate, variant.quantize, rows, *for_checker(points), twins)

    def least_turns(self, audit: Audit, earlier: LeastTurns | None, budget: Budget) -> LeastTurns | None:
        """Of the queries that `audit` has solved. Where there is no room inside the cone, it finds the lower end."""
        task, best = audit.task, audit.witness
        sample, own = task.subject.sample, task.queries(best.variant).vectors()
        wanted = np.flatnonzero(np.isin(sample, best.queries) & own.any(axis=1))
        clearance, room = (
            CLEARANCE * float(gamma(2 * audit.dim + 16)),
            audit.query_margins.lower[sample] / audit.longest,
        )
        cases = Cases(task.judged.with_rows(sample), Targets(own, np.where(room > 4 * clearance, clearance, 0.0)))
        found = []
        if earlier is not None:
            rows, points = _kept(earlier, _same_vectors(earlier, task), task)
            found.append((np.searchsorted(sample, rows), points))
        places, points = self.completed(found, cases, wanted, task.documents(best.variant), budget)
        if len(places) == 0:
            return None
        rows = sample[places]
        failed = (room[places] > 0) & ((room[places] <= 4 * clearance) | (points.distances < SHORTEST))
        points.directions[failed] = audit.best_queries[rows[failed]]
        lost = (room[places] == 0) & (points.distances < SHORTEST)
        points.directions[lost] = -own[places[lost]]
        return LeastTurns(best, rows, *for_checker(points))

    def isometry(self, best: BestQueries, task: Task, options: Options) -> Isometry:
        return subsets.isometry(best, task, options, self.solver)

    def completed(
        self,
        found: list[Answers],
        cases: Cases,
        rows: Indices,
        documents: EncodedVectors,
        budget: Budget,
        checked: bool = True,
    ) -> Answers:
        """`found` and the answers for as many of the other rows as the time allows, in order."""
        solved = before = sum(len(own) for own, _ in found)
        per_answer = checked * float(cases.judged.counts.mean()) * documents.shape[1] / CHECKING_SPEED / machine.cores()

        def stopped() -> bool:
            """Time is kept back for checking the answers, but only once there is a new one."""
            return bool(budget.stop) or (solved > before and budget.remaining < solved * per_answer)

        solve: Solve = partial(self.helpers.solve, self.solver, budget) if self.helpers else self.solver
        left = np.setdiff1d(rows, np.concatenate([rows[:0], *(own for own, _ in found)]))
        for answers in goals.answers(Pursuit(solve, self.solver, documents, stopped, checked), cases, left):
            found.append(answers)
            solved += len(answers[0])
            budget.tick(f"{solved:,} of {len(rows):,} queries")
        return in_order(found, documents.shape, cases.judged.parts)


def _kept(earlier: BestQueries | LeastTurns, which: Mask, task: Task) -> Answers:
    points = HullPoints(earlier.vectors, earlier.weights, np.ones(len(earlier.queries)))
    return chosen((earlier.queries.astype(np.int64), points), np.flatnonzero(which), task.judged.parts)


def _same_vectors(earlier: LeastTurns, task: Task) -> Mask:
    """The model's queries may have changed since."""
    old, new = (
        widened(subject.queries[np.searchsorted(subject.sample, earlier.queries)])
        for subject in (earlier.best.subject, task.subject)
        if subject.queries is not None
    )
    return np.asarray((old == new).all(axis=1))
