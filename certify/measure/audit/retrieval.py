"""nDCG and recall as the field computes them: by trec_eval, through ir_measures."""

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

# trec_eval takes whole grades, and counts up to the greatest. Others are scaled to this, which leaves nDCG the same.
GREATEST_GRADE = 10_000

Qrels: TypeAlias = list[dict[str, int]]  # for each query, grades by the number of a vector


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
    """Some rows of a matrix, with their judgements. One that has no gain to find has a zero vector."""

    rows: Indices
    judged: Judgements
    queries: NDArray[Any]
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
        queries[there] = widened(model.vectors[query_rows(model, matrix, rows[there], task.subject.corpus)])
        queries[~np.isfinite(queries).all(axis=1)] = 0.0
        left_out = 0 if options.count_empty else int(empty.sum())
        return cls(rows, task.judged.with_rows(rows), queries, graded, binary, options.top_k, left_out)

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
        judged = self.judged.with_rows(places)
        return replace(self, rows=rows, judged=judged, queries=self.queries[places], graded=graded, binary=binary)

    def scores(self, rankings: Sequence[Indices]) -> Scores:
        from ir_measures import R, nDCG

        run = {
            str(place): {str(name): float(-rank) for rank, name in enumerate(ranking[: self.depth].tolist())}
            for place, ranking in enumerate(rankings)
            if self.queries[place].any()
        }
        binary = _computed(nDCG @ NDCG_DEPTH, self.binary, run)
        graded = binary if self.graded == self.binary else _computed(nDCG @ NDCG_DEPTH, self.graded, run)
        return Scores(graded, binary, _computed(R @ self.top_k, self.binary, run))


def _computed(measure: Any, qrels: Qrels, run: dict[str, dict[str, float]]) -> Floats:
    from ir_measures import pytrec_eval

    values, by_query = np.zeros(len(qrels)), {str(place): own for place, own in enumerate(qrels) if own}
    for metric in pytrec_eval.iter_calc([measure], by_query, run) if by_query and run else ():
        values[int(metric.query_id)] = metric.value
    return values


def _qrels(wanted: Indices, rows: Indices, names: Indices, grades: NDArray[Any]) -> Qrels:
    """A pair that is listed twice has its higher grade."""
    kept = np.flatnonzero(np.isin(rows, wanted))
    kept, found = kept[np.argsort(grades[kept], kind="stable")], Qrels({} for _ in wanted)
    gains = grades[kept].astype(np.float64)
    if len(gains) and ((gains % 1).any() or gains[-1] > GREATEST_GRADE):
        gains = np.maximum(np.rint(gains / gains[-1] * GREATEST_GRADE), 1)
    for place, name, gain in zip(
        np.searchsorted(wanted, rows[kept]).tolist(), names[kept].tolist(), gains.tolist(), strict=True
    ):
        found[place][str(name)] = int(gain)
    return found
