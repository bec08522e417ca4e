"""What each smaller index keeps of the full size's quality, and the smallest that keeps enough."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from certify.errors import InputError
from certify.formats import Reading
from certify.measure.audit import intervals
from certify.measure.audit.faiss_indexes import Builder, Built, buildable, stored_bits
from certify.measure.audit.indexes import FULL, Index, Source, name_of
from certify.measure.audit.metrics import Metric
from certify.measure.audit.own_variants import OwnVariant
from certify.measure.audit.rankers import Ranking
from certify.measure.audit.results import IndexSize, Interval, SavedIndex, Sizes
from certify.measure.audit.retrieval import Evaluation, Scores
from certify.options import Options
from certify.proof.arrays import Floats, Indices
from certify.proof.audit.corpus import Variant
from certify.proof.audit.subject import Task, quoted
from certify.questions.audit.matching import variants_of
from certify.questions.audit.ranking import Shortlist, checked_shortlists
from certify.questions.budget import Budget
from certify.questions.problem import rng
from certify.solvers.scan import Scanner
from certify.vectors import Vectors

RESCORED = "{} (rescore {})"


@dataclass(frozen=True, eq=False)
class Trial:
    """What one row of the table weighs, and what it found."""

    name: str
    bytes_per_vector: int
    shared_bytes: int
    rescore: int | None
    scores: Scores
    values: Floats  # of the metric


@dataclass(frozen=True, eq=False)
class Bench:
    """A model's vectors, the queries to measure them on, and the indexes that are asked for. All were found to fit."""

    task: Task
    evaluation: Evaluation
    source: Source
    names: list[str]
    own: list[Index]
    metric: Metric
    options: Options
    scanner: Scanner
    builder: Builder | None  # with one, FAISS builds and searches every row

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
        in_faiss: bool = False,
    ) -> "Bench":
        evaluation, full = Evaluation.of(reading, task, queries, options), task.documents(Variant())
        bits = stored_bits(documents.bits, full.longest) if in_faiss else documents.bits
        source = Source(full, evaluation.queries, bits, options.similarity, rng(options.seed, "indexes"))
        names = [name_of(variant, documents.vectors.shape[1]) for variant in variants_of(options, documents)]
        names += [own for name in options.index if name for own in (source.ladder() if name == "auto" else [name])]
        names = [name for name in dict.fromkeys(map(buildable, names) if in_faiss else names) if name != FULL]
        for name in names:
            source.require_fit(name)
        if taken := variants.keys() & {FULL, *names}:
            raise InputError(f"the variant {quoted(min(taken))} has the name of another row")
        own = [variant.index(name, task, evaluation) for name, variant in variants.items()]
        if any(options.rescore) and not (names or own):
            raise InputError("--rescore needs an index to rescore, as in --index binary")
        metric, builder = Metric.named(options.metric, reading), Builder(source, evaluation) if in_faiss else None
        bench = cls(task, evaluation, source, names, own, metric, options, scanner, builder)
        if (least := min(filter(None, options.rescore), default=math.inf)) < bench.depth:
            raise InputError(f"--rescore {least} is fewer than the {bench.depth} places that are measured")
        if options.ignore_identical_ids is None and not {*(reading.matrix.query_ids or ())}.isdisjoint(
            documents.ids or ()
        ):
            evaluation.refuse_if_queries_find_themselves(evaluation.answered(bench.leaders), options)
        return bench

    @property
    def depth(self) -> int:
        """The places that the table of indexes measures."""
        return self.metric.depth(self.evaluation)

    @cached_property
    def full(self) -> Index:
        return self.source.index(FULL)

    @cached_property
    def leaders(self) -> list[Indices]:
        return self.rankings(self.full, self.evaluation.depth, checked_shortlists(self.task, self.evaluation.rows))

    @cached_property
    def baseline(self) -> Scores:
        return self.evaluation.scores(self.leaders)

    def rankings(self, index: Index, depth: int, known: Iterable[Shortlist] = ()) -> list[Indices]:
        return index.documents.leaders(self.evaluation.judged, index.queries, depth, self.scanner, known)

    def scores_of(self, name: str) -> Scores:
        if name == FULL:
            return self.baseline
        return self.evaluation.scores(self.rankings(self.source.index(name), self.evaluation.depth))

    def sizes(self, truth: Literal["judgements", "full size"], budget: Budget) -> Sizes | None:
        """None if no smaller index is asked for, or after Ctrl-C. Without judgements, recall is the usual metric."""
        options, wanted = self.options, list[str | Index]([FULL, *self.names, *self.own])
        metric = Metric.recall(options.top_k) if truth == "full size" and not options.metric else self.metric
        if len(wanted) == 1:
            return None
        trials: list[Trial] = []
        for done, index in enumerate(wanted):
            if budget.interrupted.is_set():
                return None
            budget.tick(f"{done + 1} of {len(wanted)}: {index if isinstance(index, str) else index.name}")
            trials += self._trials(index, metric)

        same = Interval(0.0, 0.0, 0.0)
        full, *rows = (_row(trial, trials[0], options.tolerance) for trial in trials)
        full = replace(full, ndcg_change=same, recall_change=same, change=same, verdict="within", queries_needed=None)
        rows.sort(key=lambda row: (-row.bytes_per_vector, row.rescore or 0, -(row.value or 0)))
        setting = (truth, self.evaluation.counted, options.top_k, options.tolerance)
        found = Sizes(*setting, [full, *rows], None, options.similarity, metric.name, len(self.source.documents))
        advice, ids = _advice(found), self.evaluation.document_ids
        saved = SavedIndex(advice or FULL, self.depth, ids[0] if ids else None) if self.builder else None
        return replace(found, recommended=advice, saved=saved)

    def built(self, row: IndexSize) -> Built:
        """Returns the index that FAISS searched for this row."""
        assert self.builder is not None
        if row.rescore is None:
            return self.builder.built(row.name)
        name = next(name for name in self.names if RESCORED.format(name, row.rescore) == row.name)
        return self.builder.built(name).rescored(self.builder.built(FULL), row.rescore, self.depth)

    def _trials(self, wanted: str | Index, metric: Metric) -> Iterator[Trial]:
        """Yields the index's own, and then one for each count of results that are rescored."""
        name = wanted if isinstance(wanted, str) else wanted.name
        counts = [] if name == FULL else [count for count in self.options.rescore if count]
        index: Index | Built
        if self.builder:
            index = self.builder.built(name)
            found = [index.rankings(self.depth)]
            found += (index.rescored(self.builder.built(FULL), own, self.depth).rankings(self.depth) for own in counts)
        else:
            index = wanted if isinstance(wanted, Index) else self.full if name == FULL else self.source.index(name)
            found = list(self._searched(index, counts))
        for count, rankings in zip([None, *counts], found, strict=True):
            scores = self.evaluation.scores([own.documents for own in rankings])
            size = (RESCORED.format(name, count) if count else name, index.bytes_per_vector, index.shared_bytes, count)
            yield Trial(*size, scores, metric.values(self.evaluation, rankings))

    def _searched(self, index: Index, counts: list[int]) -> Iterator[list[Ranking]]:
        """One scan serves for the index's own rankings, and for each count that is ordered again at full size."""
        depth = max(counts, default=self.depth)
        is_known = index is self.full and depth == self.evaluation.depth
        leaders = self.evaluation.answered(self.leaders if is_known else self.rankings(index, depth))
        yield [Ranking.untied(own[: self.depth]) for own in leaders]
        for count in counts:
            again = map(self.full.documents.ordered, self.full.queries, (own[:count] for own in leaders))
            yield [Ranking.untied(own[: self.depth]) for own in again]


