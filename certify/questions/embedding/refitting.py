"""Gives every query its best vector for fixed documents, the minimum-norm point, and the hull weights that prove it."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array, diags_array, vstack

from certify.options import Options
from certify.proof.arrays import Floats, Indices, Signs, Sparse, row_of_entry
from certify.proof.claims import Evidence
from certify.proof.matrix import FREE, Matrix
from certify.proof.thresholds import GLOBAL, PER_QUERY
from certify.proof.witness import Finding
from certify.proof.witnesses.margin.hull import HullWeights
from certify.questions.budget import Budget, Stop
from certify.questions.embedding.plan import Costs
from certify.questions.evidence import embedding_of
from certify.questions.problem import Problem
from certify.questions.reduction import embedding_from, sparse_in_range
from certify.questions.stage import Outcome, Remark, Steps, run_stage
from certify.solvers import first_run, machine
from certify.solvers.arrays import Factors, HullPoints, Targets, unit

# Refitting's share of the time that its check leaves.
SHARE = 0.9
# Trained queries gain little from it. All get it if that takes at most this much work, which is a few seconds.
# Otherwise the hardest get their hull weights, within a fraction of that.
MOST_WORK, HARDEST_WORK = 5e10, 2.5e9
# A matrix product does this many operations in the time of one of that work.
SLOWNESS = 6
# Operations in one batch of hull problems, between two looks at the clock: a fraction of a second.
BATCH_WORK = 2e9
# Where unlisted pairs are free, a batch of this many queries sees only the documents that they name.
LISTED_BATCH = 64
# Under one threshold: the rounds of refitting, the gain at which they end, and the least margin that is asked for.
ROUNDS, SETTLED, LEAST_WANTED = 6, 1e-7, 1e-13
# And the scale of the weights that only bound their own query, beside those of the two queries that bound them all.
UNHEARD = 1e-25


def work(shape: tuple[int, int], dim: int) -> float:
    """For each query: pricing the documents several times, and the factorisation."""
    return shape[0] * (10.0 * shape[1] * (dim + 40) + 8.0 * min(dim, shape[1]) ** 2 * dim)


def seconds(costs: Costs, dim: int) -> float:
    """To refit all queries of trained vectors and check them again. Infinite where that is not worth its work."""
    whole = work(costs.matrix.shape, dim) if costs.matrix.unlisted != FREE else 400.0 * costs.matrix.offsets.nnz * dim
    return SLOWNESS * whole / costs.rates.product + costs.check(dim) if whole <= MOST_WORK else math.inf


def is_ready(budget: Budget) -> bool:
    """Waits, within the budget, if Wolfe's method is being compiled."""
    while first_run.hull_is_pending(patience=0.1):
        if budget.named("best queries").tick("compiling, on the first run only"):
            return False
    return True


def bound_hardest(problem: Problem, known: Evidence, budget: Budget, source: Finding) -> Outcome:
    """Hull weights for the queries of least margin, which bound what these documents allow. No vector changes."""
    embedding, matrix = embedding_of(source), problem.merged.matrix

    def search(problem: Problem, known: Evidence, budget: Budget) -> Steps[Stop]:
        yield Remark(method=f"{_method(problem)}, for the {len(hardest):,} hardest")
        queries, documents = unit(embedding.queries[hardest]), unit(embedding.documents)
        _, weights, stop = best_queries(matrix.with_rows(hardest), queries, documents, problem.options, budget)
        own, documents = weights.tocoo(), documents[:0]
        yield HullWeights(embedding, sparse_in_range(csr_array((own.data, (hardest[own.row], own.col)), matrix.shape)))
        return stop

    assert source.per_query is not None
    count = int(HARDEST_WORK / work((1, matrix.shape[1]), embedding.dim))
    hardest = np.argsort(source.per_query[problem.merged.queries.kept], kind="stable")[:count]
    dense = embedding.sparse_queries is None
    return (
        run_stage("best queries", search, problem, known, budget) if count and dense and not budget.stop else Outcome()
    )


def refit(problem: Problem, known: Evidence, budget: Budget, vectors: Factors) -> Outcome:
    """The embedding of these documents with their best queries, and then its hull weights."""
    dim = vectors.columns.shape[1]
    own = budget.less(min(Costs.of(problem.merged.matrix, dim).check(dim), budget.remaining / 2)).share(SHARE)
    return run_stage("best queries", partial(_search, vectors), problem, known, own)


def _search(vectors: Factors, problem: Problem, known: Evidence, budget: Budget) -> Steps[Stop]:
    documents = unit(vectors.columns)
    yield Remark(method=_method(problem))
    queries, weights, stop = best_queries(problem.merged.matrix, unit(vectors.rows), documents, problem.options, budget)
    embedding = embedding_from(problem.merged, Factors(queries, documents))
    yield embedding
    yield HullWeights(embedding, sparse_in_range(weights))
    return stop


def _method(problem: Problem) -> str:
    return "Wolfe's method" if problem.options.solver == "auto" else f"cvxpy with {problem.options.solver}"


def best_queries(
    matrix: Matrix, queries: Floats, documents: Floats, options: Options, budget: Budget
) -> tuple[Floats, Sparse, Stop]:
    """For unit vectors, under the rule. Queries that the time does not reach keep theirs, and get no weights."""
    if options.rule == GLOBAL:
        _, own, _ = best_queries(matrix, queries, documents, replace(options, rule=PER_QUERY), budget.share(0.3))
        return _under_one_threshold(matrix, queries, documents, own, budget)
    per_query = options.rule == PER_QUERY

    def solve(own: Floats, signs: Signs, guesses: Floats, rows: slice) -> HullPoints:
        if options.solver == "auto":
            from certify.solvers import hull

            is_ready(budget)  # or else this process compiles it too
            found = hull.nearest_points(own, signs, guesses, per_query=per_query)
            posed = (signs.max(axis=1) > 0) & (signs.min(axis=1) < 0) | (not per_query)  # the balance needs both signs
            return replace(found, weights=csr_array(diags_array(posed.astype(float)) @ found.weights))
        from certify.solvers.margin import conic

        return conic.nearest_points(own, signs, options.solver, max(budget.remaining, 1.0), per_query=per_query)

    def margins(lowest: Floats, highest: Floats) -> Floats:
        return np.asarray(lowest - highest if per_query else np.minimum(lowest, -highest))

    return _improved(matrix, queries, documents, solve, margins, options.solver, budget)


