"""The unjudged documents that are likeliest to be relevant.

Rocchio feedback, from a query and the mean of its positives, gives the candidates. A logistic regression orders them.
It learns from the judgements at hand, by hiding some of the positives, since what gives a positive away differs
between collections: in one, queries that share a positive share others too, and in the next they never do.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit

from certify.formats.reading import Graded
from certify.measure.audit.blockers import COPY, Blocker, cosines_to_positives, judged_pairs
from certify.proof.arrays import Floats, Indices, Sparse, row_of_entry
from certify.proof.audit.judgements import Judgements
from certify.proof.audit.results import Audit
from certify.proof.matrix import NEGATIVE, Matrix, pattern
from certify.questions.audit.ranking import Searchable
from certify.questions.problem import rng
from certify.solvers.arrays import unit_rows
from certify.solvers.machine import one_blas_thread
from certify.solvers.scan import Scanner

MISSING_FOR_A_QUERY = 3
# Candidates for each query. Few of those that the regression would choose lie deeper.
POOL = 100
# A candidate is a hub if so many of the others are close to it.
NEIGHBOURS = 10
# The regression learns from so many draws, each of up to so many queries, which have this share of positives hidden.
DRAWS, TAUGHT, HIDDEN = 3, 300, 0.3
# The weights of the standardised clues and the intercept, where there is nothing to learn from: Rocchio's, less hubs.
PRIOR = np.array([0.5, 0.5, 0.0, -0.25, 0.0, 0.0, 0.0, -5.0])


@dataclass(frozen=True, eq=False)
class Suspects:
    """The candidates of one query, the likeliest first."""

    row: int
    documents: Indices
    chances: Floats  # from 0 to 1. They order candidates across queries, and are not calibrated.


@dataclass(frozen=True, eq=False)
class _Feedback:
    """The judgements that are known, with a column for each vector."""

    audit: Audit
    scanner: Scanner
    positives: Sparse
    judged: Sparse  # pairs that are no candidates

    @cached_property
    def holders(self) -> Sparse:
        """The queries that each document is a positive of."""
        return csr_array(self.positives.T)

    def candidates(self, rows: Indices) -> list[tuple[Indices, Floats]]:
        """For each row, documents and their clues. Without a model, the positives speak alone."""
        task, variant = self.audit.task, self.audit.witness.variant
        documents, own = task.documents(variant), self.positives[rows]
        positives = np.split(own.indices, own.indptr[1:-1])
        centres = unit_rows(np.array([unit_rows(documents.vectors(its)).mean(axis=0) for its in positives]))
        queries = (
            task.queries(variant).vectors(np.searchsorted(self.audit.sample, rows)) if self.audit.model else centres
        )
        listing = Matrix(csr_array(own.shape, dtype=np.int8), self.judged[rows])
        unjudged = Judgements(listing, np.ones(own.shape[1], dtype=bool), NEGATIVE)
        pools = Searchable.encoded(documents).leaders(unjudged, queries + centres, POOL, self.scanner)
        with one_blas_thread():
            return list(zip(pools, map(self._clues, queries, positives, pools), strict=True))

    def _clues(self, query: Floats, positives: Indices, pool: Indices) -> Floats:
        """A row for each candidate, in the order of `PRIOR`."""
        if len(pool) == 0:
            return np.empty((0, len(PRIOR) - 1))
        documents = self.audit.task.documents(self.audit.witness.variant)
        vectors, known = unit_rows(documents.vectors(pool)), unit_rows(documents.vectors(positives))
        cosines = np.c_[vectors @ query, vectors @ unit_rows(known.mean(axis=0)), (vectors @ known.T).max(axis=1)]
        hubness = np.sort(vectors @ vectors.T)[:, -1 - NEIGHBOURS :].mean(axis=1)

        # How alike, by their positives, this query is to the likest one that has the candidate as a positive.
        counts, holders = np.diff(self.positives.indptr), self.holders[pool]
        shared = np.bincount(self.holders[positives].indices, minlength=len(counts))[holders.indices]
        likeness = np.zeros(len(pool))
        np.maximum.at(likeness, row_of_entry(holders), shared / np.sqrt(len(positives) * counts[holders.indices]))
        taken, size = np.diff(holders.indptr) > 0, np.full(len(pool), np.log(len(positives)))
        return np.asarray(np.c_[cosines - cosines.mean(axis=0), hubness, likeness, taken, size])

    def lesson(self, random: np.random.Generator) -> tuple[Floats, NDArray[np.bool_]]:
        """Hides some positives, and returns the clues of the candidates, and which of them are the hidden ones."""
        positives, owners = self.positives, row_of_entry(self.positives)
        chosen = random.random(positives.nnz) < HIDDEN
        chosen &= np.isin(owners, owners[~chosen])  # each query keeps one
        hidden = pattern(csr_array((chosen, positives.indices, positives.indptr), positives.shape))
        rows = random.permutation(self.audit.sample[np.diff(positives.indptr)[self.audit.sample] > 1])[:TAUGHT]
        fewer = replace(self, positives=pattern(positives > hidden), judged=pattern(self.judged > hidden))
        pools, clues = zip(*fewer.candidates(rows), strict=True)
        hits = [np.isin(pool, hidden[[row]].indices) for row, pool in zip(rows, pools, strict=True)]
        return np.vstack(clues), np.concatenate(hits)


def suspects_of(audit: Audit, listed: Graded | None, scanner: Scanner) -> list[Suspects]:
    """For each query of the sample. Nothing depends on the audit's turns, its goal or its proofs."""
    if len(audit.sample) == 0:
        return []
    feedback = _Feedback(audit, scanner, audit.task.judged.positives, judged_pairs(audit, listed))
    pools, clues = zip(*feedback.candidates(audit.sample), strict=True)
    if not any(map(len, pools)):  # every pair is judged
        return [Suspects(row, pool, np.empty(0)) for row, pool in zip(audit.sample.tolist(), pools, strict=True)]
    every = np.vstack(clues)
    mean, spread = every.mean(axis=0), np.where(every.std(axis=0) > 1e-6, every.std(axis=0), np.inf)

    def standardised(clues: Floats) -> Floats:
        return np.asarray(np.c_[(clues - mean) / spread, np.ones(len(clues))])

    weights, random = PRIOR, rng(0, "missing judgements")
    if np.diff(feedback.positives.indptr)[audit.sample].max() > 1:
        examples, hits = zip(*(feedback.lesson(random) for _ in range(DRAWS)), strict=True)
        weights = _regression(standardised(np.vstack(examples)), np.concatenate(hits))
    found = []
    for row, pool, own in zip(audit.sample.tolist(), pools, clues, strict=True):
        copies = cosines_to_positives(audit, row, pool).max(axis=1) >= COPY
        chances = np.where(copies, 1.0, expit(standardised(own) @ weights))
        order = np.argsort(-chances, kind="stable")
        found.append(Suspects(row, pool[order], chances[order]))
    return found


