"""What is measured about a model, in words. Nothing here is proved."""

from collections.abc import Iterator

import numpy as np

from certify.measure.audit.record import Adapter, Control, Measurements, NearDuplicate
from certify.measure.audit.results import Counted, Quality
from certify.proof.audit.results import UNREACHABLE, Audit
from certify.report.numbers import at_least, at_most, counted, printable, quoted
from certify.report.parts import Part, Table

NAMED = 3  # pairs of near-duplicates


def queries(count: int) -> str:
    return counted(count, "query", "queries")


def headline(found: Measurements, audit: Audit) -> list[str]:
    """Near-duplicates lead if they explain half of the failures. The control would then only distract."""
    failures = audit.audited - audit.model.served if audit.model else 0
    cause = " ".join(_duplicates(found.near_duplicates, failures, bool(audit.truncate or audit.quantize)))
    standing = [*(_beside_control(found.control) if found.control else _no_control(audit))]
    standing += _quality(found.quality, found.counted, found.top_k) if found.quality and found.counted else []
    leading = 2 * sum(bool(pair.fails) for pair in found.near_duplicates) >= failures
    return list(filter(None, [cause, " ".join(standing)][:: 1 if leading else -1]))


def remedies(found: Measurements, audit: Audit, worst: int, longest_id: int) -> Iterator[Part]:
    if listed := found.worst[:worst]:
        turned = ["least turn (proved)"] * bool(audit.turns)
        rows = [
            [printable(audit.task.matrix.query_id(own.row), longest_id), f"{own.ndcg_at_10:.4f}"]
            + [turn_of(audit, own.row) for _ in turned]
            for own in listed
        ]
        notes = [f"in the way: {some_of(own.in_the_way, own.more)}" * bool(own.in_the_way) for own in listed]
        yield Table(["query", "nDCG@10", *turned], rows, "The queries that lose the most:", notes=notes)
        yield "--hard-negatives writes the documents in the way for training, and --missing-judgements those to judge."
    if found.adapter:
        yield " ".join(_adapter(found.adapter))


def turn_of(audit: Audit, row: int) -> str:
    assert audit.turns is not None
    if audit.verdicts[row] == UNREACHABLE:
        return "unreachable"
    lower, upper = audit.turns.degrees.lower[row], audit.turns.degrees.upper[row]
    return "not solved" if np.isnan(lower) else degrees(lower, upper)


def degrees(lower: float, upper: float) -> str:
    """Rounded outward, to a hundredth."""
    if upper == 0:
        return "0"
    low = at_least(lower, 4) if lower >= 10 else at_least(lower, 3) if lower >= 0.01 else "0"
    return f"at least {low}" if upper == np.inf else f"{low} to {at_most(max(upper, 0.01), 4 if upper >= 10 else 3)}"


def some_of(names: list[str], more: int = 0) -> str:
    return ", ".join(map(quoted, names)) + f" and {more:,} more" * bool(more)


def behind_the_means(over: Counted) -> Iterator[str]:
    if over.left_out:
        yield f"The means leave out {queries(over.left_out)} without positives;"
        yield "--count-empty counts them, as trec_eval does."
    if over.without_positives:
        yield f"The means count {queries(over.without_positives)} without positives."


def _beside_control(control: Control) -> Iterator[str]:
    if control.better:
        yield "The model is better than the control, which is the same documents shuffled."
    else:
        yield f"As far as {queries(control.queries)} can tell, the model is no better than the control,"
        yield "which is the same documents shuffled."
    if ratio := control.ratio:
        yield f"To be served, its queries must turn {ratio.estimate:.3f} times as far as the control's"
        yield f"({ratio.lower:.3f} to {ratio.upper:.3f})."
    yield f"The median turn over {queries(control.queries)} is {control.median_turn:.1f} degrees,"
    yield f"against {control.median_control:.1f}."


def _no_control(audit: Audit) -> Iterator[str]:
    if audit.turns:
        yield "No time was left for the control, without which the turns say nothing of the model."


def _quality(quality: Quality, over: Counted, k: int) -> Iterator[str]:
    yield f"Over {queries(over.queries)}, nDCG@10 is {quality.graded_ndcg_at_10:.4f} with the grades as gains"
    yield f"and {quality.binary_ndcg_at_10:.4f} with gains of 0 and 1, and recall@{k} is {quality.recall:.4f}."
    yield from behind_the_means(over)


def _duplicates(pairs: list[NearDuplicate], failures: int, shrunk: bool) -> Iterator[str]:
    failing = [pair for pair in pairs if pair.fails]
    if not pairs:
        return
    if failing:
        yield f"Near-duplicate documents are a cause of {len(failing):,} of {counted(failures, 'failure')}."
    else:
        yield f"Near-duplicate documents leave {queries(len(pairs))} next to no margin."
    shown = failing or pairs
    examples = "; ".join(f"{quoted(p.positive)} and {quoted(p.negative)} for {quoted(p.query)}" for p in shown[:NAMED])
    yield f"A positive has a negative with the same vector, or nearly: {examples}{'; ...' if shown[NAMED:] else '.'}"
    yield "Shrinking may have merged them." if shrunk else "Judge the copies, or delete them."


def _adapter(adapter: Adapter) -> Iterator[str]:
    gain = adapter.gain
    yield f"On held-out queries ({adapter.folds} folds of the {adapter.queries:,}), a linear query adapter takes"
    yield f"nDCG@10 from {adapter.before:.4f} to {adapter.after:.4f}:"
    yield f"{gain.estimate:+.4f} ({gain.lower:+.4f} to {gain.upper:+.4f})."
    yield "--save-adapter writes it." if gain.lower > 0 else "That is no clear gain."
