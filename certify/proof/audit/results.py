"""The typed answers of an audit. A field that `repr` leaves out is not in the summary either."""

from collections.abc import Sequence
from dataclasses import Field, dataclass, field, fields, is_dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.proof.arrays import Floats, Indices
from certify.proof.audit.benefits import Benefits
from certify.proof.audit.best_queries import BestQueries
from certify.proof.audit.cone import LeastTurns
from certify.proof.audit.subject import Task
from certify.proof.results import Bracket, QueryBrackets
from certify.proof.witness import is_written, optional

REACHABLE, UNREACHABLE, UNDECIDED, NOTHING_TO_RANK = "reachable", "unreachable", "undecided", "nothing_to_rank"


@dataclass(frozen=True, eq=False)
class Proved:
    """What holds for each row of the matrix at one error multiplier. Each mask only shrinks as that grows."""

    reachable: NDArray[np.bool_]  # the stored vector has a positive margin
    negligible: NDArray[np.bool_]  # no vector has more than a negligible one
    served: NDArray[np.bool_]  # the model's vector has a positive margin

    def unreachable(self, denied: "Proved") -> NDArray[np.bool_]:
        """A margin that is proved positive comes first, however small. `denied` says which are."""
        return self.negligible & ~denied.reachable & ~denied.served


@dataclass(frozen=True)
class Measured:
    """Means over the audited queries, with gains of 0 and 1. A tie counts against the positive. Not bounds."""

    recall: float  # at top_k
    ndcg_at_10: float


@dataclass(frozen=True)
class FullSize:
    """The model before it was truncated or quantized."""

    dim: int
    bytes_per_vector: int
    ranked_correctly: int
    measured: Measured


@dataclass(frozen=True)
class Rounding:
    """What Proposition 8 promises from the step alone. None where it promises nothing."""

    reachable_above: float | None  # a best margin above this, before quantization, stays positive
    ranked_above: float | None  # likewise for a margin of the model's, whose queries are quantized too
    stay_ranked_correctly: int | None  # the queries that have such a margin


@dataclass(frozen=True, eq=False)
class ModelQueries:
    """For each row of the matrix, under the model's own vector. NaN or False where it was not audited.

    Margins are lower bounds, and are negative where the rule is broken.
    """

    lowest_positive: Floats
    highest_negative: Floats
    margin: Floats  # with a threshold of the query's own
    margin_at_global: Floats
    margin_at_zero: Floats
    served: NDArray[np.bool_]  # under the audit's rule
    correct_at_full_size: NDArray[np.bool_]
    top_k_stays: NDArray[np.bool_]
    recall: Floats
    ndcg_at_10: Floats


@dataclass(frozen=True, eq=False)
class Model:
    """What the model's own query vectors do, over the audited queries. Margins are the worst query's, from below."""

    top_k: int
    measured: Measured
    margin: float  # with a threshold for each query
    margin_at_global: float
    margin_at_zero: float
    lowest_positive: float  # the best global threshold lies midway between these two
    highest_negative: float
    served: int  # under the audit's rule; the others are not proved to be, and are of three kinds
    better_query_would_do: int
    documents_forbid: int
    undecided: int
    lost: int  # proved to be ranked correctly at full size, and not proved here
    gained: int
    top_k_stays: int
    full_size: FullSize
    benefits: Benefits
    queries: ModelQueries = field(repr=False)


@dataclass(frozen=True)
class Ends:
    lower: float
    upper: float  # infinite, and null in JSON, if there is no upper end


@dataclass(frozen=True, eq=False)
class Turns:
    """The least angle by which the model's vector must move to be served: quartiles over the `solved`, in degrees."""

    solved: int
    first_quartile: Ends
    median: Ends
    third_quartile: Ends
    degrees: QueryBrackets = field(repr=False)  # for each row of the matrix; NaN where it was not solved
    witness: LeastTurns = field(repr=False)


@dataclass(frozen=True)
class AllSubsets:
    """Whether every set of `size` documents is the first places of some query vector."""

    size: int
    verdict: str  # yes, no or unknown
    margin: Ends  # of the hardest set
    cannot_return: list[str] | None  # the ids of an unreachable set
    order: int
    isometry: Ends  # the restricted isometry constant of that order
    theorem_margin: float  # that it gives by Theorem E.1, as a share of the longest document
    lifted_margin: float  # and at threshold zero, in one more dimension


@dataclass(frozen=True)
class Dimension:
    """Whether any vectors of the audit's dimension put all positives first, for each query that has both signs."""

    verdict: str  # feasible, impossible or unknown
    least: Bracket[int]  # the least dimension in which some do
    margin: Bracket[float]  # the best that unit vectors of the audit's dimension can have


