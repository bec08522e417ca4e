"""Lemma 1: gives every query its best vector for fixed documents, and the hull weights that prove it."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array, vstack

from certify.proof.arrays import Floats, Indices, Signs, Sparse
from certify.proof.matrix import FREE, Matrix
from certify.proof.merging import Merged
from certify.proof.witnesses.margin.hull import HullWeights
from certify.questions.clock import Stop
from certify.questions.embeddings import Embedded
from certify.questions.job import Job, Stage
from certify.questions.reduction import embedding_from, sparse_in_range
from certify.solvers import machine
from certify.solvers.arrays import Factors, HullPoints

# Lemma 1's share of the remaining time leaves some to the checker and the file.
SHARE = 0.7
# Operations in one batch of hull problems, between two looks at the clock: a fraction of a second.
BATCH_WORK = 2e9
# Where unlisted pairs are free, a batch of this many queries sees only the documents that they name.
LISTED_BATCH = 64


def work(shape: tuple[int, int], dim: int) -> float:
    """For each query: pricing the documents several times, and the factorisation."""
    return shape[0] * (10.0 * shape[1] * (dim + 40) + 8.0 * min(dim, shape[1]) ** 2 * dim)


def polished(job: Job, merged: Merged, queries: Floats, documents: Floats) -> Embedded | None:
    """The checked embedding of these documents with their best queries."""
    with job.stage("best queries", SHARE) as stage:
        documents = unit(documents)
        queries, weights = improved(job, stage, merged.matrix, unit(queries), documents)
        embedding = embedding_from(merged, Factors(queries, documents))
        if finding := job.check(embedding):
            return Embedded(embedding, finding, job.check(HullWeights(embedding, sparse_in_range(weights))))
    return None


def improved(job: Job, stage: Stage, matrix: Matrix, queries: Floats, documents: Floats) -> tuple[Floats, Sparse]:
    """For unit vectors. Queries that the time does not reach keep theirs, and get no weights."""
    solver = job.options.solver
    stage.method = "Wolfe's method" if solver == "auto" else f"cvxpy with {solver}"
    stage.stop, queries, weights, done = Stop.CONVERGED, queries.copy(), [], 0
    for rows, columns in _batches(job, matrix, documents.shape[1]):
        signs, own = matrix.signs(rows, columns), documents if columns is None else documents[columns]
        found = _solve(job, own, signs, queries[rows])
        scores = (signs * (vectors @ own.T) for vectors in (found.directions, queries[rows]))
        new, old = (signed.min(axis=1, where=signs != 0, initial=1) for signed in scores)
        queries[rows] = np.where((new > old)[:, None], found.directions, queries[rows])
        members = found.weights.indices if columns is None else columns[found.weights.indices]
        weights.append(csr_array((found.weights.data, members, found.weights.indptr), (len(signs), len(documents))))
        done += len(signs)
        job.report(f"{done:,} of {len(queries):,}")
        if done < len(queries) and (stop := job.clock.stop):
            stage.stop = stop
            weights.append(csr_array((len(queries) - done, len(documents))))
            break
    return queries, csr_array(vstack(weights, format="csr"))


def unit(vectors: Floats) -> Floats:
    """A zero vector becomes the first axis."""
    vectors = np.where(vectors.any(axis=1, keepdims=True), vectors, np.eye(1, vectors.shape[1]))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _batches(job: Job, matrix: Matrix, dim: int) -> Iterator[tuple[slice, Indices | None]]:
    """Queries, and their documents unless they need all."""
    each = work((1, matrix.shape[1]), dim) * (1 if job.options.solver == "auto" else 100)
    height = LISTED_BATCH if matrix.unlisted == FREE else max(machine.cores(), int(BATCH_WORK / each))
    for start in range(0, matrix.shape[0], height):
        rows = slice(start, start + height)
        yield rows, np.union1d(matrix.offsets[rows].indices, [0]) if matrix.unlisted == FREE else None


def _solve(job: Job, documents: Floats, signs: Signs, guesses: Floats) -> HullPoints:
    if job.options.solver == "auto":
        from certify.solvers import hull

        return hull.nearest_points(documents, signs, guesses=guesses)
    from certify.solvers.margin import conic

    return conic.nearest_points(documents, signs, job.options.solver, max(job.clock.remaining, 1.0))
