"""The measure that decides: our own nDCG@10 or recall, or any that ir_measures computes."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any

import numpy as np

from certify.errors import InputError
from certify.formats import Reading
from certify.formats.libraries import parsing
from certify.measure.audit.rankers import Ranking, batches
from certify.measure.audit.results import NDCG
from certify.measure.audit.retrieval import Qrels, Truth
from certify.proof.arrays import Floats
from certify.proof.audit.subject import MAX_TOP_K, NDCG_DEPTH

OPEN_DEPTH = 1000  # to which vectors are searched for a measure without a cutoff; it is that of a TREC run
HIGHEST_GRADE = 10**6  # trec_eval keeps a counter for every grade up to a query's highest


@dataclass(frozen=True)
class Metric:
    """`measure` is that of ir_measures, or None for our own two, which take grades of any size."""

    name: str
    cutoff: int | None  # None if all of a ranking counts
    measure: Any = None
    is_binary: bool = False  # it is told only which documents are positives

    @classmethod
    def named(cls, name: str | None, reading: Reading | None = None) -> "Metric":
        """Raises InputError unless ir_measures knows the name, and can compute the measure from these judgements.

        A measure that needs a least relevant grade, and was not given one, follows the matrix's positives.
        """
        if name is None or (measure := _parsed(name)) == _parsed(NDCG):
            return cls(NDCG, NDCG_DEPTH)
        grades = reading.grades.values.astype(float) if reading and reading.grades else np.ones(1)
        least = reading.options.min_grade if reading else None
        follows = "rel" not in measure.params and getattr(measure.SUPPORTED_PARAMS.get("rel"), "default", None) == 1
        are_whole = not (grades % 1).any() and np.abs(grades).max() <= HIGHEST_GRADE
        if not (are_whole or follows):
            raise InputError(
                f"ir_measures needs whole grades up to {HIGHEST_GRADE:,} for {measure}; {NDCG} takes any, and so do the"
                " measures of positives without a rel, such as R@100"
            )
        is_binary = follows and (not are_whole or (least is not None and least <= 0))
        if follows and least and not is_binary:
            measure = measure(rel=math.ceil(least))
        cutoff = None if measure.params.get("judged_only") else measure.params.get("cutoff")
        found = cls(str(measure), cutoff, measure, is_binary)
        found._calculated([{0: 1, 1: 0, 2: max(grades.max(), 1) if are_whole else 1}], [Ranking.untied(np.arange(3))])
        return found

    @classmethod
    def recall(cls, top_k: int) -> "Metric":
        return cls(f"recall@{top_k}", top_k)

    def depth(self, truth: Truth) -> int:
        """Returns the places that this and the usual measures need of a search."""
        return min(max(self.cutoff or OPEN_DEPTH, truth.depth), max(truth.judged.shape[1], truth.depth))

    def values(self, truth: Truth, rankings: Sequence[Ranking]) -> Floats:
        """Returns the value for each query. One without results, or without judgements, has 0."""
        if self.measure is None:
            scores = truth.scores([own.documents for own in rankings])
            return scores.ndcg if self.name == NDCG else scores.recall
        qrels, longest = truth.binary if self.is_binary else truth.grades, max(len(own.documents) for own in rankings)
        parts = batches(np.arange(len(rankings)), 1 + longest)
        return np.concatenate([self._calculated([qrels[i] for i in own], [rankings[i] for i in own]) for own in parts])

    def _calculated(self, qrels: Qrels, rankings: Sequence[Ranking]) -> Floats:
        """Documents get names that sort as their numbers do, by which ir_measures breaks ties."""
        name = "{:010d}".format
        asked = [place for place, own in enumerate(rankings) if len(own.documents) and qrels[place]]
        grades = {str(place): {name(key): int(grade) for key, grade in qrels[place].items()} for place in asked}
        run = {
            str(place): dict(
                zip(map(name, rankings[place].documents.tolist()), rankings[place].scores.tolist(), strict=True)
            )
            for place in asked
        }
        with parsing(f"ir_measures cannot compute {self.name}"):
            found = {int(own.query_id): own.value for own in self.measure.iter_calc(grades, run)} if asked else {}
        if len(found) < len(asked):
            raise InputError(f"{self.name} has no value for some queries, so it cannot compare them one by one")
        return np.array([found.get(place, 0.0) for place in range(len(rankings))], dtype=float)


def _parsed(name: str) -> Any:
    """Takes the names of ir_measures in any letter case, and those of trec_eval."""
    import ir_measures

    known = {own.lower(): own for own in ir_measures.measures.registry}
    stem = re.split(r"[@(\s]", name)[0]
    if stem.lower() not in known:
        with suppress(ValueError):
            if len(found := ir_measures.parse_trec_measure(name)) == 1:
                return _parsed(str(found[0]))
        near = get_close_matches(stem.lower(), known, 1)
        advice = (
            f"did you mean {known[near[0]]}{name[len(stem) :]:.40}?" if near else "it has R@100, RR@10, AP and more"
        )
        raise InputError(f"ir_measures has no measure {name!r:.60}; {advice}")
    with parsing(f"ir_measures cannot read the measure {name!r:.60}"):
        measure = ir_measures.parse_measure(known[stem.lower()] + name[len(stem) :])
        if needed := [
            key for key, own in measure.SUPPORTED_PARAMS.items() if own.required and key not in measure.params
        ]:
            raise InputError(f"the measure {measure} needs a {needed[0]}, as in R@100 or IPrec@0.5")
        if not ir_measures.DefaultPipeline.supports(measure):
            _refuse_unsupported(measure, ir_measures.DefaultPipeline.providers)
    if not 1 <= measure.params.get("cutoff", 1) <= MAX_TOP_K:
        raise InputError(f"the cutoff of {measure} must be from 1 to {MAX_TOP_K:,}")
    return measure


def _refuse_unsupported(measure: Any, providers: Sequence[Any]) -> None:
    ways = [own.install_instructions() for own in providers if own.supports(measure)]
    advice = f"as it is installed; this adds it: {ways[0]}" if ways else "with these parameters"
    raise InputError(f"ir_measures cannot compute {measure} {advice}")
