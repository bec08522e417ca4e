"""The documents in a query's way, from the weights of its proof.

That is the proof of its least turn, which is solved here if the audit has not. A query without a vector of the model's,
or that no vector is known to serve, has the proof of its best margin.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array

from certify.formats.reading import Graded
from certify.measure.audit.copies import NEAR
from certify.proof.arrays import Floats, Indices, Sparse
from certify.proof.audit.results import REACHABLE, Audit
from certify.proof.matrix import FREE, NEGATIVE, pattern
from certify.questions.audit.cases import Cases
from certify.questions.audit.proposing import SHORTEST, Proposer
from certify.questions.audit.solving import Solver
from certify.questions.budget import Budget
from certify.solvers.arrays import Targets, unit_rows

COPY = 1 - NEAR**2 / 2  # the cosine of near-duplicates
# Shares are rounded to so many places, below which two solutions of one problem may differ.
PLACES = 7

InTheWay: TypeAlias = tuple[Indices, Indices, Floats]  # positives, and negatives with their shares, heaviest first
Proof: TypeAlias = tuple[Floats, Sparse]  # a query's vector, and a row of weights for each of its parts


@dataclass(frozen=True)
class Blocker:
    """A negative that a query must get past, or an unjudged document that may be relevant to it."""

    query: str
    document: str
    weight: float  # its share of the proof, where a query's add up to 1; for a missing judgement, a score from 0 to 1
    positive: str  # the positive that is nearest to it, among those that it blocks
    nearest_positive: str  # among all
    cosine: float  # to that one
    judged: bool  # the input lists the pair as not relevant


def in_the_way_of(audit: Audit, rows: Indices, budget: Budget | None = None) -> dict[int, InTheWay]:
    """Each pass over the corpus serves all the rows whose turns are missing, so ask for them together.

    A row that the budget does not reach has no documents.
    """
    task, variant, best = audit.task, audit.witness.variant, audit.witness
    turning = rows[:0]
    if audit.model:
        has_vector = task.queries(variant).lengths[np.searchsorted(audit.sample, rows)] > 0
        turning = rows[has_vector & (audit.verdicts[rows] == REACHABLE)]
    proofs = _proofs(audit, np.setdiff1d(rows, turning), best.queries, best.vectors, best.weights)
    if audit.turns:
        turns = audit.turns.witness
        proofs |= _proofs(audit, turning, turns.queries, turns.vectors, turns.weights)
        turning = np.setdiff1d(turning, turns.queries)
    if len(turning):
        proofs |= _least_turns(audit, np.sort(turning), budget or Budget.of(np.inf))
    nothing = (rows[:0], rows[:0], np.empty(0))
    return {row: _sides(audit, row, *proofs[row]) if row in proofs else nothing for row in rows.tolist()}


def _proofs(audit: Audit, wanted: Indices, solved: Indices, vectors: Floats, weights: Sparse) -> dict[int, Proof]:
    starts = np.r_[0, np.cumsum(audit.task.judged.parts[solved])]
    places = np.flatnonzero(np.isin(solved, wanted))
    return {int(solved[place]): (vectors[place], weights[starts[place] : starts[place + 1]]) for place in places}


def _least_turns(audit: Audit, rows: Indices, budget: Budget) -> dict[int, Proof]:
    task, variant, proposer = audit.task, audit.witness.variant, Proposer(Solver(audit.threshold == "per-query"))
    queries = task.queries(variant).vectors(np.searchsorted(audit.sample, rows))
    cases, every = Cases(task.judged.with_rows(rows), Targets(queries, np.zeros(len(rows)))), np.arange(len(rows))
    done, points = proposer.completed([], cases, every, task.documents(variant), budget)
    vectors = np.where(points.distances[:, None] < SHORTEST, audit.best_queries[rows[done]], points.directions)
    return _proofs(audit, rows, rows[done], vectors, points.weights)


def _sides(audit: Audit, row: int, vector: Floats, weights: Sparse) -> InTheWay:
    """Under the goal `first`, only the part counts whose positive the vector puts first."""
    own = audit.task.judged.positives_of(row)
    if audit.goal == "first":
        weights = weights[[np.argmax(audit.task.documents(audit.witness.variant).vectors(own) @ vector)]]
    members, places = np.unique(weights.indices, return_inverse=True)
    totals, relevant = np.bincount(places, weights.data), np.isin(members, own)
    shares = (totals / (totals[~relevant].sum() or 1.0)).round(PLACES)
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    negatives = order[~relevant[order]]
    return members[order[relevant[order]]], members[negatives], shares[negatives]


def blockers_of(audit: Audit, listed: Graded | None) -> Iterator[Blocker]:
    """Of each query that the model does not serve, or without a model of each query."""
    task, name, rows = audit.task, audit.task.judged.document_id, audit.witness.queries
    failing, pairs = rows[~audit.model.queries.served[rows]] if audit.model else rows, judged_pairs(audit, listed)
    for row, (blocked, negatives, weights) in in_the_way_of(audit, failing).items():
        own, cosines = task.judged.positives_of(row), cosines_to_positives(audit, row, negatives)
        nearest, theirs = cosines.argmax(axis=1), (cosines + 4 * np.isin(own, blocked)).argmax(axis=1)
        judged = np.isin(negatives, pairs[[row]].indices)
        for place, document in enumerate(negatives.tolist()):
            yield Blocker(
                task.matrix.query_id(row),
                name(document),
                float(weights[place]),
                name(int(own[theirs[place]])),
                name(int(own[nearest[place]])),
                float(cosines[place, nearest[place]]),
                bool(judged[place]),
            )


def cosines_to_positives(audit: Audit, row: int, documents: Indices) -> Floats:
    """A row for each of these documents, and a column for each of the query's positives."""
    vectors = audit.task.documents(audit.witness.variant).vectors
    return np.asarray(unit_rows(vectors(documents)) @ unit_rows(vectors(audit.task.judged.positives_of(row))).T)


def judged_pairs(audit: Audit, listed: Graded | None) -> Sparse:
    """The pairs that nobody needs to judge, with a column for each vector: those in the input, and identical ids."""
    matrix, judged = audit.task.matrix, audit.task.judged
    unjudged, places = FREE if audit.unnamed == "free" else NEGATIVE, audit.task.subject.places(matrix)
    known = (matrix.offsets if matrix.unlisted == unjudged else pattern(matrix.signs() != unjudged)).tocoo()
    rows, columns = known.row, places[known.col]
    if listed is not None:
        rows, columns = np.r_[rows, listed.rows], np.r_[columns, places[listed.columns]]
    if audit.ignore_identical_ids:
        ours, theirs = (np.array(own, dtype=object) for own in (matrix.query_ids, judged.listing.document_ids))
        _, queries, documents = np.intersect1d(ours, theirs, return_indices=True)
        rows, columns = np.r_[rows, queries], np.r_[columns, documents]
    kept = columns >= 0
    return pattern(csr_array((np.ones(kept.sum()), (rows[kept], columns[kept])), judged.shape))
