"""An audit in words, for people who run retrieval systems."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from certify.proof.audit.benefits import Benefits, radius
from certify.proof.audit.claims import NEGLIGIBLE, PORTABLE
from certify.proof.audit.results import REACHABLE, UNDECIDED, Audit, Model
from certify.report.numbers import at_least, at_most, counted, printable, quoted, span
from certify.report.parts import Part, Table
from certify.report.query_margins import largest, own_margins
from certify.report.text.audit_sizes import among, describe_sizes, size_of
from certify.report.text.audit_table import diagnosis
from certify.report.text.certificate import table, wrapped

Topic = Literal["setting", "answer", "sizes", "queries"]

WORST = 5  # queries on screen
NAMED = 3  # ids in a list

_RULES = {
    "per-query": "every positive must outrank every negative, as in top-k search",
    "zero": "positives must score above zero, and negatives below",
}
_UNNAMED = {"negative": "negatives", "free": "free"}


def describe_audits(audits: Sequence[Audit]) -> str:
    return "\n\n".join(wrapped(part) if isinstance(part, str) else _aligned(part) for _, part in audit_parts(audits))


def audit_parts(audits: Sequence[Audit], worst: int = WORST, longest_id: int = 30) -> list[tuple[Topic, Part]]:
    """Several sizes are compared first. The diagnosis is then about the largest."""
    shrunk = bool(len(audits) > 1 or audits[0].truncate or audits[0].quantize)
    audit = largest(audits)
    opening = f"At {size_of(audit)}: " * shrunk
    parts: list[tuple[Topic, Part]] = [("setting", _paragraph(_setting(audit)))]
    parts += [("sizes", part) for part in describe_sizes(audits)] if shrunk else []
    if audit.model:
        parts.append(("answer", _paragraph(_failures(audit, audit.model), opening)))
        parts.append(("queries", _model_margins(audit, audit.model)))
    parts += [
        ("answer", _paragraph(_reach(audit), opening * (audit.model is None))),
        ("queries", _paragraph(_twins(audit))),
        ("queries", _worst(audit, "The worst queries, by their proved margins:", worst, longest_id)),
        ("answer", _paragraph(_benefits(audit))),
    ]
    blocked = max(audits, key=lambda audit: audit.unreachable)
    if blocked.unreachable > audit.unreachable:
        title = f"The worst queries at {size_of(blocked)}, by their proved margins:"
        parts.append(("queries", _worst(blocked, title, worst, longest_id)))
        parts.append(("queries", _paragraph(_twins(blocked))))
    if audit.model is None:
        parts.append(("answer", _ceiling(shrunk)))
    return [(topic, part) for topic, part in parts if part]


def _paragraph(sentences: Iterable[str], opening: str = "") -> str:
    text = " ".join(sentences)
    return opening + text[:1].lower() + text[1:] if opening and text else text


def _queries(count: int) -> str:
    return counted(count, "query", "queries")


def _setting(audit: Audit) -> Iterator[str]:
    count, named = audit.task.matrix.shape
    similarity = "cosine" if audit.similarity == "cosine" else "dot product"
    yield f"{_queries(count)} against {counted(audit.documents, 'document')}, by {similarity}."
    if audit.documents > named:
        yield f"The matrix names {named:,} of them, and the others are {_UNNAMED[audit.unnamed]}."
    if free := audit.task.judged.free:
        yield f"Free pairs ({free:,}) constrain nothing, and are left out of every ranking."
    yield f"The threshold is {audit.threshold}: {_RULES[audit.threshold]}."
    if audit.nothing_to_rank:
        yield f"Nothing to rank, for want of a positive or a negative: {_queries(audit.nothing_to_rank)}."
    if (outside := count - audit.nothing_to_rank - audit.audited) > 0:
        yield f"This is about a sample of {_queries(audit.audited)}; the other {outside:,} stay undecided."


def _failures(audit: Audit, model: Model) -> Iterator[str]:
    yield f"The model ranks {audit.ranked_correctly:,} of {_queries(audit.audited)} correctly."
    yield f"Measured recall@{model.top_k} is {model.measured.recall:.4f}, and nDCG@10 {model.measured.ndcg_at_10:.4f}."
    if audit.threshold == "zero":
        yield f"At threshold zero it gets {model.served:,} right."
    if failures := audit.audited - model.served:
        yield f"Of its {counted(failures, 'failure')}, a better query vector would do for"
        yield f"{model.better_query_would_do:,}, and the documents forbid {model.documents_forbid:,}."
        if model.undecided:
            yield f"For the other {model.undecided:,} that is undecided."
        elif model.documents_forbid == 0:
            yield "So the query side is at fault: no failure needs a new index."
        elif model.better_query_would_do == 0:
            yield "So the index is at fault: no query encoder can give these more than a negligible margin."
        yield "A failure is a query that the model is not proved to get right, so a tie is one."


def _model_margins(audit: Audit, model: Model) -> Table:
    """Of the worst query, under each kind of threshold."""
    low, high = model.lowest_positive, model.highest_negative
    worst = {
        "with a threshold for each query": np.nanmin(model.queries.margin),
        f"at the best global threshold, {(low + high) / 2:.3g}": (low - high) / 2,
        "at threshold zero": np.nanmin(model.queries.margin_at_zero),
    }
    lines = [[name, _signed(margin, audit)] for name, margin in worst.items()]
    title = f"The model's worst margin{among(audit, 'over')}, which is negative if a score is on the wrong side:"
    return Table(None, lines, title)


def _reach(audit: Audit) -> Iterator[str]:
    if audit.audited == 0:
        return
    yield f"With these documents, some query vector is proved to serve {audit.reachable:,} of {_queries(audit.audited)}"
    if audit.unreachable:
        unit = "" if audit.similarity == "cosine" else " of the mean length of the documents in the way"
        tolerance = np.format_float_scientific(NEGLIGIBLE, trim="-", exp_digits=1)
        yield f"(reachable), and none can serve {audit.unreachable:,} (unreachable)"
        yield f"with a margin above {tolerance}{unit}."
    else:
        yield "(reachable), and no query is proved unreachable."
    if unsolved := audit.audited - len(audit.witness.queries):
        yield f"No answer is stored for {_queries(unsolved)} (undecided); --resume continues the run."
    if open_ended := int((audit.verdicts[audit.witness.queries] == UNDECIDED).sum()):
        yield f"For {_queries(open_ended)} the stored answer proves neither verdict (undecided)."
    if audit.margin.lower > 0:
        lower, upper = at_least(audit.margin.lower, 6), at_most(audit.margin.upper, 6)
        yield f"The worst query's best margin{among(audit, 'over')} is between {lower} and {upper}."
    if fragile := int(((audit.verdicts == REACHABLE) & _too_close(audit)).sum()):
        yield f"For {_queries(fragile)} the best margin is so small that it may not survive float32:"
        yield "look for near-duplicate documents."


def _too_close(audit: Audit) -> NDArray[np.bool_]:
    """The best margin is within the error of a float32 score, or there is none."""
    return audit.query_margins.upper <= (audit.dim + 3) * 2.0**-24 * audit.longest


def _twins(audit: Audit) -> Iterator[str]:
    if twins := audit.twins:
        shown = "; ".join(
            f"{quoted(positive)} and {quoted(negative)} for {quoted(audit.task.matrix.query_id(row))}"
            for row, positive, negative in twins[:NAMED]
        )
        yield (
            f"For at least {_queries(audit.equal_vectors)}, a positive and a negative have equal vectors:"
            f" {shown}{'; ...' if len(twins) > NAMED else '.'}"
        )
        shrunk = audit.truncate or audit.quantize
        yield "Shrinking may have merged them." if shrunk else "Look for duplicate documents and missing judgements."


def _worst(audit: Audit, title: str, count: int, longest_id: int) -> Part:
    """Blocked ones first, led by the simplest. Then the model's worst failures, or the smallest best margins."""
    rows, margins, model = audit.witness.queries, audit.query_margins, audit.model
    if len(rows) == 0:
        return ""
    own = own_margins(audit)
    blocked = _too_close(audit)
    badness = np.where(blocked, -np.inf, margins.lower if own is None else own)[rows]
    head = ["query", "verdict", "best margin", *(["model's margin", "diagnosis"] if model else [])]
    lines: list[list[str]] = []
    notes = []
    for row in rows[
        np.lexsort((np.diff(audit.witness.weights.indptr), margins.lower[rows] > 0, badness))[:count]
    ].tolist():
        best = f">= {at_least(lower, 4)}" if (lower := margins.lower[row]) else f"<= {at_most(margins.upper[row], 1)}"
        lines.append([printable(audit.task.matrix.query_id(row), longest_id), str(audit.verdicts[row]), best])
        lines[-1] += [] if own is None else [_signed(own[row], audit), diagnosis(audit, row)]
        notes.append(_in_the_way(*audit.closest(row)) if blocked[row] else "")
    return Table(head, lines, title, "<<>><", notes)


