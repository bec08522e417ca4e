"""A certificate as a few sentences and one table."""

import re
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Any

from certify.proof.certificate import Checked
from certify.proof.matrix import Matrix
from certify.proof.results import BestMargin, Bracket, SignRank
from certify.proof.theory import consequences
from certify.questions.structure import structure
from certify.report.numbers import at_least, at_most, counted, digits_for, gap_at_most, printable
from certify.report.text import dimensions
from certify.report.text.dimensions import ends, quoted

NAMED = 3  # ids in a sentence, on each side
CORE_SHARE = 0.9

_WHY_STOPPED = {
    "stalled": "the solver stalled",
    "time limit": "time ran out",
    "interrupted": "the run was interrupted",
    "too large": "the matrix is too large",
}


def describe(certificate: Checked, theory: bool = False) -> str:
    parts = [describe_matrix(certificate.matrix), *map(" ".join, answers(certificate).values())]
    return "\n\n".join([*map(wrapped, parts), table(list(bracket_rows(certificate, theory)))])


def answers(certificate: Checked) -> dict[str, list[str]]:
    """The sentences about each section that it has, apart from audits."""
    found = {}
    if certificate.margin:
        found["margin"] = list(_best_margin(certificate.margin))
    if certificate.sign_rank:
        found["sign_rank"] = list(_sign_rank(certificate.sign_rank))
    if certificate.embedding:
        found["embedding"] = list(dimensions.in_dimension(certificate, certificate.embedding))
    if certificate.curve:
        found["curve"] = list(dimensions.on_curve(certificate.curve, certificate.target))
    return found


def latex(certificate: Checked, theory: bool = False) -> str:
    """The table of brackets as a LaTeX tabular, which needs no package. `theory` adds what follows from them."""

    def number(text: str) -> str:
        return "$" + re.sub(r"e\+?(-?\d+)$", r" \\cdot 10^{\1}", text) + "$" if text[:1].isdigit() else text

    head, *rows = (
        f"{name} & {number(low)} & {number(high)} & {why} \\\\"
        for name, low, high, why in bracket_rows(certificate, theory)
    )
    return "\n".join([r"\begin{tabular}{lrrl}", r"\hline", head, r"\hline", *rows, r"\hline", r"\end{tabular}"])


def wrapped(paragraph: str) -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    return textwrap.fill(paragraph, width, break_on_hyphens=False, break_long_words=False)


def describe_matrix(matrix: Matrix) -> str:
    (count, size), found = matrix.shape, structure(matrix)
    text = f"{counted(count, 'query', 'queries')} x {counted(size, 'document')}"
    text += f", with {counted(int(matrix.positives.nnz), 'positive')}"
    text += f" and {counted(matrix.free, 'free pair')}." if matrix.free else "."
    if found.merged_shape != matrix.shape:
        text += " Merging equal and complementary rows and columns leaves {:,} x {:,}.".format(*found.merged_shape)
    if found.identity and (found.identity,) * 2 == matrix.shape:
        text += " It is an identity matrix, up to order."
    elif found.identity:
        text += f" It is only an identity matrix of size {found.identity:,} in disguise"
        text += "." if found.complements else ": any two queries have the same relevant documents or none in common."
    elif found.subsets:
        text += f" Up to complement, its rows are all {found.subsets}-subsets of {found.merged_shape[1]:,} columns."
    return text


def shortfalls(certificate: Checked) -> Iterator[str]:
    """Why an answer is not tighter. This comes from the record, which is unchecked and may have any form."""
    margin, result = certificate.margin, certificate.embedding
    wide = margin is None or margin.gap > 0.01
    openings = {
        "margin": f"The bracket on the best margin is {'wide' if wide else 'wider than asked'}",
        "spectral bound": "The spectral bound is missing or loose",
    }
    if result and not result.vectors:
        openings["training"] = "Training ended without vectors"
    stages = certificate.record.get("stages")
    listed = stages if isinstance(stages, list) else ()
    for stage in {str(stage.get("name")): stage for stage in listed if isinstance(stage, dict)}.values():
        if str(stage.get("name")) in openings and str(stage.get("stop")) in _WHY_STOPPED:
            notes = stage.get("notes")
            detail = f": {printable(notes[-1], 160)}" if isinstance(notes, list) and notes else ""
            yield f"{openings[stage['name']]}, because {_WHY_STOPPED[stage['stop']]}{detail}."


