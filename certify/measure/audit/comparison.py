"""Several models on the same queries."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from certify.errors import InputError
from certify.measure.audit import intervals
from certify.measure.audit.results import Comparison, ModelQuality, Pair
from certify.measure.audit.retrieval import Evaluation, Scores
from certify.measure.audit.sizes import Bench
from certify.proof.arrays import Floats
from certify.proof.audit.subject import Task, quoted
from certify.proof.matrix import Matrix

TIE = 1e-9


@dataclass(frozen=True, eq=False)
class Entrant:
    """What is kept of a model, once its vectors are let go."""

    evaluation: Evaluation
    scores: Scores
    dim: int
    bytes_per_vector: int
    similarity: str | None
    size: int
    ids: frozenset[str]  # if they are what documents are matched by

    @classmethod
    def of(cls, bench: Bench, task: Task) -> "Entrant":
        corpus = task.subject.corpus
        (size, dim), ids = corpus.vectors.shape, frozenset((task.matrix.document_ids and corpus.ids) or ())
        return cls(
            bench.evaluation, bench.baseline, dim, bench.full.bytes_per_vector, bench.source.similarity, size, ids
        )

    def require_like(self, other: "Entrant", name: str) -> None:
        """A smaller corpus is an easier one."""
        if self.size != other.size:
            raise InputError(f"it has {self.size:,} documents, and {quoted(name)} has {other.size:,}")
        if own := self.ids - other.ids:
            raise InputError(f"it has the document {quoted(min(own))}, and {quoted(name)} has not")


def compared(matrix: Matrix, entrants: Mapping[str, Entrant]) -> Comparison:
    """With the same documents, all have measured the same rows."""
    evaluation = next(iter(entrants.values())).evaluation
    ids = [matrix.query_id(row) for row in evaluation.rows.tolist()]
    ndcg = {name: entrant.scores.ndcg for name, entrant in entrants.items()}
    names = sorted(entrants, key=lambda name: -ndcg[name].mean())

    def wins(leads: Floats) -> list[str]:
        return [ids[place] for place in np.argsort(-leads, kind="stable")[: np.count_nonzero(leads > TIE)]]

    meetings = list(combinations(names, 2))
    pairs = [
        Pair(
            a,
            b,
            intervals.difference(ndcg[a], ndcg[b], len(meetings)),
            wins(ndcg[a] - ndcg[b]),
            wins(ndcg[b] - ndcg[a]),
        )
        for a, b in meetings
    ]
    models = [
        ModelQuality(name, (own := entrants[name]).dim, own.bytes_per_vector, own.scores.means(), own.similarity)
        for name in names
    ]
    each = {query: {name: float(ndcg[name][place]) for name in names} for place, query in enumerate(ids)}
    return Comparison(evaluation.counted, evaluation.top_k, models, pairs, each)
