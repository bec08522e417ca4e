"""Proposes the witness for one variant: twins first, then Lemma 1 for the other queries while time lasts."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array, vstack

from certify.proof.arrays import Indices, row_of_entry
from certify.proof.audit import BestQueries
from certify.proof.audit.corpus import Searched, Variant, blocks
from certify.proof.audit.subject import Task
from certify.proof.matrix import NEGATIVE, Matrix
from certify.proof.rounding import SMALLEST
from certify.questions.clock import Clock
from certify.solvers import hull, machine, working_sets
from certify.solvers.arrays import HullPoints

Answers: TypeAlias = tuple[Indices, HullPoints]  # rows of the matrix, and what was found for them

# Up to this many entries the documents stay in the cache, and pricing all of them beats keeping working sets.
CACHED = 400_000
# Multiplications between two looks at the clock, on each core: a fraction of a second.
STEP = 5e8
# What the checker gets through in a second on one core, on a slow machine.
CHECKING_SPEED = 1e10
# Smaller weights are rounding noise, and would only lengthen the list of documents in the way.
NOISE = 1e-15


def propose(
    task: Task, variant: Variant, earlier: BestQueries | None, solver: str, clock: Clock, tell: Callable[[str], None]
) -> BestQueries:
    subject, documents = task.subject, task.documents(variant)
    twins = find_twins(task.judged, subject.sample, documents)
    found = [_between_twins(twins, documents.shape)]
    if earlier is not None:
        kept = np.flatnonzero(~np.isin(earlier.queries, found[0][0]))
        points = HullPoints(earlier.vectors[kept], earlier.weights[kept], np.zeros(len(kept)))
        found.append((earlier.queries[kept].astype(np.int64), points))
    solved = sum(len(rows) for rows, _ in found)
    open_rows = np.setdiff1d(subject.sample, np.concatenate([rows for rows, _ in found]))

    def stopped() -> bool:
        """Time is kept back for checking the answers, but only once there is a new one."""
        checking = solved * documents.codes.size / CHECKING_SPEED / machine.cores()
        return bool(clock.stop) or (solved > before and clock.remaining < checking)

    before = solved
    for answers in _solve(task.judged, open_rows, documents, subject.threshold == "per-query", solver, stopped):
        found.append(answers)
        solved += len(answers[0])
        tell(f"{solved:,} of {len(subject.sample):,} queries")

    rows = np.concatenate([rows for rows, _ in found])
    vectors = np.vstack([points.directions for _, points in found])
    vectors[~(np.abs(vectors) >= SMALLEST)] = 0.0
    weights = csr_array(vstack([points.weights for _, points in found], format="csr"))
    weights.data[~(weights.data >= NOISE)] = 0.0
    weights.eliminate_zeros()
    order = np.argsort(rows)
    return BestQueries(subject, variant.truncate, variant.quantize, rows[order], vectors[order], weights[order], twins)


def _solve(
    judged: Matrix, rows: Indices, documents: Searched, per_query: bool, solver: str, stopped: Callable[[], bool]
) -> Iterator[Answers]:
    size, dim = documents.shape
    if solver == "auto" and size * dim > CACHED:
        positives, listed = judged.positives[rows], judged.offsets[rows]
        for place, points in working_sets.nearest_points(documents, positives, listed, per_query, stopped):
            yield rows[[place]], points
        return

    vectors = documents.vectors() / documents.longest
    step = machine.cores() * max(1, int(STEP / (size * (dim + 20) * min(size, dim)))) if solver == "auto" else 8
    for start in range(0, len(rows), step):
        if stopped():
            return
        part = rows[start : start + step]
        signs = judged.signs(part)
        if solver == "auto":
            yield part, hull.nearest_points(vectors, signs, judged.positives[part] @ vectors, per_query=per_query)
        else:
            from certify.solvers import conic

            conic.ensure_available(solver)
            yield part, conic.nearest_points(vectors, signs, solver, per_query=per_query)


def find_twins(judged: Matrix, sample: Indices, documents: Searched) -> Indices:
    """A query, a positive and a negative with equal vectors, for each positive that has such a negative."""
    probe = np.random.default_rng(0).normal(size=documents.shape[1])
    # Not a BLAS product, which can round equal rows differently.
    keys = np.concatenate([np.einsum("ij,j->i", documents.rows(rows), probe) for rows in blocks(documents.shape)])
    keys *= documents.scales
    order = np.argsort(keys, kind="stable")
    positives = judged.positives[sample]
    query, positive = sample[row_of_entry(positives)], positives.indices.astype(np.int64)
    at, end = (np.searchsorted(keys[order], keys[positive], side) for side in ("left", "right"))

    # Each positive walks through the documents with its key, up to the first that is a negative.
    found, walking = [np.empty((0, 3), np.int64)], np.flatnonzero(end - at > 1)
    while len(walking):
        other = order[at[walking]]
        met = judged.signs_at(query[walking], other) == NEGATIVE
        met[met] = documents.equal(positive[walking[met]], other[met])
        found.append(np.column_stack([query[walking], positive[walking], other])[met])
        at[walking] += 1
        walking = walking[~met & (at[walking] < end[walking])]
    return np.unique(np.vstack(found), axis=0)


def _between_twins(twins: Indices, shape: tuple[int, int]) -> Answers:
    """Half the weight on each of a query's first twins puts the origin in its hull."""
    rows, first = np.unique(twins[:, 0], return_index=True)
    members, count = np.sort(twins[first, 1:]).ravel(), len(rows)
    weights = csr_array((np.full(2 * count, 0.5), members, 2 * np.arange(count + 1)), shape=(count, shape[0]))
    return rows, HullPoints(np.ones((count, shape[1])), weights, np.zeros(count))
