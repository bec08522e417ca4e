"""What an audit measures, as its certificate's record holds it."""

from dataclasses import dataclass, field
from typing import Final, Literal

import msgspec

from certify.measure.audit.results import Count, Counted, Interval, Number, Quality, Size, Sizes, Summarised
from certify.proof.certificate import Checked

PERMUTED: Final = "queries permuted"

Step = Literal[
    "more_dimensions",
    "other_documents",
    "mend_labels",
    "give_queries",
    "run_control",
    "check_vectors",
    "chunks",
    "adapter",
    "train",
    "smaller_index",
]


@dataclass(frozen=True)
class Control:
    """Least turns in degrees, up to 90: the model's, and the control's."""

    queries: Count
    median_turn: Number
    median_control: Number
    ratio: Interval | None  # of the mean turns; None if the control needs no turn, or for one query
    better: bool  # the whole interval lies below 1
    # A stored record that names no kind has the second, which credits any queries where positives cluster.
    kind: Literal["queries permuted", "documents shuffled"] = "documents shuffled"


@dataclass(frozen=True)
class Clustering:
    """The mean cosine between two positives of a query, over queries that have several."""

    queries: Count
    cosine: Number
    by_chance: Number  # with the positives shuffled among the queries
    closer: bool  # than in every shuffle


@dataclass(frozen=True)
class NearDuplicate:
    query: str
    positive: str
    negative: str
    fails: bool | None  # None without the model's queries


@dataclass(frozen=True)
class Conflict:
    """The document is relevant to the query, and is not to its `copy`, which has the same vector."""

    query: str
    document: str
    copy: str | None  # None if the input lists this very pair both ways


@dataclass(frozen=True)
class Texts:
    """The first words of the queries and documents that a report names, by id."""

    queries: dict[str, str] = field(default_factory=dict)
    documents: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Worst:
    row: Count
    query: str
    ndcg_at_10: Number
    in_the_way: list[str]  # the heaviest negatives
    more: Count


@dataclass(frozen=True)
class Group:
    """The mean nDCG@10 of some queries, before and after an adapter."""

    queries: Count
    before: Number
    after: Number
    gain: Interval | None  # None for one query


@dataclass(frozen=True)
class Adapter:
    """nDCG@10 of each query, before and after an adapter that was fitted without it."""

    queries: Count
    folds: Count
    before: Number
    after: Number
    gain: Interval
    seen: Group | None = None  # the queries that share a positive with one that their adapter was fitted on
    unseen: Group | None = None  # the others


@dataclass(frozen=True)
class PerQuery:
    row: Count
    ndcg_at_10: Number
    turn: Number | None
    control: Number | None


@dataclass(frozen=True)
class Measurements(Summarised):
    """Of an audit. All but `sizes` is about its largest variant."""

    top_k: Size
    near_duplicates: list[NearDuplicate]
    counted: Counted | None = None
    quality: Quality | None = None
    control: Control | None = None
    worst: list[Worst] = field(default_factory=list)
    adapter: Adapter | None = None
    sizes: Sizes | None = None
    each: list[PerQuery] = field(default_factory=list)
    clustering: Clustering | None = None
    conflicts: list[Conflict] | None = None  # None in a stored record that did not look for them
    next_step: Step | None = None
    texts: Texts = field(default_factory=Texts)


def measurements_of(certificate: Checked) -> Measurements | None:
    """From the record. None if it holds none, or none of this form."""
    try:
        found = msgspec.convert(certificate.record.get("measurements"), Measurements)
    except (msgspec.ValidationError, UnicodeError):
        return None
    rows = [own.row for own in found.worst] + [own.row for own in found.each]
    return found if certificate.audits and max(rows, default=0) < certificate.matrix.shape[0] else None
