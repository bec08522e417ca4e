"""The typed answers that a certificate holds, and their form in its summary."""

from dataclasses import asdict, dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Generic, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from certify.proof.arrays import Floats
from certify.proof.matrix import Matrix
from certify.proof.rounding import round_up
from certify.proof.thresholds import GLOBAL, ZERO
from certify.proof.witnesses.margin.embedding import Embedding

Number = TypeVar("Number", int, float)
Verdict = Literal["feasible", "impossible", "unknown"]

NAMED_IN_SUMMARY = 10  # members of the hard core, on each side


@dataclass(frozen=True)
class Bracket(Generic[Number]):
    """lower <= the true value <= upper. Each source is the kind of witness that proves that bound."""

    lower: Number
    upper: Number
    lower_source: str
    upper_source: str

    @property
    def gap(self) -> float:
        """(upper - lower) / upper, rounded up."""
        return round_up(1 - Fraction(self.lower) / Fraction(self.upper)) if self.upper else 0.0

    def summary(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("lower", "upper", "lower_source", "upper_source")}


@dataclass(frozen=True, repr=False)
class HardCore:
    """Each id's share of the dual's weight, heaviest first. Together they force the upper bound."""

    queries: tuple[tuple[str, float], ...]
    documents: tuple[tuple[str, float], ...]

    def summary(self) -> dict[str, Any]:
        return {
            side: [{"id": name, "weight": weight} for name, weight in members[:NAMED_IN_SUMMARY]]
            for side, members in (("queries", self.queries), ("documents", self.documents))
        }

    def __repr__(self) -> str:
        return f"HardCore({len(self.queries)} queries, {len(self.documents)} documents)"


@dataclass(frozen=True)
class BestMargin(Bracket[float]):
    """The best margin in any dimension."""

    hard_core: HardCore | None = None
    spectral_upper: float | None = None  # the unweighted bound of Theorem 1.2, if it was asked for
    threshold: str = ZERO
    names_threshold: bool = field(default=True, repr=False)  # an older certificate leaves out that it is zero

    def summary(self) -> dict[str, Any]:
        core = self.hard_core and self.hard_core.summary()
        named = _stated(threshold=self.threshold if self.names_threshold else None)
        return super().summary() | named | {"hard_core": core, "spectral_upper": self.spectral_upper}


@dataclass(frozen=True)
class Refuted:
    """Queries and documents that, on their own, allow no positive margin in `dim`."""

    dim: int
    queries: tuple[str, ...]
    documents: tuple[str, ...]

    def summary(self) -> dict[str, Any]:
        return {"dim": self.dim, "queries": list(self.queries), "documents": list(self.documents)}


@dataclass(frozen=True)
class SignRank(Bracket[int]):
    """The least dimension that allows a positive margin at threshold zero."""

    vectors: bool | None = None  # whether stored vectors reach the upper bound
    ranking: Bracket[int] | None = None  # the least dimension in which positives can outrank negatives
    vc_dimension: Bracket[int] | None = None  # of the queries, as sets of documents
    refutation: Refuted | None = None  # if the lower bound comes from one
    exact: bool | None = None  # True if stored integer vectors reach the upper bound

    def summary(self) -> dict[str, Any]:
        parts = {"ranking": self.ranking, "vc_dimension": self.vc_dimension, "refutation": self.refutation}
        return super().summary() | _stated(
            vectors=self.vectors, exact=self.exact, **{k: p and p.summary() for k, p in parts.items()}
        )


@dataclass(frozen=True)
class TrainedMargins:
    """Lower bounds on the margin of the vectors that a baseline trainer left, before the queries are refitted."""

    at_zero: float
    at_best_threshold: float


@dataclass(frozen=True)
class LossBounds:
    """Of stored vectors, whose logits are `inverse_temperature` times a cosine, less `bias` in the sigmoid loss."""

    dim: int
    inverse_temperature: float
    bias: float
    sigmoid: Bracket[float]  # summed over the pairs
    sigmoid_margin: Bracket[float]  # that this loss proves, at the threshold bias / inverse_temperature
    infonce: Bracket[float]  # summed over the positives
    infonce_floor: float  # for any vectors
    infonce_spread: float  # a floor for these, from the distances between a query's positives

    def summary(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True, eq=False)