def _row(trial: Trial, full: Trial, tolerance: float) -> IndexSize:
    scores, change = trial.scores, intervals.change(trial.values, full.values)
    keeps, needed = intervals.keeps(change, tolerance), None
    if keeps is None and change and (room := tolerance + min(change.estimate, 0.0)) > tolerance / 10:
        needed = math.ceil(len(trial.values) * ((change.estimate - change.lower) / room) ** 2)
    return IndexSize(
        name=trial.name,
        bytes_per_vector=trial.bytes_per_vector,
        shared_bytes=trial.shared_bytes,
        rescore=trial.rescore,
        ndcg_at_10=float(scores.ndcg.mean()),
        recall=float(scores.recall.mean()),
        ndcg_change=intervals.change(scores.ndcg, full.scores.ndcg),
        recall_change=intervals.change(scores.recall, full.scores.recall),
        verdict="unclear" if keeps is None else "within" if keeps else "beyond",
        queries_needed=needed,
        value=float(trial.values.mean()),
        change=change,
    )


def _advice(sizes: Sizes) -> str | None:
    """Picks the fewest bytes in all within the tolerance; among equals the least rescoring, and then the best."""
    full, *rows = sizes.rows
    smaller = [row for row in rows if sizes.weight(row) < sizes.weight(full)]
    if within := [row for row in smaller if row.verdict == "within"]:
        return min(within, key=lambda row: (sizes.weight(row), row.rescore or 0, -sizes.measured(row)[0])).name
    return None if any(row.verdict == "unclear" for row in smaller) else FULL