@dataclass(frozen=True, eq=False)
class Audit:
    """One variant of a model's vectors. Arrays have an entry for each row of the matrix."""

    threshold: str
    similarity: str
    unnamed: str  # what the documents are that the matrix does not name: "negative" or "free"
    truncate: int | None
    quantize: str | None
    documents: int
    documents_sha256: str
    dim: int
    bytes_per_vector: int
    audited: int  # the size of the sample; queries outside it are undecided
    reachable: int
    unreachable: int
    undecided: int
    nothing_to_rank: int
    equal_vectors: int  # queries with a positive and a negative that share a vector
    margin: Bracket[float]  # the worst query's best margin
    lipschitz: float | None
    benefits: Benefits  # with the best query vectors
    rounding: Rounding | None
    ranked_correctly: int | None
    model: Model | None
    verdicts: NDArray[np.str_] = field(repr=False)
    query_margins: QueryBrackets = field(repr=False)  # NaN where there is nothing to rank
    longest: float = field(repr=False)  # no document vector is longer
    extremes: tuple[Floats, Floats] = field(repr=False)  # lowest positive and highest negative, for each solved query
    task: Task = field(repr=False)
    witness: BestQueries = field(repr=False)
    goal: str = optional("all")
    top_k: int | None = optional(None)  # of the goal
    ignore_identical_ids: bool = optional(False)
    missing_documents: int = optional(0)  # columns that have no vector, and are left out
    numbered_from: int | None = optional(None)
    turns: Turns | None = optional(None)
    all_subsets: AllSubsets | None = optional(None)
    dimension: Dimension | None = optional(None)

    @property
    def query_ids(self) -> list[str]:
        return [self.task.matrix.query_id(row) for row in range(len(self.verdicts))]

    @property
    def sample(self) -> Indices:
        return self.task.subject.sample

    @cached_property
    def best_queries(self) -> Floats:
        """A unit vector for each reachable query, and NaN for the others."""
        vectors = np.full((len(self.verdicts), self.dim), np.nan)
        if len(self.witness.queries):
            vectors[self.witness.queries] = self.witness.unit_vectors()
        vectors[self.verdicts != REACHABLE] = np.nan
        return vectors

    @cached_property
    def in_the_way(self) -> dict[int, tuple[tuple[str, ...], tuple[str, ...]]]:
        """For each unreachable row, the documents that alone forbid it."""
        return {row: self.closest(row) for row in np.flatnonzero(self.verdicts == UNREACHABLE).tolist()}

    def closest(self, row: int) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The ids of the positives and of the negatives that prove a row's upper bound, heaviest first."""
        judged = self.task.judged
        members, _ = self.weights_of(self.witness, row)
        relevant = np.isin(members, judged.positives_of(row))
        positives, negatives = (map(judged.document_id, members[side].tolist()) for side in (relevant, ~relevant))
        return tuple(positives), tuple(negatives)

    def weights_of(
        self, witness: BestQueries | LeastTurns, row: int, part: int | None = None
    ) -> tuple[Indices, Floats]:
        """The documents with weight in one of a row's parts or in all, and their total weights, heaviest first."""
        weights, (first, last) = witness.weights, self._parts[witness].get(row, (0, 0))
        entries = slice(*weights.indptr[[first, last] if part is None else [first + part, first + part + 1]])
        members, place = np.unique(weights.indices[entries], return_inverse=True)
        totals = np.bincount(place, weights.data[entries])
        order = np.argsort(-totals, kind="stable")
        return members[order], np.asarray(totals[order], dtype=np.float64)

    @cached_property
    def _parts(self) -> dict[object, dict[int, tuple[int, int]]]:
        def spans(rows: Indices) -> dict[int, tuple[int, int]]:
            return dict(zip(rows.tolist(), pairwise([0, *np.cumsum(self.task.judged.parts[rows])]), strict=True))

        return {own: spans(own.queries) for own in (self.witness, self.turns and self.turns.witness) if own}

    @property
    def twins(self) -> list[tuple[int, str, str]]:
        """A row, and the ids of a positive and a negative of it whose vectors are equal."""
        name = self.task.judged.document_id
        return [(row, name(positive), name(negative)) for row, positive, negative in self.witness.twins.tolist()]

    def sets_of(self, size: int) -> Indices:
        """The rows with so many positives, of which all other documents are negatives."""
        judged = self.task.judged
        return np.flatnonzero((np.diff(judged.positives.indptr) == size) & (judged.counts == self.documents))

    def summary(self) -> dict[str, Any]:
        without = ("ranked_correctly", "model") if self.model is None else ()
        return {key: value for key, value in _as_json(self).items() if key not in without}


def largest(audits: Sequence[Audit]) -> Audit:
    """The variant that is diagnosed."""
    return max(audits, key=lambda audit: (audit.bytes_per_vector, audit.dim))


def summarised(result: Any) -> list[Field[Any]]:
    return [part for part in fields(result) if part.repr]


def _as_json(result: Any) -> Any:
    if not is_dataclass(result):
        return None if isinstance(result, float) and result == np.inf else result
    parts = ((part, getattr(result, part.name)) for part in summarised(result))
    return {part.name: _as_json(value) for part, value in parts if is_written(part, value)}
