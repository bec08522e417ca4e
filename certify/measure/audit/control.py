"""The least turns beside a control: the same queries, with the documents shuffled among the judgements.

An angle alone flatters vectors that are spread out, so that noise needs a smaller one than a good model does. The
control has the model's own geometry, and none of its knowledge.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, vstack

from certify.measure.audit import intervals
from certify.measure.audit.record import Control
from certify.proof.arrays import Floats, Indices, row_of_entry
from certify.proof.audit.best_queries import unit_vectors
from certify.proof.audit.corpus import EncodedVectors
from certify.proof.audit.judgements import Judgements
from certify.proof.audit.results import Audit
from certify.proof.matrix import FREE, NEGATIVE, Matrix, pattern
from certify.questions.audit.cases import Cases
from certify.questions.audit.proposing import SHORTEST, Proposer
from certify.questions.budget import Budget
from certify.questions.problem import rng
from certify.solvers.arrays import Targets

SPREAD_SAMPLE = 4000  # documents, for their covariance


def beside_control(audit: Audit, proposer: Proposer, seed: int, budget: Budget) -> tuple[Indices, Floats, Floats]:
    """The rows that the time reached, with the model's turn and the control's: the solver's angles, up to 90."""
    assert audit.turns is not None
    task, witness, variant = audit.task, audit.turns.witness, audit.witness.variant
    own = task.queries(variant).vectors(np.searchsorted(audit.sample, witness.queries))
    cases = Cases(
        shuffled(task.judged.with_rows(witness.queries), rng(seed, "control")), Targets(own, np.zeros(len(own)))
    )
    done, points = proposer.completed([], cases, np.arange(len(own)), task.documents(variant), budget, checked=False)
    turns = np.einsum("ij,ij->i", own, unit_vectors(witness.vectors))[done]
    controls = np.where(points.distances < SHORTEST, 0.0, points.distances)
    return witness.queries[done], _degrees(turns), _degrees(controls)


def compared(audit: Audit, rows: Indices, turns: Floats, controls: Floats) -> Control:
    task, variant = audit.task, audit.witness.variant
    own = task.queries(variant).vectors(np.searchsorted(audit.sample, rows))
    ratio = intervals.ratio(turns, controls, design_effect(task.judged.with_rows(rows), own, task.documents(variant)))
    return Control(
        len(rows), float(np.median(turns)), float(np.median(controls)), ratio, bool(ratio and ratio.upper < 1)
    )


def shuffled(judged: Judgements, random: np.random.Generator) -> Judgements:
    """Each query's positives are drawn anew, from its positives and negatives."""
    listing, background, counts = judged.listing, judged.background, np.diff(judged.positives.indptr)
    if len(background) == 0:
        listed = listing.offsets
        signs = listed.data[np.lexsort((random.random(listed.nnz), row_of_entry(listed)))]
        mixed = csr_array((signs, listed.indices, listed.indptr), listed.shape)
        return replace(judged, listing=Matrix(pattern(mixed > 0), pattern(mixed < 0), FREE))
    free, named = listing.exceptions, judged.named | (judged.unnamed == NEGATIVE)
    if listing.unlisted == FREE:
        free = csr_array(vstack([pattern(judged.signs(row) == FREE) for row in np.arange(len(counts))[:, None]]))
    pool, drawn = np.flatnonzero(named), []
    for count, its_free in zip(counts, np.split(free.indices, free.indptr[1:-1]), strict=True):
        candidates = pool[random.choice(len(pool), count + len(its_free), replace=False)]
        drawn.append(candidates[~np.isin(candidates, its_free)][:count])
    positives = csr_array((np.ones(counts.sum()), np.concatenate(drawn), judged.positives.indptr), judged.shape)
    return replace(judged, listing=Matrix(pattern(positives), pattern(free)), named=named)


def design_effect(judged: Judgements, queries: Floats, documents: EncodedVectors) -> float:
    """How much more a mean over these queries varies with the documents' luck than if the queries were independent.

    Queries that share a positive are lucky together. The figure is exact for the sum of each query's mean positive
    score, sum_i w_i.V[i], whose variance under a shuffle of n documents of covariance C is proportional to
    sum_i w_i'C w_i - (sum_i w_i)'C (sum_i w_i) / n. It stands in for that of the turns.
    """
    positives, counts = judged.positives, np.diff(judged.positives.indptr)
    sample = documents.vectors(slice(None, None, 1 + documents.shape[0] // SPREAD_SAMPLE)) / documents.longest
    sample -= sample.mean(axis=0)
    covariance = sample.T @ sample

    def variances(vectors: Floats) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", vectors @ covariance, vectors))

    shared = positives[:, np.unique(positives.indices)].T @ (queries / counts[:, None])
    together = variances(shared).sum() - variances(queries.sum(axis=0, keepdims=True))[0] / documents.shape[0]
    apart = variances(queries) @ (1 / counts - 1 / documents.shape[0])
    return max(float(together / apart), 1.0) if apart > 0 else 1.0


def _degrees(cosines: Floats) -> Floats:
    """Rounded, since a cosine near 1 tells only half the digits of its angle."""
    return np.asarray(np.degrees(np.arccos(np.clip(cosines, 0, 1))).round(4))