def _best_margin(margin: BestMargin) -> Iterator[str]:
    lower, upper = ends(margin)
    yield f"The best margin in any dimension is between {lower} and {upper}, a gap of {gap_at_most(margin.gap)}."
    if core := margin.hard_core:
        yield (
            f"What holds it down is {_heaviest(core.queries, 'query', 'queries')}"
            f" and {_heaviest(core.documents, 'document', 'documents')}:"
            f" they carry at least {CORE_SHARE:.0%} of the weight in the proof."
        )


def _heaviest(members: Sequence[tuple[str, float]], singular: str, plural: str) -> str:
    if members[0][1] <= 1.001 * members[-1][1]:
        count, lead = len(members), "all alike: "
    else:
        count, lead = 1 + sum(total < CORE_SHARE for total in accumulate(share for _, share in members)), "led by "
    names = ", ".join(quoted(name) for name, _ in members[: min(count, NAMED)])
    return f"{counted(count, singular, plural)} ({f'{lead}{names}, ...' if count > NAMED else names})"


def _sign_rank(rank: SignRank) -> Iterator[str]:
    if rank.lower == rank.upper:
        yield f"The sign rank is {rank.lower}: that is the least dimension that allows a positive margin."
    else:
        yield (
            f"The sign rank is between {rank.lower} and {rank.upper}: dimension {rank.upper} allows"
            f" a positive margin{f', and none below {rank.lower} does' * (rank.lower > 1)}."
        )
    if rank.vectors is False:
        yield (
            f"No usable vectors exist for dimension {rank.upper} in this certificate: the bound is proved"
            " without them, and float64 tends to lose the vectors behind such a proof."
        )
    if ranking := rank.ranking:
        needed = ranking.lower if ranking.gap == 0 else f"{ranking.lower} to {ranking.upper}"
        yield f"Top-k ranking by dot product, where each query has a threshold of its own, takes dimension {needed}."


def bracket_rows(certificate: Checked, theory: bool = False) -> Iterator[tuple[str, str, str, str]]:
    def sources(bracket: Bracket[Any]) -> str:
        return f"{bracket.lower_source}, {bracket.upper_source}".replace("_", " ")

    yield "", "at least", "at most", "proved by"
    if margin := certificate.margin:
        digits = digits_for(margin.gap)
        least = at_least(1 / Fraction(margin.upper), digits)
        most = at_most(1 / Fraction(margin.lower), digits) if margin.lower else "-"
        yield "best margin", *ends(margin), sources(margin)
        yield "margin complexity (1 / margin)", least, most, ""
        if margin.spectral_upper is not None:
            yield "unweighted spectral bound", "", at_most(margin.spectral_upper, digits), "spectral dual"
    if rank := certificate.sign_rank:
        yield "sign rank", str(rank.lower), str(rank.upper), sources(rank)
        for name, other in (("dimension for top-k ranking", rank.ranking), ("VC dimension", rank.vc_dimension)):
            if other:
                yield name, str(other.lower), str(other.upper), sources(other)
    for result in filter(None, [certificate.embedding, *(certificate.curve or ())]):
        yield f"margin in dimension {result.dim}", *ends(result.margin), sources(result.margin)
    implied = consequences(certificate)
    if theory and implied.discrepancy:
        yield "discrepancy", *ends(implied.discrepancy), "the best margin"
    if theory and (bits := implied.communication):
        yield "unbounded-error communication, bits", str(bits.lower), str(bits.upper), "the sign rank"


def table(rows: Sequence[tuple[str, str, str, str]]) -> str:
    name, lower, upper, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(f"  {a:<{name}}  {b:>{lower}}  {c:>{upper}}  {d}".rstrip() for a, b, c, d in rows)
