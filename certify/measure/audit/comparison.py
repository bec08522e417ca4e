"""Several systems on the same queries, and each against a baseline."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np

from certify.errors import InputError
from certify.formats import Reading
from certify.measure.audit import intervals
from certify.measure.audit.indexes import FULL, Source
from certify.measure.audit.metrics import Metric
from certify.measure.audit.rankers import ByChunks, ByVectors, Ranker
from certify.measure.audit.results import Challenger, Comparison, Gate, ModelQuality, Pair
from certify.measure.audit.retrieval import Chosen, Evaluation, Truth
from certify.measure.audit.runs import Run
from certify.options import Options
from certify.proof.arrays import Floats, Indices
from certify.proof.audit.corpus import Corpus, Variant, encoded
from certify.proof.audit.subject import quoted
from certify.questions.audit.answer import Question
from certify.questions.problem import rng
from certify.solvers.scan import Scanner
from certify.vectors import Vectors

TIE = 1e-9  # values of a metric that are this close differ only by rounding


class Contest:
    """Measures one system after another, and keeps only their figures. The first chooses the queries for all."""

    def __init__(self, reading: Reading, metric: Metric, options: Options) -> None:
        self.reading, self.metric, self.options = reading, metric, options
        self._truth: Truth | None = None
        self._corpus: _Documents | None = None
        self._systems: dict[str, ModelQuality] = {}
        self._values: dict[str, Floats] = {}

    def add_model(self, name: str, documents: Vectors, queries: Vectors, similarity: str, scanner: Scanner) -> None:
        """Models come before runs, since their corpus has a say in which queries can be sampled."""
        options = replace(self.options, similarity=similarity, store_documents=False)
        corpus, owners = _one_for_each(documents)
        own = _Documents(name, len(corpus.vectors), frozenset((self.reading.matrix.document_ids and corpus.ids) or ()))
        task = Question.of(self.reading, corpus, queries, options).task
        self._corpus = self._corpus or own
        own.require_like(self._corpus)

        evaluation, cosine = Evaluation.of(self.reading, task, queries, options), similarity == "cosine"
        full = task.documents(Variant())
        if owners is not None:
            full = encoded(documents.vectors, Variant(), cosine, "the chunk in row {}".format, zeros=not cosine)
        index = Source(full, evaluation.queries, documents.bits, similarity, rng(options.seed, "indexes")).index(FULL)
        if owners is None:
            found = self._measured(name, "vectors", evaluation, ByVectors(evaluation, index, scanner))
        else:
            found = self._measured(name, "chunks", evaluation, ByChunks(evaluation, index, owners, scanner))
        self._systems[name] = replace(
            found,
            missing_documents=task.missing,
            similarity=similarity,
            dim=full.shape[1],
            bytes_per_vector=index.bytes_per_vector,
            bytes_per_document=index.bytes_per_vector * full.shape[0] / own.size,
        )

    def add_run(self, name: str, run: Run) -> None:
        chosen = Chosen(self._truth.rows, self._truth.left_out) if self._truth else None
        self._systems[name] = self._measured(name, "run", *run.measured_on(chosen, self.options))

    def _measured(
        self, name: str, kind: Literal["vectors", "chunks", "run"], truth: Truth, ranker: Ranker
    ) -> ModelQuality:
        """A run counts in full for a measure without a cutoff."""
        self._truth, depth = self._truth or truth, self.metric.depth(truth)
        rankings = ranker.rankings(truth.judged.shape[1] if kind == "run" and not self.metric.cutoff else depth)
        documents, lengths = [own.documents for own in rankings], np.array([len(own.documents) for own in rankings])
        truth.refuse_if_queries_find_themselves(documents, self.options)
        self._values[name] = values = self.metric.values(truth, rankings)
        missing = sum(bool(own) and not length for own, length in zip(truth.binary, lengths, strict=True))
        short = int(((lengths > 0) & (lengths < np.minimum(depth, truth.judged.counts))).sum())
        return ModelQuality(name, kind, float(values.mean()), truth.scores(documents).means(), missing, short)

    def result(self) -> Comparison:
        truth, values = self._truth, self._values
        assert truth is not None
        ids = [self.reading.matrix.query_id(row) for row in truth.rows.tolist()]
        names = sorted(values, key=lambda name: -values[name].mean())

        def wins(first: str, second: str) -> list[str]:
            leads = values[first] - values[second]
            return [ids[place] for place in np.argsort(-leads, kind="stable")[: np.count_nonzero(leads > TIE)]]

        meetings = list(combinations(names, 2))
        pairs = [
            Pair(a, b, intervals.difference(values[a], values[b], len(meetings)), wins(a, b), wins(b, a))
            for a, b in meetings
        ]
        gate = None
        if baseline := self.options.baseline:
            others = {name: values[name] for name in names if name != baseline}
            systems = list(_challengers(others, values[baseline], self.options.tolerance))
            gate = Gate(baseline, self.options.tolerance, all(own.verdict != "worse" for own in systems), systems)
        each = {query: {name: float(values[name][place]) for name in names} for place, query in enumerate(ids)}
        models, depth = [self._systems[name] for name in names], self.metric.depth(truth)
        return Comparison(truth.counted, truth.top_k, self.metric.name, depth, models, pairs, gate, each)


@dataclass(frozen=True)
class _Documents:
    model: str
    size: int
    ids: frozenset[str]  # if they are what documents are matched by

    def require_like(self, other: "_Documents") -> None:
        """A smaller corpus is an easier one."""
        if self.size != other.size:
            raise InputError(f"it has {self.size:,} documents, and {quoted(other.model)} has {other.size:,}")
        if own := self.ids - other.ids:
            raise InputError(f"it has the document {quoted(min(own))}, and {quoted(other.model)} has not")


def _one_for_each(documents: Vectors) -> tuple[Corpus, Indices | None]:
    """Returns a corpus in which a document's first chunk stands for it, and the document of each chunk, if any."""
    if documents.owners is None:
        return documents, None
    numbers: dict[str, int] = {}
    owners = np.array([numbers.setdefault(name, len(numbers)) for name in documents.owners], np.int64)
    return Corpus(documents.vectors[np.unique(owners, return_index=True)[1]], tuple(numbers)), owners


def _challengers(others: Mapping[str, Floats], baseline: Floats, tolerance: float) -> Iterator[Challenger]:
    for name, values in others.items():
        change = intervals.change(values, baseline, len(others))
        keeps = intervals.keeps(change, tolerance)
        yield Challenger(name, change, "unclear" if keeps is None else "within" if keeps else "worse")
