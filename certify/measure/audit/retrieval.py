"""nDCG and recall as trec_eval defines them, for grades of any size, whole or not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from certify.formats import Reading
from certify.formats.reading import Graded
from certify.measure.audit.results import Counted, Quality
from certify.options import Options
from certify.proof.arrays import Floats, Indices, row_of_entry
from certify.proof.audit.corpus import Corpus, widened
from certify.proof.audit.judgements import Judgements
from certify.proof.audit.subject import NDCG_DEPTH, Task
from certify.proof.matrix import FREE, Matrix
from certify.questions.audit.matching import query_rows, refuse_if_most_find_themselves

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
class Chosen:
    """The rows that are measured, and how many more would be if they had a positive."""

    rows: Indices
    left_out: int

    @classmethod
    def around(cls, sample: Indices, judged: Judgements, matrix: Matrix, options: Options) -> "Chosen":
        """Takes a sample of the rankable queries, and in proportion those that have nothing to rank."""
        others = np.flatnonzero(~judged.rankable)
        share = len(sample) / judged.rankable.sum() if len(sample) else 1.0
        others = others[np.linspace(0, len(others), round(share * len(others)), endpoint=False).astype(int)]
        counts = (np.diff(matrix.positives.indptr)[others] > 0) | options.count_empty
        return cls(np.union1d(sample, others[counts]), int((~counts).sum()))


@dataclass(frozen=True, eq=False)
class Truth:
    """Some rows of a matrix, with their judgements about numbered documents."""

    reading: Reading
    names: Indices  # the number of each column's document, which is negative if it cannot be retrieved
    document_ids: tuple[str, ...] | None  # by number
    rows: Indices
    judged: Judgements
    graded: Qrels
    binary: Qrels
    top_k: int
    left_out: int

    @staticmethod
    def about(reading: Reading, judged: Judgements, places: Indices, chosen: Chosen, top_k: int) -> "Truth":
        """Column i is the document places[i] of `judged`, or is missing where that is -1.

        As in trec_eval, a positive that cannot be retrieved still counts as one to be found.
        """
        positives, names = reading.matrix.positives, np.where(places >= 0, places, -1 - np.arange(len(places)))
        binary = _qrels(chosen.rows, row_of_entry(positives), names[positives.indices], np.ones(positives.nnz))
        graded = _grades(reading, names, chosen.rows, above=0) if reading.graded else binary
        ids, rows = judged.listing.document_ids, chosen.rows
        return Truth(reading, names, ids, rows, judged.with_rows(rows), graded, binary, top_k, chosen.left_out)

    @property
    def depth(self) -> int:
        return max(self.top_k, NDCG_DEPTH)

    @property
    def counted(self) -> Counted:
        return Counted(len(self.rows), sum(not own for own in self.binary), self.left_out)

    @cached_property
    def grades(self) -> Qrels:
        """The grades as they are written, with those of the judged negatives."""
        return _grades(self.reading, self.names, self.rows, above=-np.inf)

    def scores(self, rankings: Sequence[Indices]) -> Scores:
        run: list[list[int]] = [own[: self.depth].tolist() for own in rankings]
        graded, binary = (np.array(list(map(_ndcg, qrels, run))) for qrels in (self.graded, self.binary))
        hits = [len(own.keys() & found[: self.top_k]) for own, found in zip(self.binary, run, strict=True)]
        return Scores(graded, binary, np.array(hits) / [max(len(own), 1) for own in self.binary])

    def refuse_if_queries_find_themselves(self, rankings: Sequence[Indices], options: Options) -> None:
        query_ids, asked, best = self.reading.matrix.query_ids, list[str](), list[str | None]()
        for row, ranking, positives in zip(self.rows.tolist(), rankings, self.binary, strict=True):
            if len(ranking) and query_ids and self.document_ids:
                asked.append(query_ids[row])
                best.append(None if (first := int(ranking[0])) in positives else self.document_ids[first])
        refuse_if_most_find_themselves(asked, best, options)


@dataclass(frozen=True, eq=False)
class Evaluation(Truth):
    """With a model's vectors for the queries. One that is not `asked` finds nothing, and has a zero vector."""

    queries: NDArray[Any]
    asked: NDArray[np.bool_]

    @classmethod
    def of(cls, reading: Reading, task: Task, model: Corpus, options: Options) -> "Evaluation":
        matrix, chosen = reading.matrix, Chosen.around(task.subject.sample, task.judged, reading.matrix, options)
        truth, rows = cls.about(reading, task.judged, task.subject.places(matrix), chosen, options.top_k), chosen.rows

        # Nothing else needs the vectors of queries outside the sample, so one that is missing or faulty finds nothing.
        known = set(model.ids or ()) if matrix.query_ids else None
        there = [
            bool(own or options.metric) and (known is None or matrix.query_id(row) in known)
            for row, own in zip(rows.tolist(), truth.graded, strict=True)
        ]
        queries = np.zeros((len(rows), model.vectors.shape[1]))
        queries[there] = widened(model.vectors[query_rows(model, matrix, rows[there], task.subject.corpus, options)])
        ranks = np.array(there) if options.similarity == "euclidean" else queries.any(axis=1)  # zero has neighbours
        asked = np.asarray(ranks & np.isfinite(queries).all(axis=1))
        queries[~asked] = 0.0
        return cls(**vars(truth), queries=queries, asked=asked)

    def only(self, rows: Indices) -> "Evaluation":
        """For these of its rows."""
        places = np.searchsorted(self.rows, rows)
        graded, binary = ([qrels[place] for place in places] for qrels in (self.graded, self.binary))
        judged, queries, asked = self.judged.with_rows(places), self.queries[places], self.asked[places]
        return replace(self, rows=rows, judged=judged, queries=queries, asked=asked, graded=graded, binary=binary)

    def answered(self, rankings: Sequence[Indices]) -> list[Indices]:
        """Empties the rankings of the queries that are not asked."""
        return [own if asked else own[:0] for own, asked in zip(rankings, self.asked, strict=True)]

    def scores(self, rankings: Sequence[Indices]) -> Scores:
        return super().scores(self.answered(rankings))