def _in_the_way(positives: Sequence[str], negatives: Sequence[str]) -> str:
    sides = []
    for names, kind in ((positives, "relevant"), (negatives, "not relevant")):
        more = f" and {len(names) - NAMED:,} more" * (len(names) > NAMED)
        sides += [f"{kind} {', '.join(map(quoted, names[:NAMED]))}{more}"] * bool(names)
    return f"in the way: {'; '.join(sides)}"


def _benefits(audit: Audit) -> Iterator[str]:
    if audit.model and audit.model.benefits.lifted_margin:
        yield from _bought("The model's margin", audit.model.benefits, audit)
    elif audit.benefits.lifted_margin:
        yield from _bought("With the best query vectors, the margin", audit.benefits, audit)
    if audit.lipschitz is None:
        return
    if audit.quantize:
        yield "Quantization is discontinuous, so no perturbation radius is proved for quantized vectors."
        return
    # The worst query of all often has no margin, so this speaks of those that have one.
    own = own_margins(audit)
    held = audit.query_margins.lower if own is None else own
    whose = "that are reachable, with their best vectors," if own is None else "that the model serves"
    if len(held := held[held > 0]):
        distance = at_least(radius(float(held.min()), audit.lipschitz, audit.longest), 3)
        yield (
            f"If the encoders are {repr(audit.lipschitz).removesuffix('.0')}-Lipschitz with any cutting and scaling"
            f" to unit length included, the {_queries(len(held))} {whose} stay right while either the query or the"
            f" documents move by less than a radius of {distance} (Proposition 6)."
        )
    else:
        yield "No perturbation radius is proved: that takes a query vector with a margin."


