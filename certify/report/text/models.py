"""A comparison of systems. Nothing here is proved."""

from collections.abc import Iterator

from certify.csv_lines import csv_lines
from certify.measure.audit.results import NDCG, Comparison, Gate, ModelQuality, Pair
from certify.report.numbers import counted, printable, quoted
from certify.report.parts import Part, Table
from certify.report.text.index_sizes import in_percent
from certify.report.text.measurements import behind_the_means, queries, some_of

NAMED = 5  # queries that a system wins
LONGEST_NAME = 40


def comparison_parts(found: Comparison) -> Iterator[Part]:
    """With a baseline, the last is the gate's outcome."""
    yield " ".join([*_verdict(found), *behind_the_means(found.counted)])
    figures = [[model.value, *vars(model.quality).values()] for model in found.models]
    measures, first = [found.metric, NDCG, "binary nDCG@10", f"recall@{found.top_k}"], int(found.metric == NDCG)
    rows = [
        [*_described(model), *(f"{value:.4f}" for value in own[first:])]
        for model, own in zip(found.models, figures, strict=True)
    ]
    yield Table(["system", "scored by", "dimensions", "bytes", *measures[first:]], rows)
    if caveats := [sentence for model in found.models for sentence in _caveats(model, found)]:
        yield " ".join(caveats)
    for pair in found.pairs:
        yield " ".join(_meeting(pair, found.counted.queries))
    if gate := found.gate:
        rows = [[printable(own.name, LONGEST_NAME), in_percent(own.change), own.verdict] for own in gate.systems]
        title = f"The change in {found.metric} from the baseline {quoted(gate.baseline)}:"
        yield Table(["system", "change, %", f"{100 * gate.tolerance:g}%"], rows, title, "<><")
        yield " ".join(_outcome(gate, found.counted.queries))


def comparison_table(found: Comparison) -> Iterator[str]:
    """As CSV."""
    metric = "ndcg_at_10" if found.metric == NDCG else found.metric
    rows = ({f"{metric} {name}": value for name, value in own.items()} for own in found.each.values())
    return csv_lines({"query": query} | row for query, row in zip(found.each, rows, strict=True))


def _described(model: ModelQuality) -> list[str]:
    name = printable(model.name, LONGEST_NAME)
    if model.kind == "run":
        return [name, "its run", "", ""]
    scoring = f"best {model.similarity}" if model.kind == "chunks" else str(model.similarity)
    return [name, scoring, f"{model.dim:,}", f"{model.bytes_per_document:,.0f}"]


def _verdict(found: Comparison) -> Iterator[str]:
    best, over = found.models[0].name, queries(found.counted.queries)
    rivals = [p.second for p in found.pairs if p.first == best and not (p.difference and p.difference.lower > 0)]
    if not found.pairs:
        yield f"Over {over}, the {found.metric} of {quoted(best)} is {found.models[0].value:.4f}."
    elif rivals:
        yield f"{over} cannot tell {quoted(best)} from {some_of(rivals)} by {found.metric}."
    else:
        yield f"Over {over}, {quoted(best)} has the best {found.metric}, by more than chance would give."


def _caveats(model: ModelQuality, found: Comparison) -> Iterator[str]:
    name = quoted(model.name)
    if model.kind == "chunks" and model.bytes_per_document and model.bytes_per_vector:
        chunks = model.bytes_per_document / model.bytes_per_vector
        yield f"A document of {name} scores as its best chunk, and its bytes are those of {chunks:,.1f} on average."
    if model.missing_queries:
        yield f"{name} has no result for {queries(model.missing_queries)}, and scores 0 there."
    if model.short_queries:
        yield f"For {queries(model.short_queries)}, {name} lists fewer than the {found.depth:,} documents that are"
        yield "measured, so a deeper run could score higher."
    if model.missing_documents and any(other.kind == "run" for other in found.models):
        yield f"{name} has no vector for {counted(model.missing_documents, 'judged document')}, which a run may find."


def _outcome(gate: Gate, count: int) -> Iterator[str]:
    worse, unclear = ([own.name for own in gate.systems if own.verdict == verdict] for verdict in ("worse", "unclear"))
    loss = f"more than {100 * gate.tolerance:g}%"
    if worse:
        yield f"Gate: failed. A loss of {loss} is shown for {some_of(worse)}."
    elif unclear:
        yield f"Gate: passed, since no system is shown to lose {loss}."
    else:
        yield f"Gate: passed. Every system is shown to lose no {loss}."
    if unclear:
        yield f"{queries(count)} cannot rule out such a loss for {some_of(unclear)}."


def _meeting(pair: Pair, count: int) -> Iterator[str]:
    if lead := pair.difference:
        yield f"{quoted(pair.first)} leads {quoted(pair.second)}"
        yield f"by {lead.estimate:.4f} ({lead.lower:+.4f} to {lead.upper:+.4f})."
    for name, wins in ((pair.first, pair.first_wins), (pair.second, pair.second_wins)):
        yield f"{quoted(name)} wins {queries(len(wins))}" + f", by the most {some_of(wins[:NAMED])}" * bool(wins) + "."
    yield f"They tie on {count - len(pair.first_wins) - len(pair.second_wins):,}."
