"""The typed measurements. Their bounds let a certificate's record, which may hold anything, be read back safely."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec

Number = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Size = Annotated[int, msgspec.Meta(ge=1, le=2**53)]

NDCG = "nDCG@10"


class Summarised:
    def summary(self) -> dict[str, Any]:
        """As `--json` prints it: without the figures of single queries."""
        return {key: value for key, value in msgspec.to_builtins(self).items() if key != "each"}


@dataclass(frozen=True)
class Interval:
    """An estimate, and its 95% confidence interval over the queries."""

    estimate: Number
    lower: Number
    upper: Number


@dataclass(frozen=True)
class Counted:
    """The queries behind the means."""

    queries: Count
    without_positives: Count  # among them
    left_out: Count  # for want of a positive


@dataclass(frozen=True)
class Quality:
    graded_ndcg_at_10: Number  # which all other measurements call ndcg_at_10
    binary_ndcg_at_10: Number
    recall: Number  # at top_k


@dataclass(frozen=True)
class IndexSize:
    name: str
    bytes_per_vector: Size
    shared_bytes: Count  # of axes and codebooks, once for the index
    rescore: Size | None
    ndcg_at_10: Number
    recall: Number
    ndcg_change: Interval | None  # as a share of the full size's
    recall_change: Interval | None
    verdict: Literal["within", "beyond", "unclear"]  # the tolerance
    queries_needed: Count | None  # roughly, to show an unclear one within
    value: Number | None = None  # of the metric; older records lack it
    change: Interval | None = None  # in that value, as a share of the full size's


@dataclass(frozen=True)
class SavedIndex:
    """The row that is written for FAISS. A result's number is the place of its vector among the documents, from 0."""

    name: str
    k: Size  # the results that were measured for each query
    first_id: str | None  # that of the number 0


@dataclass(frozen=True)
class Sizes(Summarised):
    """`rows` starts with the full size, and goes on by falling bytes."""

    truth: Literal["judgements", "full size"]
    counted: Counted
    top_k: Size
    tolerance: Number
    rows: Annotated[list[IndexSize], msgspec.Meta(min_length=2)]
    recommended: str | None  # the name of a row; None if there are too few queries to tell
    similarity: str | None = None  # older records lack this and what follows
    metric: str | None = None  # what the tolerance is on
    documents: Size | None = None
    saved: SavedIndex | None = None

    @property
    def measure(self) -> str:
        """The name of what the tolerance is on."""
        return self.metric or (NDCG if self.truth == "judgements" else f"recall@{self.top_k}")

    def measured(self, row: IndexSize) -> tuple[float, Interval | None]:
        """Returns the row's value of that measure, and its change from the full size."""
        if row.value is not None:
            return row.value, row.change
        return (row.ndcg_at_10, row.ndcg_change) if self.truth == "judgements" else (row.recall, row.recall_change)

    def weight(self, row: IndexSize) -> float:
        """Returns a vector's bytes together with its part of the shared ones."""
        return row.bytes_per_vector + (row.shared_bytes / self.documents if self.documents else 0)


@dataclass(frozen=True)
class ModelQuality:
    """One system of a comparison. A run has no vectors, and so has None for all that describes them."""

    name: str
    kind: Literal["vectors", "chunks", "run"]
    value: Number  # of the metric
    quality: Quality
    missing_queries: Count  # that have a positive and got no result, and so score 0
    short_queries: Count  # for which a run lists fewer documents than the comparison's depth
    missing_documents: Count = 0  # that are judged and have no vector
    similarity: str | None = None
    dim: Size | None = None
    bytes_per_vector: Size | None = None
    bytes_per_document: Number | None = None  # the mean, over all of a document's vectors


@dataclass(frozen=True)
class Pair:
    """Wins are the ids of queries, from the greatest lead in the metric down."""

    first: str
    second: str
    difference: Interval | None  # of the first's metric and the second's; None for one query
    first_wins: list[str]
    second_wins: list[str]


@dataclass(frozen=True)
class Challenger:
    """A system is within the tolerance, or worse than it allows, only if its whole interval is."""

    name: str
    change: Interval | None  # as a share of the baseline's metric; None for one query, or if that is 0
    verdict: Literal["within", "worse", "unclear"]


@dataclass(frozen=True)
class Gate:
    """The other systems against a baseline. Their intervals hold together, with 95% confidence."""

    baseline: str
    tolerance: Number
    passed: bool  # none is shown to be worse, which does not mean that all are shown to be within
    systems: list[Challenger]


@dataclass(frozen=True)
class Comparison(Summarised):
    """The systems go from the best down. The intervals of all pairs hold together, with 95% confidence."""

    counted: Counted
    top_k: Size
    metric: str
    depth: Size  # the places of a ranking that the measures need
    models: list[ModelQuality]
    pairs: list[Pair]
    gate: Gate | None
    each: dict[str, dict[str, float]]  # the metric by query, and then by system
