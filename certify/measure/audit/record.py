"""What an audit measures, as its certificate's record holds it."""

from dataclasses import dataclass

import msgspec

from certify.measure.audit.results import Count, Counted, Interval, Number, Quality, Size, Sizes, Summarised
from certify.proof.certificate import Checked


@dataclass(frozen=True)
class Control:
    """Least turns in degrees, up to 90: the model's, and with the documents shuffled."""

    queries: Count
    median_turn: Number
    median_control: Number
    ratio: Interval | None  # of the mean turns; None if the control needs no turn, or for one query
    better: bool  # the whole interval lies below 1


@dataclass(frozen=True)
class NearDuplicate:
    query: str
    positive: str
    negative: str
    fails: bool | None  # None without the model's queries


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
    counted: Counted | None
    quality: Quality | None
    control: Control | None
    worst: list[Worst]
    adapter: Adapter | None
    sizes: Sizes | None
    each: list[PerQuery]


def measurements_of(certificate: Checked) -> Measurements | None:
    """From the record. None if it holds none, or none of this form."""
    try:
        found = msgspec.convert(certificate.record.get("measurements"), Measurements)
    except (msgspec.ValidationError, UnicodeError):
        return None
    rows = [own.row for own in found.worst] + [own.row for own in found.each]
    return found if certificate.audits and max(rows, default=0) < certificate.matrix.shape[0] else None