def _bought(whose: str, benefits: Benefits, audit: Audit) -> Iterator[str]:
    yield (
        f"{whose} lifts to at least {at_least(benefits.lifted_margin, 3)} at threshold zero"
        f" in {audit.dim + 1} dimensions{among(audit, 'for')} (Proposition 2)."
    )
    if (least := benefits.smallest_subset) is not None:
        sizes = span(least, benefits.largest_subset)
        relevant = len(np.unique(audit.task.judged.positives.indices))
        yield (
            f"The queries{' with something to rank' * bool(audit.nothing_to_rank)} are all subsets of one size."
            f" So among the {relevant:,} documents that are relevant to some query, it proves every set of {sizes}"
            f" retrievable (Propositions 4 and 5)."
        )


def _ceiling(shrunk: bool) -> str:
    text = "Being reachable is only a ceiling, and even random vectors may reach it."
    if shrunk:
        text += " Without --queries, the audit can rule a size out but cannot recommend one."
    return f"{text} Pass --queries to see what the model really does."


def _signed(lower: float, audit: Audit) -> str:
    """A lower bound on a margin of the model's."""
    if -2 * PORTABLE * audit.task.model_scores(audit.witness.variant).error < lower <= 0:
        return "tie"
    return at_least(lower, 4) if lower >= 0 else f"-{at_most(-lower, 4)}"


def _aligned(part: Table) -> str:
    lines = table([part.head, *part.rows] if part.head else part.rows, part.alignments)
    for place, note in enumerate(part.notes, bool(part.head)):
        lines[place] += note and f"\n{_indented(note)}"
    return "\n".join([wrapped(part.title), *lines] if part.title else lines)


def _indented(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=" " * 6, subsequent_indent=" " * 8, break_on_hyphens=False)
