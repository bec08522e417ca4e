"""An embedding in a given dimension: train, then give every query its best vector by Lemma 1."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, vstack

from certify.proof.arrays import Floats, Signs
from certify.proof.embedding import Embedding
from certify.proof.hull import HullWeights
from certify.questions.clock import Stop
from certify.questions.conclusion import tightest
from certify.questions.job import Job, Role, Stage
from certify.questions.reduction import embedding_from, sparse_in_range
from certify.solvers import machine
from certify.solvers.arrays import HullPoints
from certify.solvers.margin.proposal import Factors

# Shares of the remaining time: training leaves some to Lemma 1, and Lemma 1 to the checker and the file.
TRAINING_SHARE = 0.8
HULL_SHARE = 0.7
# Operations in one batch of hull problems, between two looks at the clock: a fraction of a second.
BATCH_WORK = 2e9
# Vectors from the SDP are optimal already. Lemma 1 adds their brackets only if that takes a few seconds.
OPTIONAL_WORK = 5e10


def embed_in(job: Job, dim: int) -> None:
    if job.evidence.deciding(dim, "impossible"):
        return
    known, _ = job.evidence.embedding_in(dim)
    if known and isinstance(known.witness, Embedding):
        if job.merged.matrix.shape[0] * _hull_work(job, known.witness.dim) > OPTIONAL_WORK:
            return
        units = (side.unit() for side in known.witness.vectors())
        queries, documents = (np.hstack([unit.dense, unit.sparse.toarray()]) for unit in units)
        vectors: tuple[Floats, Floats] | None = (queries, documents)
    else:
        vectors = None
        with job.stage("training", TRAINING_SHARE) as stage:
            vectors = _train(job, stage, min(dim, *job.merged.matrix.shape))
    if vectors:
        with job.stage("best queries", HULL_SHARE) as stage:
            _best_queries(job, stage, *vectors)


def _train(job: Job, stage: Stage, dim: int) -> tuple[Floats, Floats] | None:
    """One run until it stalls. Under a time limit, more from other starts while that could gain."""
    if stop := job.clock.stop:
        stage.stop = stop
        return None
    from certify.gpu import devices, trainer

    positives, options = job.merged.matrix.positives, job.options
    if (needed := 4.0 * trainer.COPIES * sum(positives.shape) * dim) > machine.memory():
        stage.stop, stage.notes = Stop.TOO_LARGE, [f"training would need about {needed / 1e9:,.0f} GB of memory"]
        return None
    device, rng = devices.resolve(options.device), np.random.default_rng(options.seed)
    enough = tightest(job.evidence.bounds("margin")).upper * (1 - options.gap)
    best, runs = None, 0
    while not stop and (runs == 0 or options.time_limit):
        runs += 1
        for state in trainer.train(positives, dim, device, rng):
            best = state if best is None or state.margin > best.margin else best
            job.report(f"run {runs}, step {state.steps}, margin {best.margin:.6f}")
            if stop := Stop.CONVERGED if best.margin >= enough else job.clock.stop:
                break
    stage.method, stage.stop = f"L-BFGS on {device.type}, {runs} run{'s' * (runs > 1)}", stop or Stop.STALLED
    return best.arrays() if best else None


def _best_queries(job: Job, stage: Stage, queries: Floats, documents: Floats) -> None:
    """Queries that the time does not reach keep their vectors, and get no upper end."""
    solver = job.options.solver
    stage.method = "Wolfe's method" if solver == "auto" else f"cvxpy with {solver}"
    stage.stop, queries, weights, done = Stop.CONVERGED, queries.copy(), [], 0
    for rows, signs, found in _hull_batches(job, queries, documents):
        new, old = ((signs * (vectors @ documents.T)).min(axis=1) for vectors in (found.directions, queries[rows]))
        queries[rows] = np.where((new > old)[:, None], found.directions, queries[rows])
        weights.append(found.weights)
        done += len(signs)
        job.report(f"{done:,} of {len(queries):,}")
        if done < len(queries) and (stop := job.clock.stop):
            stage.stop = stop
            weights.append(csr_array((len(queries) - done, len(documents))))
            break

    embedding = embedding_from(job.merged, Factors(queries, documents))
    if job.offer(Role.EMBEDDING_IN_DIMENSION, embedding):
        job.offer(Role.HULL_WEIGHTS, HullWeights(embedding, sparse_in_range(vstack(weights, format="csr"))))


def _hull_batches(job: Job, queries: Floats, documents: Floats) -> Iterator[tuple[slice, Signs, HullPoints]]:
    solver = job.options.solver
    work = _hull_work(job, documents.shape[1]) * (1 if solver == "auto" else 100)
    height = max(machine.cores(), int(BATCH_WORK / work))
    for start in range(0, len(queries), height):
        rows = slice(start, start + height)
        signs = job.merged.matrix.signs(rows)
        if solver == "auto":
            from certify.solvers import hull

            yield rows, signs, hull.nearest_points(documents, signs, guesses=queries[rows])
        else:
            from certify.solvers import conic

            yield rows, signs, conic.nearest_points(documents, signs, solver, max(job.clock.remaining, 1.0))


def _hull_work(job: Job, dim: int) -> float:
    """Operations for one query: pricing the documents several times, and the factorisation."""
    return 10.0 * job.merged.matrix.shape[1] * (dim + 40) + 8.0 * dim**3
