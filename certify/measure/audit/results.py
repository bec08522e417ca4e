"""The typed measurements. Their bounds let a certificate's record, which may hold anything, be read back safely."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec

Number = Annotated[float, msgspec.Meta(ge=-1e12, le=1e12)]
Count = Annotated[int, msgspec.Meta(ge=0, le=2**53)]
Size = Annotated[int, msgspec.Meta(ge=1, le=2**53)]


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


@dataclass(frozen=True)
class Sizes(Summarised):
    """`rows` starts with the full size, and goes on by falling bytes."""

    truth: Literal["judgements", "full size"]  # the tolerance is on nDCG for the first, and on recall for the second
    counted: Counted
    top_k: Size
    tolerance: Number
    rows: Annotated[list[IndexSize], msgspec.Meta(min_length=2)]
    recommended: str | None  # the name of a row; None if there are too few queries to tell
    similarity: str | None = None  # older records lack it


@dataclass(frozen=True)
class ModelQuality:
    name: str
    dim: Size
    bytes_per_vector: Size
    quality: Quality
    similarity: str | None


@dataclass(frozen=True)
class Pair:
    """Wins are the ids of queries, from the greatest lead in nDCG@10 down."""

    first: str
    second: str
    difference: Interval | None  # of the first's nDCG@10 and the second's; None for one query
    first_wins: list[str]
    second_wins: list[str]


@dataclass(frozen=True)
class Comparison(Summarised):
    """The models go by falling nDCG@10. The intervals of all pairs hold together, with 95% confidence."""

    counted: Counted
    top_k: Size
    models: list[ModelQuality]
    pairs: list[Pair]
    each: dict[str, dict[str, float]]  # nDCG@10 by query, and then by model
