"""What stands behind a system: anything that gives each query a ranking of numbered documents."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array

from certify.measure.audit.indexes import Index
from certify.measure.audit.retrieval import Evaluation
from certify.proof.arrays import Floats, Indices, Sparse
from certify.proof.audit.judgements import Judgements
from certify.proof.matrix import Matrix, pattern
from certify.solvers.scan import Scanner

PLACES_AT_ONCE = 2**22  # of all rankings in one search, which keeps its heaps near 100 MB
GROWTH = 4  # of the chunks that are fetched for a query that still lacks documents; each try scans the corpus


class Ranking(NamedTuple):
    """A query's documents, the best first. The scores remain because measures differ in how they break ties."""

    documents: Indices
    scores: Floats

    @classmethod
    def untied(cls, documents: Indices) -> "Ranking":
        return cls(documents, -np.arange(len(documents), dtype=float))


class Ranker(Protocol):
    def rankings(self, depth: int) -> list[Ranking]:
        """Returns for each query at least its first `depth` documents, or all that it has. Free pairs are left out."""


@dataclass(frozen=True, eq=False)
class ByVectors:
    """Each document has one vector."""

    evaluation: Evaluation
    index: Index
    scanner: Scanner

    def rankings(self, depth: int) -> list[Ranking]:
        found = self.index.documents.leaders(self.evaluation.judged, self.index.queries, depth, self.scanner)
        return list(map(Ranking.untied, self.evaluation.answered(found)))


@dataclass(frozen=True, eq=False)
class ByChunks:
    """Vector i of the index belongs to the document owners[i], which scores as its best vector does."""

    evaluation: Evaluation
    index: Index
    owners: Indices
    scanner: Scanner

    def rankings(self, depth: int) -> list[Ranking]:
        """The best documents are the first distinct owners of the best chunks. A query with too few fetches more."""
        judged, pending = _by_chunk(self.evaluation.judged, self.owners), np.flatnonzero(self.evaluation.asked)
        found = [np.empty(0, np.int64)] * len(self.evaluation.rows)
        fetched = depth * -(-len(self.owners) // self.evaluation.judged.shape[1])
        while len(pending):
            for batch in batches(pending, min(fetched, len(self.owners))):
                queries = self.index.queries[batch]
                leaders = self.index.documents.leaders(judged.with_rows(batch), queries, fetched, self.scanner)
                for place, chunks in zip(batch, leaders, strict=True):
                    owners = self.owners[chunks]
                    found[place] = owners[np.sort(np.unique(owners, return_index=True)[1])][:depth]
            is_short = np.array([len(found[place]) < depth for place in pending])
            pending, fetched = pending[is_short & (judged.counts[pending] > fetched)], GROWTH * fetched
        return list(map(Ranking.untied, found))


@dataclass(frozen=True, eq=False)
class ByRun:
    """The system has ranked already."""

    lists: list[Ranking]

    def rankings(self, depth: int) -> list[Ranking]:
        """Whatever ties with the last place stays, since a measure may break that tie its own way."""
        ends = [np.count_nonzero(_tied(own) >= _tied(own)[:depth].min(initial=np.inf)) for own in self.lists]
        return [Ranking(own.documents[:end], own.scores[:end]) for own, end in zip(self.lists, ends, strict=True)]

    @classmethod
    def of(cls, count: int, queries: Indices, documents: Indices, scores: Floats) -> "ByRun":
        """Breaks ties as trec_eval does, given documents that are numbered in the order of their ids."""
        order = np.lexsort((-documents, -_tied(Ranking(documents, scores)), queries))
        parts = np.split(order, np.searchsorted(queries[order], np.arange(1, count)))
        return cls([Ranking(documents[part], scores[part]) for part in parts])


def batches(queries: Indices, depth: int) -> list[Indices]:
    """Splits the queries into groups that can be searched at once to this depth."""
    size = max(1, PLACES_AT_ONCE // depth)
    return [queries[start : start + size] for start in range(0, len(queries), size)]


def _tied(ranking: Ranking) -> Floats:
    """trec_eval holds scores in float32, so those that agree there are tied."""
    return np.asarray(ranking.scores.astype(np.float32))


def _by_chunk(judged: Judgements, owners: Indices) -> Judgements:
    """Gives each chunk the judgements of its document."""
    listing, chunks = judged.listing, np.arange(len(owners))
    spread: Sparse = csr_array((np.ones(len(owners), np.int8), (owners, chunks)), (judged.shape[1], len(owners)))
    matrix = Matrix(pattern(listing.positives @ spread), pattern(listing.exceptions @ spread), listing.unlisted)
    return replace(judged, listing=matrix, named=judged.named[owners])
