"""Whether the queries know their own positives: their least turns, beside those of the same queries permuted.

An angle alone flatters vectors that are spread out, so that noise needs a smaller one than a good model does. And any
query at all needs a smaller one where positives cluster. The control keeps the documents, the judgements and the set
of query vectors, and only gives each query's judgements to another's vector.
"""

from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from certify.formats.rules import freed
from certify.measure.audit import intervals
from certify.measure.audit.record import PERMUTED, Control
from certify.proof.arrays import Floats, Indices
from certify.proof.audit.best_queries import unit_vectors
from certify.proof.audit.corpus import EncodedVectors
from certify.proof.audit.judgements import Judgements
from certify.proof.audit.results import Audit
from certify.proof.matrix import FREE, pattern
from certify.questions.audit.cases import Cases
from certify.questions.audit.proposing import SHORTEST, Proposer
from certify.questions.budget import Budget
from certify.questions.problem import rng
from certify.solvers.arrays import Targets

# The control takes as many queries as one scan scores in so many multiplications. So few give a ratio to about 7%.
SCAN_WORK, FEWEST_QUERIES = 1e9, 100
SPREAD_SAMPLE = 4000  # documents, for their covariance


def beside_control(audit: Audit, proposer: Proposer, seed: int, budget: Budget) -> tuple[Indices, Floats, Floats]:
    """Returns a sample of rows, with the model's turn and the control's: the solver's angles, up to 90 degrees.

    The sample is in random order, and each row gets the vector of the one before it, so that none keeps its own.
    """
    assert audit.turns is not None
    task, witness, variant = audit.task, audit.turns.witness, audit.witness.variant
    count = max(int(SCAN_WORK / (audit.documents * audit.dim)), FEWEST_QUERIES)
    places = rng(seed, "control").permutation(len(witness.queries))[:count]
    rows = witness.queries[places]
    own = task.queries(variant).vectors(np.searchsorted(audit.sample, rows))
    cases = Cases(
        _with_lenders_free_pairs(task.judged.with_rows(rows)), Targets(np.roll(own, 1, axis=0), np.zeros(len(own)))
    )
    wanted = np.flatnonzero(cases.judged.rankable)
    done, points = proposer.completed([], cases, wanted, task.documents(variant), budget, checked=False)
    turns = np.einsum("ij,ij->i", own, unit_vectors(witness.vectors[places]))[done]
    controls = np.where(points.distances < SHORTEST, 0.0, points.distances)
    return rows[done], _degrees(turns), _degrees(controls)


def _with_lenders_free_pairs(judged: Judgements) -> Judgements:
    """Frees in each row the negatives that are free in the row before it, whose vector it gets.

    What is left out for a query, such as its own document or a user's history, is often what its vector is nearest to.
    Only the control would have to get past that. Where only the judged pairs count, it is left out already.
    """
    listing = judged.listing
    if listing.unlisted == FREE:
        return judged
    lent = listing.exceptions[np.roll(np.arange(judged.shape[0]), 1)]
    return replace(judged, listing=freed(listing, pattern(lent > listing.positives)))


def compared(audit: Audit, rows: Indices, turns: Floats, controls: Floats) -> Control:
    """Queries that are lucky together count as fewer, both in the variance and in Student's degrees of freedom.

    What all query vectors share is the same in the control, so only their deviations from the mean can be lucky.
    """
    task, variant = audit.task, audit.witness.variant
    own = task.queries(variant).vectors(np.searchsorted(audit.sample, rows))
    effect = design_effect(task.judged.with_rows(rows), own - own.mean(axis=0), task.documents(variant))
    fewer, usual = stdtrit(np.maximum([len(rows) / effect - 1, len(rows) - 1], 1), 1 - intervals.RISK / 2)
    ratio = intervals.ratio(turns, controls, effect * float(fewer / usual) ** 2)
    medians = float(np.median(turns)), float(np.median(controls))
    return Control(len(rows), *medians, ratio, bool(ratio and ratio.upper < 1), PERMUTED)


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