def _ndcg(gains: dict[int, float], ranking: list[int]) -> float:
    """Returns the sum of gain / log2(1 + rank) over the first ten places, as a share of the most that it can be."""
    if not gains:
        return 0.0
    best = np.sort(list(gains.values()))[::-1][:NDCG_DEPTH]
    found = np.array([gains.get(name, 0.0) for name in ranking[:NDCG_DEPTH]])
    gained, ideal = (own / best[0] @ DISCOUNTS[: len(own)] for own in (found, best))  # divided, so that none overflows
    return float(gained / ideal)


def _grades(reading: Reading, names: Indices, rows: Indices, above: float) -> Qrels:
    """Free pairs have none."""
    listed = reading.graded or _implied_grades(reading)
    kept = (listed.grades > above) & np.isin(listed.rows, rows)
    kept[kept] = reading.matrix.signs_at(listed.rows[kept], listed.columns[kept]) != FREE
    return _qrels(rows, listed.rows[kept], names[listed.columns[kept]], listed.grades[kept])


def _implied_grades(reading: Reading) -> Graded:
    """All positives have one grade. A negative counts as judged only where the unlisted pairs are free."""
    matrix, highest = reading.matrix, float(reading.grades.values[-1]) if reading.grades else 1.0
    listed = (matrix.offsets if matrix.unlisted == FREE else matrix.positives).tocoo()
    return Graded(listed.row, listed.col, np.where(listed.data > 0, highest if highest > 0 else 1.0, 0.0))


def _qrels(wanted: Indices, rows: Indices, names: Indices, grades: NDArray[Any]) -> Qrels:
    """A pair that is listed twice has its higher grade."""
    kept = np.flatnonzero(np.isin(rows, wanted))
    kept, found = kept[np.argsort(grades[kept], kind="stable")], Qrels({} for _ in wanted)
    places = np.searchsorted(wanted, rows[kept])
    for place, name, grade in zip(places.tolist(), names[kept].tolist(), grades[kept].tolist(), strict=True):
        found[place][name] = float(grade)
    return found