def _under_one_threshold(
    matrix: Matrix, queries: Floats, documents: Floats, own: Sparse, budget: Budget
) -> tuple[Floats, Sparse, Stop]:
    """See `hull.one_threshold`. `own` has the weights for a threshold for each query, whose lines are level.

    Every round's lines are kept. Only our own solver takes a threshold.
    """
    from certify.solvers import hull
    from certify.solvers.hull import one_threshold

    def extremes(queries: Floats) -> Floats:
        parts = (_extremes(queries[rows], *_part(matrix, documents, rows, columns)) for rows, columns in batches)
        return np.concatenate(list(parts), axis=1)

    batches = list(_batches(matrix, 1, "auto"))
    lowest, highest = extremes(queries)
    kept, reached = queries, lowest.min() - highest.max()
    threshold = float(np.clip((lowest.min() + highest.max()) / 2, -1, 1))
    wanted = np.clip(np.minimum(lowest - threshold, threshold - highest), LEAST_WANTED, 0.99)

    def solve(own: Floats, signs: Signs, guesses: Floats, rows: slice) -> HullPoints:
        return hull.nearest_points(own, signs, guesses, targets=Targets(0 * guesses, wanted[rows], threshold))

    def margins(lowest: Floats, highest: Floats) -> Floats:
        return np.asarray(np.minimum(lowest - threshold, threshold - highest))

    def signed(weights: Sparse) -> Sparse:
        row = row_of_entry(weights)
        shares = matrix.signs_at(row, weights.indices) * weights.data / weights.sum(axis=1)[row]
        return csr_array((shares, weights.indices, weights.indptr), weights.shape)

    is_ready(budget)
    rounds, count = [signed(own)], len(queries)
    found = [one_threshold.lines(rounds[0], documents)]
    for _ in range(ROUNDS):
        queries, weights, stop = _improved(matrix, queries, documents, solve, margins, "auto", budget)
        lowest, highest = extremes(queries)
        if lowest.min() - highest.max() > reached:  # a shorter vector may be best, and then loses when it is scaled up
            kept, reached = queries, lowest.min() - highest.max()
        rounds.append(signed(weights))
        found.append(one_threshold.lines(rounds[-1], documents))
        heights, slopes = np.concatenate(found, axis=1)
        threshold, bound, pair, shares = one_threshold.highest_point(heights, slopes)
        if stop is not Stop.CONVERGED or bound - max(wanted.min(), reached / 2) < SETTLED:
            break
        wanted = np.clip((heights - threshold * slopes).reshape(-1, count).min(axis=0), LEAST_WANTED, 0.99)
    chosen = csr_array((shares, (pair % count, pair)), (count, len(heights)))
    return kept, csr_array(abs(chosen @ vstack(rounds, format="csr") + UNHEARD * rounds[0])), stop


def _improved(
    matrix: Matrix,
    queries: Floats,
    documents: Floats,
    solve: Callable[[Floats, Signs, Floats, slice], HullPoints],
    margins: Callable[[Floats, Floats], Floats],
    solver: str,
    budget: Budget,
) -> tuple[Floats, Sparse, Stop]:
    """Each query takes the solver's vector if that is better."""
    queries, weights, done = queries.copy(), [], 0
    for rows, columns in _batches(matrix, documents.shape[1], solver):
        own, signs = _part(matrix, documents, rows, columns)
        found = solve(own, signs, queries[rows], rows)
        new, old = (margins(*_extremes(vectors, own, signs)) for vectors in (found.directions, queries[rows]))
        queries[rows] = np.where((new > old)[:, None], found.directions, queries[rows])
        weights.append((found if columns is None else found.among(columns, len(documents))).weights)
        done += len(signs)
        if stop := budget.tick(f"{done:,} of {len(queries):,}"):
            break
    weights.append(csr_array((len(queries) - done, len(documents))))
    return queries, csr_array(vstack(weights, format="csr")), stop if stop and done < len(queries) else Stop.CONVERGED


def _part(matrix: Matrix, documents: Floats, rows: slice, columns: Indices | None) -> tuple[Floats, Signs]:
    return documents if columns is None else documents[columns], matrix.signs(rows, columns)


def _extremes(queries: Floats, documents: Floats, signs: Signs) -> tuple[Floats, Floats]:
    """The lowest positive and the highest negative, or beyond any score."""
    scores = queries @ documents.T
    return scores.min(axis=1, where=signs > 0, initial=3), scores.max(axis=1, where=signs < 0, initial=-3)


def _batches(matrix: Matrix, dim: int, solver: str) -> Iterator[tuple[slice, Indices | None]]:
    """Queries, and their documents unless they need all."""
    each = work((1, matrix.shape[1]), dim) * (1 if solver == "auto" else 100)
    height = LISTED_BATCH if matrix.unlisted == FREE else max(machine.cores(), int(BATCH_WORK / each))
    for start in range(0, matrix.shape[0], height):
        rows = slice(start, start + height)
        yield rows, np.union1d(matrix.offsets[rows].indices, [0]) if matrix.unlisted == FREE else None
