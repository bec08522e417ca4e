"""A comparison of models. Nothing here is proved."""

from collections.abc import Iterator

from certify.csv_lines import csv_lines
from certify.measure.audit.results import Comparison, Pair
from certify.report.numbers import printable, quoted
from certify.report.parts import Part, Table
from certify.report.text.measurements import behind_the_means, queries, some_of

NAMED = 5  # queries that a model wins
LONGEST_NAME = 40


def comparison_parts(found: Comparison) -> Iterator[Part]:
    yield " ".join([*_verdict(found), *behind_the_means(found.counted)])
    rows = [
        [printable(model.name, LONGEST_NAME), str(model.similarity), f"{model.dim:,}", f"{model.bytes_per_vector:,}"]
        + [f"{value:.4f}" for value in vars(model.quality).values()]
        for model in found.models
    ]
    yield Table(
        ["model", "similarity", "dimensions", "bytes", "nDCG@10", "binary nDCG@10", f"recall@{found.top_k}"], rows
    )
    for pair in found.pairs:
        yield " ".join(_meeting(pair, found.counted.queries))


def comparison_table(found: Comparison) -> Iterator[str]:
    """As CSV."""
    rows = ({f"ndcg_at_10 {name}": value for name, value in own.items()} for own in found.each.values())
    return csv_lines({"query": query} | row for query, row in zip(found.each, rows, strict=True))


def _verdict(found: Comparison) -> Iterator[str]:
    best, over = found.models[0].name, queries(found.counted.queries)
    rivals = [p.second for p in found.pairs if p.first == best and not (p.difference and p.difference.lower > 0)]
    if rivals:
        yield f"{over} cannot tell {quoted(best)} from {some_of(rivals)} by nDCG@10."
    else:
        yield f"Over {over}, {quoted(best)} has the best nDCG@10, by more than chance would give."


def _meeting(pair: Pair, count: int) -> Iterator[str]:
    if lead := pair.difference:
        yield f"{quoted(pair.first)} leads {quoted(pair.second)}"
        yield f"by {lead.estimate:.4f} ({lead.lower:+.4f} to {lead.upper:+.4f})."
    for name, wins in ((pair.first, pair.first_wins), (pair.second, pair.second_wins)):
        yield f"{quoted(name)} wins {queries(len(wins))}" + f", by the most {some_of(wins[:NAMED])}" * bool(wins) + "."
    yield f"They tie on {count - len(pair.first_wins) - len(pair.second_wins):,}."
