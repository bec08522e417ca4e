"""An audit's queries on workers. Their answers are proposals, which the checker scores with all the others."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from certify.errors import CertifyError
from certify.parallel.workers import Workers, leave_if_abandoned
from certify.proof.arrays import Indices, require
from certify.proof.audit.corpus import EncodedVectors
from certify.proof.audit.judgements import Judgements
from certify.proof.matrix import FREE
from certify.proof.rounding import LARGEST, SMALLEST
from certify.questions.audit.cases import Answers, Cases, Solve, Stopped, joined
from certify.questions.audit.solving import Solver
from certify.questions.backends import Backends
from certify.questions.budget import Budget, Stop
from certify.questions.stage import WORKERS, StageRecord
from certify.solvers.arrays import HullPoints

# Each worker takes this many runs of queries, so that a slow run does not leave the others idle.
RUNS_PER_WORKER = 4
# Of the time that remains, for one run: it must be back before the time for checking begins.
RUN_SHARE = 0.5


@dataclass
class Helpers:
    """Workers, and the record of what they did for one audit."""

    workers: Workers
    device: str = "auto"  # which each opens on its own machine
    notes: list[str] = field(default_factory=list)
    solved: int = 0

    def record(self) -> StageRecord:
        return StageRecord(WORKERS, f"{self.solved:,} queries answered", Stop.CONVERGED, tuple(self.notes))

    def solve(
        self,
        solve: Solver,
        budget: Budget,
        cases: Cases,
        rows: Indices,
        documents: EncodedVectors,
        stopped: Stopped,
    ) -> Iterator[Answers]:
        """Like `solve`. Queries without an answer are sent again for as long as that helps, and then solved here."""
        theirs = partial(_solved, replace(solve, backends=Backends(self.device)), cases, documents)
        while len(rows) and not stopped():
            runs = np.array_split(rows, min(len(rows), RUNS_PER_WORKER * self.workers.count))
            calls = ((run, partial(_run, run, RUN_SHARE * budget.remaining)) for run in runs)
            before = len(rows)
            with closing(self.workers.run(calls, theirs, stopped=stopped)) as ended:
                for run, answer in ended:
                    try:
                        answers = _well_formed(answer, run, cases.judged, documents)
                    except Exception as error:  # an answer may be anything
                        self.notes.append(f"no answer for a run of {len(run):,} queries could be used: {error}")
                        continue
                    rows, self.solved = np.setdiff1d(rows, answers[0]), self.solved + len(answers[0])
                    yield answers
            if len(rows) == before:
                break
        if len(rows) and not stopped():
            yield from solve(cases, rows, documents, stopped)


def _run(rows: Indices, seconds: float, solved: Callable[[Indices, float], object]) -> object:
    return solved(rows, seconds)


def _solved(solve: Solve, cases: Cases, documents: EncodedVectors, rows: Indices, seconds: float) -> object:
    """Runs on a worker, and returns the rows that the time reached, and their vectors, weights and distances."""
    budget = Budget.of(seconds)

    def stopped() -> bool:
        leave_if_abandoned()
        return bool(budget.stop)

    reached, points = joined(list(solve(cases, rows, documents, stopped)), documents.shape)
    return reached, points.directions, points.weights, points.distances


def _well_formed(answer: Any, asked: Indices, judged: Judgements, documents: EncodedVectors) -> Answers:
    """The checker refuses a malformed witness whole, so one bad answer must not get into it."""
    if isinstance(answer, CertifyError):
        raise answer
    rows, vectors, weights = np.array(answer[0], np.int64), np.array(answer[1], np.float64), csr_array(answer[2])
    require(np.isin(rows, asked).all() and rows.shape == np.unique(rows).shape, "it is about other queries")
    size, dim = documents.shape
    require((vectors.shape, weights.shape) == ((len(rows), dim), (len(rows), size)), "it has the wrong shape")
    weights.check_format()
    weights = weights.astype(np.float64)
    weights.sum_duplicates()
    largest = np.abs(vectors).max(axis=1)
    require(((largest >= 2 * SMALLEST) & (largest <= LARGEST / dim)).all(), "a vector is zero, or out of range")
    require((np.abs(weights.data) <= LARGEST).all(), "a weight is out of range")
    places, members = weights.nonzero()
    require((judged.signs_at(rows[places], members.astype(np.int64)) != FREE).all(), "a weight lies on a free pair")
    return rows, HullPoints(vectors, weights, np.nan_to_num(np.array(answer[3], np.float64).reshape(len(rows))))