class QueryBrackets:
    """For each query, a bracket on the best margin that it can have against fixed documents."""

    lower: Floats
    upper: Floats


@dataclass(frozen=True, eq=False)
class InDimension:
    """What is possible in one dimension, under a rule for the `threshold`."""

    dim: int
    verdict: Verdict
    reason: str | None  # the kind of witness that proves the verdict
    vectors: bool  # whether stored vectors have a proved positive margin
    margin: Bracket[float]
    fixed_documents: Bracket[float] | None  # the best margin that the stored documents allow
    query_margins: QueryBrackets | None = field(repr=False)
    _matrix: Matrix = field(repr=False)
    _witness: Embedding | None = field(repr=False)
    threshold: str = "zero"
    ranking: Verdict | None = None  # whether each query's positives can outrank its negatives
    limits: dict[str, float] | None = None  # packing bounds on the margin in this dimension, by source
    as_trained: TrainedMargins | None = None
    quantize: str | None = None  # the number format that the stored vectors fit in
    unrounded_margin: float | None = None  # what other stored vectors, in float64, reach in this dimension
    refutation: Refuted | None = None  # if one is the reason for the verdict
    exact: bool | None = None  # True if integer vectors that fit in this dimension are stored

    @property
    def queries(self) -> Floats | None:
        """A unit row for each row of the matrix, or None without `vectors`."""
        return self._unit_rows[0]

    @property
    def documents(self) -> Floats | None:
        """A unit row for each column of the matrix, or None without `vectors`."""
        return self._unit_rows[1]

    @cached_property
    def _unit_rows(self) -> tuple[Floats, Floats] | tuple[None, None]:
        return self._expanded(*self._witness.unit_vectors()) if self.vectors and self._witness else (None, None)

    @cached_property
    def thresholds(self) -> Floats | None:
        """For each row, a threshold at which the stored vectors have their margin, or None without `vectors`."""
        if not (self.vectors and self._witness):
            return None
        merged = self._witness.merged(self._matrix)
        lowest, highest = self._witness.extremes(merged)
        if self.threshold == GLOBAL:
            lowest, highest = np.full_like(lowest, lowest.min()), np.full_like(highest, highest.max())
        middles = (np.minimum(lowest, 3) + np.maximum(highest, -3)) / 2 * (self.threshold != ZERO)
        return np.asarray(middles[merged.queries.labels] * merged.queries.signs + 0.0)

    def codes(self) -> tuple[NDArray[Any], NDArray[Any]] | None:
        """With `vectors` and `quantize`: the queries and the documents in that format, not scaled to unit length."""
        if not (self.vectors and self.quantize and self._witness):
            return None
        dtype = np.float16 if self.quantize == "float16" else np.int8
        return self._expanded(self._witness.queries.astype(dtype), self._witness.documents.astype(dtype))

    def _expanded(self, queries: NDArray[Any], documents: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """From the merged matrix to the original, and padded to `dim`."""
        assert self._witness
        merged = self._witness.merged(self._matrix)
        queries, documents = (
            np.pad(vectors[classes.labels] * classes.signs[:, None], ((0, 0), (0, self.dim - vectors.shape[1])))
            for vectors, classes in ((queries, merged.queries), (documents, merged.documents))
        )
        return queries, documents

    def summary(self) -> dict[str, Any]:
        return {
            "dim": self.dim,
            "threshold": self.threshold,
            "verdict": self.verdict,
            "reason": self.reason,
            "vectors": self.vectors,
            "margin": self.margin.summary(),
            "fixed_documents": self.fixed_documents and self.fixed_documents.summary(),
        } | _stated(
            ranking=self.ranking,
            limits=self.limits,
            as_trained=self.as_trained and asdict(self.as_trained),
            exact=self.exact,
            quantize=self.quantize,
            unrounded_margin=self.unrounded_margin,
            refutation=self.refutation and self.refutation.summary(),
        )


def _stated(**parts: object) -> dict[str, Any]:
    """Keys that a certificate may leave out."""
    return {key: value for key, value in parts.items() if value is not None}