def likely_missing(audit: Audit, suspects: list[Suspects]) -> list[Blocker]:
    """A few for each query, the likeliest of all first."""
    found, judged = [], audit.task.judged
    for own in suspects:
        query, documents = audit.task.matrix.query_id(own.row), own.documents[:MISSING_FOR_A_QUERY]
        for place, cosines in enumerate(cosines_to_positives(audit, own.row, documents)):
            name, chance = judged.document_id(int(documents[place])), float(own.chances[place])
            nearest = judged.document_id(int(judged.positives_of(own.row)[cosines.argmax()]))
            found.append(Blocker(query, name, chance, nearest, nearest, float(cosines.max()), False))
    return sorted(found, key=lambda own: -own.weight)


def _regression(clues: Floats, hits: NDArray[np.bool_]) -> Floats:
    """The likeliest weights of a logistic model, if each is normal about `PRIOR` with a variance of 1."""
    from scipy.optimize import minimize  # slow to load, and most audits write no such list

    def loss(weights: Floats) -> tuple[float, Floats]:
        odds, away = clues @ weights, weights - PRIOR
        return np.logaddexp(0, odds).sum() - odds[hits].sum() + away @ away / 2, (expit(odds) - hits) @ clues + away

    return np.asarray(minimize(loss, PRIOR, jac=True, method="L-BFGS-B").x)
