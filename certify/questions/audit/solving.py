"""Proposes the witness for one variant: twins first, then minimum-norm points while time lasts."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile

import numpy as np
from scipy.sparse import csr_array

from certify.proof.arrays import Floats, Indices, Signs, Sparse, row_of_entry
from certify.proof.audit import BestQueries
from certify.proof.audit.corpus import EncodedVectors, Variant, blocks
from certify.proof.audit.judgements import Judgements
from certify.proof.audit.subject import Task
from certify.proof.matrix import NEGATIVE, Matrix, pattern
from certify.proof.rounding import SMALLEST
from certify.questions.audit.distributed import Answers, Helpers, Solve, Stopped, joined
from certify.questions.budget import Budget
from certify.solvers import hull, machine
from certify.solvers.arrays import HullPoints
from certify.solvers.hull import working_sets

# Up to this many entries the documents stay in the cache, and pricing all of them beats keeping working sets.
CACHED = 400_000
# Pairs that are spelled out at once, where working sets need the free ones and the matrix lists the others.
SPELLED_OUT = 20_000_000
# Multiplications between two looks at the clock, on each core: a fraction of a second.
STEP = 5e8
# What the checker gets through in a second on one core, on a slow machine.
CHECKING_SPEED = 1e10
# Smaller weights are rounding noise, and would only lengthen the list of documents in the way.
NOISE = 1e-15


def propose(
    task: Task,
    variant: Variant,
    earlier: BestQueries | None,
    solver: str,
    budget: Budget,
    helpers: Helpers | None = None,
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

    per_answer = float(task.judged.counts.mean()) * documents.shape[1]

    def stopped() -> bool:
        """Time is kept back for checking the answers, but only once there is a new one."""
        checking = solved * per_answer / CHECKING_SPEED / machine.cores()
        return bool(budget.stop) or (solved > before and budget.remaining < checking)

    before = solved
    solve: Solve = partial(_solve, subject.threshold == "per-query", solver)
    if helpers:
        solve = partial(helpers.solve, solve, budget)
    for answers in solve(task.judged, open_rows, documents, stopped):
        found.append(answers)
        solved += len(answers[0])
        budget.tick(f"{solved:,} of {len(subject.sample):,} queries")

    rows, vectors, weights = joined(found)
    vectors[~(np.abs(vectors) >= SMALLEST)] = 0.0
    weights.data[~(weights.data >= NOISE)] = 0.0
    weights.eliminate_zeros()
    order = np.argsort(rows)
    return BestQueries(subject, variant.truncate, variant.quantize, rows[order], vectors[order], weights[order], twins)


def _solve(
    per_query: bool, solver: str, judged: Judgements, rows: Indices, documents: EncodedVectors, stopped: Stopped
) -> Iterator[Answers]:
    """No solver sees a document that is free for every query."""
    listing, background, size = judged.listing, judged.background, judged.shape[1]
    if len(background) == 0:
        for row in takewhile(lambda _: not stopped(), rows):
            entries = slice(*listing.offsets.indptr[row : row + 2])
            members, signs = listing.offsets.indices[entries], listing.offsets.data[None, entries]
            points = _nearest_points(documents.vectors(members) / documents.longest, signs, per_query, solver)
            yield np.array([row]), points.among(members, size)
    elif listing.unlisted == NEGATIVE and len(background) < size:
        named = Matrix(listing.positives[:, background], listing.exceptions[:, background])
        within = Judgements(named, np.ones(len(background), dtype=bool), NEGATIVE)
        for part, points in _solve_against_all(within, rows, documents.only(background), per_query, solver, stopped):
            yield part, points.among(background, size)
    else:
        yield from _solve_against_all(judged, rows, documents, per_query, solver, stopped)


def _solve_against_all(
    judged: Judgements, rows: Indices, documents: EncodedVectors, per_query: bool, solver: str, stopped: Stopped
) -> Iterator[Answers]:
    size, dim = documents.shape
    if solver == "auto" and size * dim > CACHED:
        for part, others in _not_negative(judged, rows):
            for place, points in working_sets.nearest_points(
                documents, judged.positives[part], others, per_query, stopped
            ):
                yield part[[place]], points
            if stopped():
                break
        return

    vectors = documents.vectors() / documents.longest
    step = machine.cores() * max(1, int(STEP / (size * (dim + 20) * min(size, dim)))) if solver == "auto" else 8
    for start in range(0, len(rows), step):
        if stopped():
            return
        part = rows[start : start + step]
        yield part, _nearest_points(vectors, judged.signs(part), per_query, solver)


def _not_negative(judged: Judgements, rows: Indices) -> Iterator[tuple[Indices, Sparse]]:
    """Runs of rows, each with its positives and free pairs."""
    if judged.listing.unlisted == NEGATIVE:
        yield rows, judged.listing.offsets[rows]
        return
    step = max(1, SPELLED_OUT // judged.shape[1])
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        yield part, pattern(judged.signs(part) != NEGATIVE)


def _nearest_points(vectors: Floats, signs: Signs, per_query: bool, solver: str) -> HullPoints:
    if solver == "auto":
        guesses, threads = np.asarray(pattern(signs > 0) @ vectors), min(len(signs), machine.cores())
        return hull.nearest_points(vectors, signs, guesses, threads, per_query=per_query)
    from certify.solvers.margin import conic

    conic.ensure_available(solver)
    return conic.nearest_points(vectors, signs, solver, per_query=per_query)


def find_twins(judged: Judgements, sample: Indices, documents: EncodedVectors) -> Indices:
    """A query, a positive and a negative with equal vectors, for each positive that has such a negative."""
    probe, size = np.random.default_rng(0).normal(size=documents.shape[1]), documents.shape[0]
    # Not a BLAS product, which can round equal rows differently.
    keys = np.concatenate([np.einsum("ij,j->i", documents.rows(rows), probe) for rows in blocks(documents.shape)])
    keys = np.unique(keys * documents.scales, return_inverse=True)[1]
    positives, listed, background = judged.positives[sample], judged.listed_negatives, judged.background
    query, positive = sample[row_of_entry(positives)], positives.indices.astype(np.int64)

    # Each positive walks through the candidates with its key, up to the first that is a negative.
    # The background serves all queries, and a listed negative only its own.
    found, alone = [np.empty((0, 3), np.int64)], np.ones(len(query), dtype=bool)
    for candidates, theirs, wanted in (
        (background, keys[background], keys[positive]),
        (listed.indices, row_of_entry(listed) * size + keys[listed.indices], query * size + keys[positive]),
    ):
        order = np.argsort(theirs, kind="stable")
        at, end = (np.searchsorted(theirs[order], wanted, side) for side in ("left", "right"))
        while len(walking := np.flatnonzero(alone & (at < end))):
            other = candidates[order[at[walking]]]
            met = judged.signs_at(query[walking], other) == NEGATIVE
            met[met] = documents.equal(positive[walking[met]], other[met])
            found.append(np.column_stack([query[walking], positive[walking], other])[met])
            at[walking] += 1
            alone[walking[met]] = False
    return np.unique(np.vstack(found), axis=0)


def _between_twins(twins: Indices, shape: tuple[int, int]) -> Answers:
    """Half the weight on each of a query's first twins puts the origin in its hull."""
    rows, first = np.unique(twins[:, 0], return_index=True)
    members, count = np.sort(twins[first, 1:]).ravel(), len(rows)
    weights = csr_array((np.full(2 * count, 0.5), members, 2 * np.arange(count + 1)), shape=(count, shape[0]))
    return rows, HullPoints(np.ones((count, shape[1])), weights, np.zeros(count))
