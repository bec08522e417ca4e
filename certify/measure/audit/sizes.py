"""What each smaller index keeps of the full size's quality, and the smallest that keeps enough."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from certify.errors import InputError
from certify.formats import Reading
from certify.measure.audit import intervals
from certify.measure.audit.indexes import FULL, Index, Source, name_of
from certify.measure.audit.own_variants import OwnVariant
from certify.measure.audit.results import IndexSize, Interval, Sizes
from certify.measure.audit.retrieval import Evaluation, Scores
from certify.options import Options
from certify.proof.arrays import Indices
from certify.proof.audit.corpus import Variant
from certify.proof.audit.subject import Task, quoted
from certify.questions.audit.matching import refuse_if_most_find_themselves, variants_of
from certify.questions.budget import Budget
from certify.questions.problem import rng
from certify.solvers.scan import Scanner
from certify.vectors import Vectors


@dataclass(frozen=True, eq=False)
class Bench:
    """A model's vectors, the queries to measure them on, and the indexes that are asked for. All were found to fit."""

    evaluation: Evaluation
    source: Source
    names: list[str]
    own: list[Index]
    options: Options
    scanner: Scanner

    @classmethod
    def of(
        cls,
        reading: Reading,
        task: Task,
        documents: Vectors,
        queries: Vectors,
        variants: Mapping[str, OwnVariant],
        options: Options,
        scanner: Scanner,
    ) -> "Bench":
        evaluation, random = Evaluation.of(reading, task, queries, options), rng(options.seed, "indexes")
        source = Source(task.documents(Variant()), evaluation.queries, documents.bits, options.similarity, random)
        names = [name_of(variant, documents.vectors.shape[1]) for variant in variants_of(options, documents)]
        names += [own for name in options.index if name for own in (source.ladder() if name == "auto" else [name])]
        for name in names:
            source.require_fit(name)
        if taken := variants.keys() & {FULL, *names}:
            raise InputError(f"the variant {quoted(min(taken))} has the name of another row")
        own = [variant.index(name, task, evaluation) for name, variant in variants.items()]
        names = [name for name in dict.fromkeys(names) if name != FULL]
        if any(options.rescore) and not (names or own):
            raise InputError("--rescore needs an index to rescore, as in --index binary")
        if (least := min(filter(None, options.rescore), default=math.inf)) < evaluation.depth:
            raise InputError(f"--rescore {least} is fewer than the {evaluation.depth} places that are measured")
        bench = cls(evaluation, source, names, own, options, scanner)
        query_ids, document_ids = reading.matrix.query_ids or (), documents.ids or ()
        if options.ignore_identical_ids is None and not set(query_ids).isdisjoint(document_ids):
            bench._refuse_if_queries_find_themselves(query_ids, document_ids)
        return bench

    def _refuse_if_queries_find_themselves(self, query_ids: Sequence[str], document_ids: Sequence[str]) -> None:
        evaluation, asked, best = self.evaluation, list[str](), list[str | None]()
        for place in np.flatnonzero(evaluation.asked).tolist():
            first = next(iter(self.leaders[place].tolist()), None)
            asked.append(query_ids[evaluation.rows[place]])
            best.append(None if first is None or first in evaluation.binary[place] else document_ids[first])
        refuse_if_most_find_themselves(asked, best, self.options)

    @cached_property
    def full(self) -> Index:
        return self.source.index(FULL)

    @cached_property
    def leaders(self) -> list[Indices]:
        return self.rankings(self.full, self.evaluation.depth)

    @cached_property
    def baseline(self) -> Scores:
        return self.evaluation.scores(self.leaders)

    def rankings(self, index: Index, depth: int) -> list[Indices]:
        return index.documents.leaders(self.evaluation.judged, index.queries, depth, self.scanner)

    def scores_of(self, name: str) -> Scores:
        if name == FULL:
            return self.baseline
        return self.evaluation.scores(self.rankings(self.source.index(name), self.evaluation.depth))

    def sizes(self, truth: Literal["judgements", "full size"], budget: Budget) -> Sizes | None:
        """None if no smaller index is asked for, or after Ctrl-C."""
        rows: list[IndexSize] = []
        for done, index in enumerate(self._indexes()):
            if budget.interrupted.is_set():
                return None
            budget.tick(f"{done + 1} of {len(self.names) + len(self.own)}: {index.name}")
            rows += self._rows(index, truth)
        if not rows:
            return None
        means, same = self.baseline.means(), Interval(0.0, 0.0, 0.0)
        full = IndexSize(
            FULL, self.full.bytes_per_vector, 0, None, means.graded_ndcg_at_10, means.recall, same, same, "within", None
        )
        rows.sort(key=lambda row: (-row.bytes_per_vector, row.rescore or 0, -_deciding(row, truth)))
        options, counted, advice = self.options, self.evaluation.counted, _advice(full, rows, truth)
        return Sizes(truth, counted, options.top_k, options.tolerance, [full, *rows], advice, options.similarity)

    def _indexes(self) -> Iterator[Index]:
        yield from map(self.source.index, self.names)
        yield from self.own

    def _rows(self, index: Index, truth: str) -> Iterator[IndexSize]:
        depths = [depth for depth in self.options.rescore if depth]
        rankings = self.rankings(index, max(depths, default=self.evaluation.depth))
        yield self._row(index, None, rankings, truth)
        for depth in depths:
            again = [
                self.full.documents.ordered(q, own[:depth]) for q, own in zip(self.full.queries, rankings, strict=True)
            ]
            yield self._row(replace(index, name=f"{index.name} (rescore {depth})"), depth, again, truth)

    def _row(self, index: Index, rescore: int | None, rankings: list[Indices], truth: str) -> IndexSize:
        scores, before, allowed = self.evaluation.scores(rankings), self.baseline, self.options.tolerance
        ndcg, recall = intervals.change(scores.ndcg, before.ndcg), intervals.change(scores.recall, before.recall)
        change, means, needed = ndcg if truth == "judgements" else recall, scores.means(), None
        verdict: Literal["within", "beyond", "unclear"] = "unclear"
        if change and change.lower >= -allowed:
            verdict = "within"
        elif change and change.upper < -allowed:
            verdict = "beyond"
        elif change and (room := allowed + min(change.estimate, 0.0)) > allowed / 10:
            needed = math.ceil(len(scores.ndcg) * ((change.estimate - change.lower) / room) ** 2)
        size = (index.name, index.bytes_per_vector, index.shared_bytes, rescore)
        return IndexSize(*size, means.graded_ndcg_at_10, means.recall, ndcg, recall, verdict, needed)


def _deciding(row: IndexSize, truth: str) -> float:
    return row.ndcg_at_10 if truth == "judgements" else row.recall


def _advice(full: IndexSize, rows: list[IndexSize], truth: str) -> str | None:
    """The fewest bytes within the tolerance; among equals the least rescoring, and then the best quality."""
    smaller = [row for row in rows if row.bytes_per_vector < full.bytes_per_vector]
    if within := [row for row in smaller if row.verdict == "within"]:
        return min(within, key=lambda row: (row.bytes_per_vector, row.rescore or 0, -_deciding(row, truth))).name
    return None if any(row.verdict == "unclear" for row in smaller) else FULL
