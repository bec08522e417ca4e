"""nDCG and recall as trec_eval defines them, for grades of any size, whole or not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from certify.formats import Reading
from certify.measure.audit.results import Counted, Quality
from certify.options import Options
from certify.proof.arrays import Floats, Indices, row_of_entry
from certify.proof.audit.corpus import Corpus, widened
from certify.proof.audit.judgements import Judgements
from certify.proof.audit.subject import NDCG_DEPTH, Task
from certify.proof.matrix import FREE
from certify.questions.audit.matching import query_rows

DISCOUNTS = 1 / np.log2(np.arange(NDCG_DEPTH) + 2)

Qrels: TypeAlias = list[dict[int, float]]  # for each query, gains by the number of a vector


@dataclass(frozen=True, eq=False)
class Scores:
    """For each query."""

    ndcg: Floats
    binary_ndcg: Floats
    recall: Floats

    def means(self) -> Quality:
        return Quality(float(self.ndcg.mean()), float(self.binary_ndcg.mean()), float(self.recall.mean()))


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Some rows of a matrix, with their judgements. One that is not `asked` finds nothing, and has a zero vector."""

    rows: Indices
    judged: Judgements
    queries: NDArray[Any]
    asked: NDArray[np.bool_]
    graded: Qrels
    binary: Qrels
    top_k: int
    left_out: int

    @classmethod
    def of(cls, reading: Reading, task: Task, model: Corpus, options: Options) -> "Evaluation":
        """The task's sample, and in proportion the queries that it has nothing to rank for.

        As in trec_eval, a positive that cannot be retrieved still counts as one to be found.
        """
        matrix, sample, rankable = reading.matrix, task.subject.sample, task.judged.rankable
        others, share = np.flatnonzero(~rankable), len(sample) / rankable.sum() if len(sample) else 1.0
        others = others[np.linspace(0, len(others), round(share * len(others)), endpoint=False).astype(int)]
        empty = np.diff(matrix.positives.indptr)[others] == 0
        rows = np.union1d(sample, others[~empty | options.count_empty])

        places, positives = task.subject.places(matrix), matrix.positives
        names = np.where(places >= 0, places, -1 - np.arange(len(places)))
        binary = _qrels(rows, row_of_entry(positives), names[positives.indices], np.ones(positives.nnz))
        graded = binary
        if listed := reading.graded:
            kept = (listed.grades > 0) & np.isin(listed.rows, rows)
            kept[kept] = matrix.signs_at(listed.rows[kept], listed.columns[kept]) != FREE
            graded = _qrels(rows, listed.rows[kept], names[listed.columns[kept]], listed.grades[kept])

        # Nothing else needs the vectors of queries outside the sample, so one that is missing or faulty finds nothing.
        known = set(model.ids or ()) if matrix.query_ids else None
        there = [
            bool(own) and (known is None or matrix.query_id(row) in known)
            for row, own in zip(rows.tolist(), graded, strict=True)
        ]
        queries = np.zeros((len(rows), model.vectors.shape[1]))
        queries[there] = widened(model.vectors[query_rows(model, matrix, rows[there], task.subject.corpus, options)])
        ranks = np.array(there) if options.similarity == "euclidean" else queries.any(axis=1)  # zero has neighbours
        asked = np.asarray(ranks & np.isfinite(queries).all(axis=1))
        queries[~asked] = 0.0
        left_out = 0 if options.count_empty else int(empty.sum())
        return cls(rows, task.judged.with_rows(rows), queries, asked, graded, binary, options.top_k, left_out)

    @property
    def depth(self) -> int:
        return max(self.top_k, NDCG_DEPTH)

    @property
    def counted(self) -> Counted:
        return Counted(len(self.rows), sum(not own for own in self.binary), self.left_out)

    def only(self, rows: Indices) -> "Evaluation":
        """For these of its rows."""
        places = np.searchsorted(self.rows, rows)
        graded, binary = ([qrels[place] for place in places] for qrels in (self.graded, self.binary))
        judged, queries, asked = self.judged.with_rows(places), self.queries[places], self.asked[places]
        return replace(self, rows=rows, judged=judged, queries=queries, asked=asked, graded=graded, binary=binary)

    def scores(self, rankings: Sequence[Indices]) -> Scores:
        run: list[list[int]] = [own.tolist() if asked else [] for own, asked in zip(rankings, self.asked, strict=True)]
        graded, binary = (np.array(list(map(_ndcg, qrels, run))) for qrels in (self.graded, self.binary))
        hits = [len(own.keys() & found[: self.top_k]) for own, found in zip(self.binary, run, strict=True)]
        return Scores(graded, binary, np.array(hits) / [max(len(own), 1) for own in self.binary])


def _ndcg(gains: dict[int, float], ranking: list[int]) -> float:
    """Returns the sum of gain / log2(1 + rank) over the first ten places, as a share of the most that it can be."""
    if not gains:
        return 0.0
    best = np.sort(list(gains.values()))[::-1][:NDCG_DEPTH]
    found = np.array([gains.get(name, 0.0) for name in ranking[:NDCG_DEPTH]])
    gained, ideal = (own / best[0] @ DISCOUNTS[: len(own)] for own in (found, best))  # divided, so that none overflows
    return float(gained / ideal)


def _qrels(wanted: Indices, rows: Indices, names: Indices, grades: NDArray[Any]) -> Qrels:
    """A pair that is listed twice has its higher grade."""
    kept = np.flatnonzero(np.isin(rows, wanted))
    kept, found = kept[np.argsort(grades[kept], kind="stable")], Qrels({} for _ in wanted)
    places = np.searchsorted(wanted, rows[kept])
    for place, name, grade in zip(places.tolist(), names[kept].tolist(), grades[kept].tolist(), strict=True):
        found[place][name] = float(grade)
    return found
