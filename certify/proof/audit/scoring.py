"""The one pass over a corpus: each query's positives, and its highest-scoring negatives.

A score is the product of a query, scaled to unit length, with a document as it is searched. In
dimension d the query's entries have a relative error of gamma(d/2 + 3), the document's scale as
much, the scaling adds one rounding and the dot product gamma(d). So a computed score is within

    error = gamma(2d + 16) x the longest document

of the true one. That leaves nine roundings to spare, for products that underflow and for the few
sums and differences of scores that follow.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from certify.proof.arrays import TILE, Floats, Indices, row_of_entry
from certify.proof.audit.corpus import Searched
from certify.proof.matrix import Matrix
from certify.proof.rounding import gamma

# Queries in one product. With TILE scores, that leaves 1024 documents.
QUERIES_AT_ONCE = 1024


@dataclass(frozen=True, eq=False)
class Leaders:
    """The first places of each query's ranking. Past the last document, scores are -inf and documents -1."""

    scores: Floats
    documents: Indices
    relevant: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Scores:
    """For queries that each have a positive and a negative. Free pairs take no part."""

    judged: Matrix
    positives: Floats  # in the order of judged.positives
    negatives: Floats  # the highest few for each query, in no order
    negative_documents: Indices
    error: float

    def extremes(self, caution: float) -> tuple[Floats, Floats]:
        """No positive of a query scores below the first, and no negative above the second, if caution >= 1."""
        lowest = np.minimum.reduceat(self.positives, self.judged.positives.indptr[:-1])
        return lowest - caution * self.error, self.negatives.max(axis=1) + caution * self.error

    def leaders(self, handicap: float = 0.0) -> Leaders:
        """As many places as there are negatives here. Positives lose `handicap`, and lose ties."""
        (count, depth), positives = self.negatives.shape, self.judged.positives
        query = np.r_[np.repeat(np.arange(count), depth), row_of_entry(positives)]
        scores = np.r_[self.negatives.ravel(), self.positives - handicap]
        documents = np.r_[self.negative_documents.ravel(), positives.indices]
        first = positives.indptr[:-1] + depth * np.arange(count)
        places = np.lexsort((-scores, query))[first[:, None] + np.arange(depth)]
        return Leaders(scores[places], documents[places], places >= count * depth)


def margins(lowest: Floats, highest: Floats, threshold: str) -> Floats:
    """Under a rule, from the lowest positive and the highest negative. Negative where the rule is broken."""
    return np.asarray(np.minimum(lowest, -highest) if threshold == "zero" else (lowest - highest) / 2)


def score(judged: Matrix, queries: Floats, documents: Searched, depth: int = 1) -> Scores:
    """`queries` are unit vectors as computed, one for each row of `judged`, whose unlisted pairs are negative."""
    (count, size), offsets = judged.shape, judged.offsets
    listed = np.empty(offsets.nnz)
    top, top_documents = np.full((count, depth), -np.inf), np.full((count, depth), -1)
    owner, width = row_of_entry(offsets), TILE // max(min(count, QUERIES_AT_ONCE), min(queries.shape[1], TILE))

    for first in range(0, count, QUERIES_AT_ONCE):
        rows = slice(first, min(first + QUERIES_AT_ONCE, count))
        entries = np.arange(offsets.indptr[rows.start], offsets.indptr[rows.stop])
        entries = entries[np.argsort(offsets.indices[entries])]
        columns = offsets.indices[entries]
        for start in range(0, size, width):
            tile = slice(start, start + width)
            scores = queries[rows] @ documents.vectors(tile).T
            here = entries[slice(*np.searchsorted(columns, [tile.start, tile.stop]))]
            pairs = (owner[here] - first, offsets.indices[here] - start)
            listed[here], scores[pairs] = scores[pairs], -np.inf
            _keep_highest(top[rows], top_documents[rows], scores, start)

    top_documents[top == -np.inf] = -1
    error = float(gamma(2 * documents.shape[1] + 16)) * documents.longest
    return Scores(judged, listed[offsets.data + judged.unlisted > 0], top, top_documents, error)


def _keep_highest(top: Floats, documents: Indices, scores: Floats, start: int) -> None:
    """Merges a tile into the highest scores so far. After a few tiles, most rows have nothing to add."""
    depth = top.shape[1]
    rows = np.flatnonzero(scores.max(axis=1) > top.min(axis=1))
    both = np.hstack([top[rows], scores[rows]])
    kept = np.argpartition(both, -depth, axis=1)[:, -depth:] if depth > 1 else both.argmax(axis=1)[:, None]
    earlier = np.take_along_axis(documents[rows], np.minimum(kept, depth - 1), axis=1)
    top[rows] = np.take_along_axis(both, kept, axis=1)
    documents[rows] = np.where(kept < depth, earlier, start + kept - depth)
