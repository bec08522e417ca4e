"""The paper's constructions, fitted to a job's merged matrix. Each works on the rows or on the columns, as suits it.

They take free pairs for negatives, and Lemma 1 then uses the freedom.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from certify.proof.witnesses.rank.order import SignChanges
from certify.questions import best_queries
from certify.questions.job import Job, Role
from certify.questions.reduction import embedding_from, oriented
from certify.solvers import machine
from certify.solvers.arrays import Factors, signs_of
from certify.solvers.constructions import curves, sparse_rows
from certify.solvers.rank import ordering

# Pairs that the checker scores in a few seconds. Past it a curve is not tried unasked: its margin would be lost anyway.
MOST_PAIRS = 2e8
# A random construction gains next to nothing from more coordinates.
MOST_DIMENSIONS = 4096


class Unsuited(Exception):
    """Why a construction does not apply, as the end of a sentence that begins with its name."""


def try_the_curve(job: Job, dim: int) -> None:
    """Vectors for the best order, if it fits in `dim` and float64 can hold them."""
    if math.prod(job.merged.matrix.shape) <= MOST_PAIRS:
        try:
            job.offer_embedding(embedding_from(job.merged, _on_curve(curves.trigonometric, job, dim)))
        except Unsuited:
            return


def _on_curve(curve: Callable[..., Factors], job: Job, dim: int) -> Factors:
    held = job.findings.get(Role.UPPER_RANK)
    if held and isinstance(order := held.witness, SignChanges):
        transposed, (positives, _, lines) = order.transposed, oriented(job.merged, order.transposed)
        kept = np.isin(order.order, lines.kept)
        best = ordering.counted(positives.T.tocsr(), lines.labels[order.order[kept]], order.negations[kept])
    else:
        orders = ((side, ordering.at_once(oriented(job.merged, side)[0])) for side in (False, True))
        transposed, best = min(orders, key=lambda pair: pair[1].most)
    if best.most >= dim:
        raise Unsuited(f"needs dimension {best.most + 1} here: the best order found has {best.most} sign changes")
    if best.most > curves.HIGHEST_DEGREE:
        raise Unsuited(f"would be lost in float64: the best order found has {best.most} sign changes")
    factors = curve(oriented(job.merged, transposed)[0], best.columns, best.negations, best.most)
    return factors.transposed() if transposed else factors


def _simplex(job: Job, dim: int) -> Factors:
    options = []
    for transposed in (False, True):
        positives = oriented(job.merged, transposed)[0]
        size, k = positives.shape[1], sparse_rows.sparsity(positives)
        balanced = bool((2 * np.diff(positives.indptr) == size).all())
        options.append((sparse_rows.subsets_margin(size, k)[0] if size > 1 else 1.0, size - balanced, transposed))
    if not (fitting := [option for option in options if option[1] <= dim]):
        raise Unsuited(f"needs dimension {min(needed for _, needed, _ in options):,} here")
    _, needed, transposed = max(fitting)
    return _densely(job, transposed, needed, sparse_rows.biased_simplex)


def _khatri_rao(job: Job, dim: int) -> Factors:
    sparsities = [sparse_rows.sparsity(oriented(job.merged, side)[0]) for side in (False, True)]
    k, r = min(sparsities), sparse_rows.khatri_rao_order(min(dim, MOST_DIMENSIONS))
    if r <= k:
        raise Unsuited(f"needs dimension {(k + 1) * (k + 2) // 2:,} here, where a line has {k} positives")
    return _densely(job, sparsities[0] > k, 3 * r * r, partial(sparse_rows.khatri_rao, r=r, rng=job.rng(dim)))


def _gaussian(job: Job, dim: int) -> Factors:
    if dim < 2:
        raise Unsuited("needs dimension 2")
    positives = job.merged.matrix.positives
    documents = sparse_rows.gaussian(positives, min(dim, MOST_DIMENSIONS), job.rng(dim))
    return Factors(positives @ documents, documents)


def _projection(job: Job, dim: int) -> Factors:
    """The theorem projects the shorter side. If that is the queries, Lemma 1 gives the documents first."""
    if (best := job.embeddings.best()) is None or best.margin == 0:
        raise Unsuited("needs the best margin's vectors, and none were found in time")
    queries, documents = (side.unit() for side in best.witness.vectors())
    whole = Factors(queries.dense, documents.dense, queries.sparse, documents.sparse)
    found = sparse_rows.projected(whole, min(dim, MOST_DIMENSIONS), job.rng(dim))
    if len(found.rows) < len(found.columns):
        with job.stage("best documents", best_queries.SHARE / 2) as stage:
            sides = map(best_queries.unit, (found.columns, found.rows))
            return Factors(found.rows, best_queries.improved(job, stage, job.merged.matrix.transposed, *sides)[0])
    return found


def _densely(job: Job, transposed: bool, width: int, build: Callable[..., Factors]) -> Factors:
    matrix = job.merged.matrix.oriented(transposed)
    if (needed := 24.0 * (math.prod(matrix.shape) + sum(matrix.shape) * width)) > machine.memory():
        raise Unsuited(f"would need about {needed / 1e9:,.0f} GB of memory")
    factors = build(signs_of(matrix.positives))
    return factors.transposed() if transposed else factors


# Each gives vectors in at most the dimension asked for, whose queries Lemma 1 then replaces.
CONSTRUCTIONS: dict[str, Callable[[Job, int], Factors]] = {
    "vandermonde": partial(_on_curve, curves.vandermonde),
    "trigonometric": partial(_on_curve, curves.trigonometric),
    "simplex": _simplex,
    "khatri-rao": _khatri_rao,
    "gaussian": _gaussian,
    "projection": _projection,
}
