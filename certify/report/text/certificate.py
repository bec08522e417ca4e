"""A certificate as a few sentences and one table."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Any

from certify.measure.search import search_of
from certify.proof.certificate import Checked
from certify.proof.matrix import Matrix
from certify.proof.results import BestMargin, Bracket, InDimension, SignRank
from certify.proof.structure import identity_size, subset_size
from certify.proof.theory import consequences
from certify.questions.reduction import merge_duplicates
from certify.questions.stage import PLAN
from certify.report.numbers import at_least, at_most, counted, digits_for, gap_at_most, printable, quoted, span
from certify.report.text import dimensions
from certify.report.text.dimensions import rounded_bounds
from certify.report.text.layout import table, wrapped
from certify.report.text.losses import on_losses
from certify.solvers.training.engine import CLOSE, Seen

NAMED = 3  # ids in a sentence, on each side
CORE_SHARE = 0.9
SUM_ERROR = 1e-6  # above the rounding in a sum of the shares of a matrix's rows or columns
MOST_MERGED = 5_000_000  # rows and columns; merging takes memory for each, and a tiny file can declare very many

_RULES = {
    "global": "The threshold is global: every margin here is measured from one threshold for all pairs, at its best.",
    "per-query": "The threshold is per-query: every margin here is measured from each query's own best threshold.",
}
_WHY_STOPPED = {
    "stalled": "the solver stalled",
    "time limit": "time ran out",
    "interrupted": "the run was interrupted",
    "too large": "the matrix is too large",
}


def describe(certificate: Checked, theory: bool = False) -> str:
    parts = [describe_matrix(certificate.matrix), *map(" ".join, answers(certificate).values())]
    return "\n\n".join([*map(wrapped, parts), "\n".join(table(list(bracket_rows(certificate, theory))))])


def answers(certificate: Checked) -> dict[str, list[str]]:
    """The sentences about each section that it has, apart from audits."""
    found = {}
    if certificate.threshold != "zero":
        found["threshold"] = [_RULES[certificate.threshold]]
    if certificate.margin:
        found["margin"] = list(_best_margin(certificate.margin))
    if certificate.sign_rank:
        found["sign_rank"] = list(_sign_rank(certificate.sign_rank, certificate.embedding, certificate.threshold))
        if certificate.sign_rank.exact and not (certificate.embedding and certificate.embedding.exact):
            found["sign_rank"] += dimensions.on_integers(certificate)
    if certificate.embedding:
        found["embedding"] = list(dimensions.in_dimension(certificate, certificate.embedding))
    if certificate.curve:
        found["curve"] = list(dimensions.on_curve(certificate.curve, certificate.target))
    if certificate.losses:
        found["losses"] = list(on_losses(certificate.losses))
    return found


def describe_matrix(matrix: Matrix) -> str:
    count, size = matrix.shape
    text = f"{counted(count, 'query', 'queries')} x {counted(size, 'document')}"
    text += f", with {counted(int(matrix.positives.nnz), 'positive')}"
    text += f" and {counted(matrix.free, 'free pair')}." if matrix.free else "."
    return " ".join([text, *(_structure(matrix) if count + size <= MOST_MERGED else ())])


def _structure(matrix: Matrix) -> Iterator[str]:
    merged = merge_duplicates(matrix)
    count, size = merged.matrix.shape
    if smaller := (count, size) != matrix.shape:
        yield f"Merging equal and complementary rows and columns leaves {count:,} x {size:,}."
    if identity_size(merged):
        negated = (merged.queries.signs < 0).any() or (merged.documents.signs < 0).any()
        why = "" if negated else ": any two queries have the same relevant documents or none in common"
        disguised = f"It is only an identity matrix of size {size:,} in disguise{why}."
        yield disguised if smaller else "It is an identity matrix, up to order."
    elif k := subset_size(merged):
        rows = "the merged rows" if smaller else "its rows"
        yield f"Up to complement, {rows} are all {k}-subsets of {size:,} columns."


def shortfalls(certificate: Checked) -> Iterator[str]:
    """Why an answer is not tighter. This comes from the record, which is unchecked and may have any form."""
    margin, result = certificate.margin, certificate.embedding
    wide = margin is None or margin.gap > 0.01
    openings = {
        "margin": f"The bracket on the best margin is {'wide' if wide else 'wider than asked'}",
        "integers": "There are no integer vectors",
        "spectral bound": "The spectral bound is missing or loose",
    }
    if result and not result.vectors:
        openings["training"] = "Training ended without vectors"
    elif result:
        openings[PLAN] = "Fewer dimensions were trained, and padded with zeros"
    stages = certificate.record.get("stages")
    listed = stages if isinstance(stages, list) else ()
    for stage in {str(stage.get("name")): stage for stage in listed if isinstance(stage, dict)}.values():
        if str(stage.get("name")) in openings and str(stage.get("stop")) in _WHY_STOPPED:
            notes = stage.get("notes")
            detail = f": {printable(notes[-1], 160)}" if isinstance(notes, list) and notes else ""
            yield f"{openings[stage['name']]}, because {_WHY_STOPPED[stage['stop']]}{detail}."
    if result and result.margin.gap > CLOSE and (seen := search_of(certificate)):
        yield _on_more_time(seen)


def _on_more_time(seen: Seen) -> str:
    starts = (
        f"Measured, not proved: of {counted(seen.starts, 'independent start')}, {seen.finalists:,} got a long run and"
        f" {seen.close:,} came within {CLOSE:.0%} of the best margin found."
    )
    if seen.gain is not None and seen.gain >= CLOSE:
        outlook = "More time would probably help."
    elif seen.close > 1:
        outlook = "More time would probably add little."
    else:
        outlook = "No second start confirms the result, so more time may help."
    gain = "" if seen.gain is None else f" The last round gained {seen.gain:.1%}."
    return f"{starts}{gain} {outlook}"


def _best_margin(margin: BestMargin) -> Iterator[str]:
    lower, upper = rounded_bounds(margin)
    yield f"The best margin in any dimension is between {lower} and {upper}, a gap of {gap_at_most(margin.gap)}."
    if core := margin.hard_core:
        yield (
            f"On each side, the proof of the upper bound puts at least {CORE_SHARE:.0%} of its weight on"
            f" {_heaviest(core.queries, 'query', 'queries')} and {_heaviest(core.documents, 'document', 'documents')}."
        )


def _heaviest(members: Sequence[tuple[str, float]], singular: str, plural: str) -> str:
    if members[0][1] <= 1.001 * members[-1][1]:
        count, lead = len(members), "about evenly: "
    else:
        totals = accumulate(share for _, share in members)
        count, lead = 1 + sum(total < CORE_SHARE + SUM_ERROR for total in totals), "led by "
    names = ", ".join(quoted(name) for name, _ in members[: min(count, NAMED)])
    return f"{counted(count, singular, plural)} ({f'{lead}{names}, ...' if count > NAMED else names})"


def _sign_rank(rank: SignRank, asked: InDimension | None, threshold: str) -> Iterator[str]:
    if rank.lower == rank.upper:
        yield f"The sign rank is {rank.lower}: that is the least dimension that allows a positive margin."
    else:
        yield (
            f"The sign rank is between {rank.lower} and {rank.upper}: dimension {rank.upper} allows"
            f" a positive margin{f', and none below {rank.lower} does' * (rank.lower > 1)}."
        )
    if threshold != "zero":
        yield "That is at threshold zero, and a free one saves at most one dimension."
    if (refuted := rank.refutation) and not (asked and asked.refutation):
        yield f"Dimension {refuted.dim} fails: {dimensions.why_refuted(refuted)}"
    if rank.vectors is False and not rank.exact:
        yield "The upper bound comes without usable vectors."
        if threshold != "zero" and rank.upper_source == "embedding":
            yield "Those under a free threshold take one more coordinate to move it to zero."
    if ranking := rank.ranking:
        needed = span(ranking.lower, ranking.upper)
        yield f"Top-k ranking by dot product, where each query has a threshold of its own, takes dimension {needed}."


def bracket_rows(certificate: Checked, theory: bool = False) -> Iterator[tuple[str, str, str, str]]:
    def sources(bracket: Bracket[Any]) -> str:
        return f"{bracket.lower_source}, {bracket.upper_source}".replace("_", " ")

    yield f"threshold {certificate.threshold}" * (certificate.threshold != "zero"), "at least", "at most", "proved by"
    if margin := certificate.margin:
        digits = digits_for(margin.gap)
        least = at_least(1 / Fraction(margin.upper), digits)
        most = at_most(1 / Fraction(margin.lower), digits) if margin.lower else "-"
        yield "best margin", *rounded_bounds(margin), sources(margin)
        yield "margin complexity (1 / margin)", least, most, ""
        if margin.spectral_upper is not None:
            yield "unweighted spectral bound", "", at_most(margin.spectral_upper, digits), "spectral dual"
    if rank := certificate.sign_rank:
        yield "sign rank", str(rank.lower), str(rank.upper), sources(rank)
        for name, other in (("dimension for top-k ranking", rank.ranking), ("VC dimension", rank.vc_dimension)):
            if other:
                yield name, str(other.lower), str(other.upper), sources(other)
    for result in filter(None, [certificate.embedding, *(certificate.curve or ())]):
        yield f"margin in dimension {result.dim}", *rounded_bounds(result.margin), sources(result.margin)
    implied = consequences(certificate)
    if theory and implied.discrepancy:
        yield "discrepancy", *rounded_bounds(implied.discrepancy), "the best margin"
    if theory and (bits := implied.communication):
        yield "unbounded-error communication, bits", str(bits.lower), str(bits.upper), "the sign rank"
