"""A certificate as a few sentences and one table."""

import json
import shutil
import textwrap
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Any

from certify.proof.certificate import Certificate
from certify.proof.matrix import Matrix
from certify.proof.results import BestMargin, Bracket, InDimension
from certify.proof.shattering import ShatteredSet
from certify.questions.structure import structure
from certify.report.numbers import at_least, at_most, counted, digits_for, gap_at_most, printable

NAMED = 3  # ids in a sentence, on each side
CORE_SHARE = 0.9

_WHY_STOPPED = {
    "stalled": "the solver stalled",
    "time limit": "time ran out",
    "interrupted": "the run was interrupted",
    "too large": "the matrix is too large",
}


def describe(certificate: Certificate) -> str:
    parts = [describe_matrix(certificate.matrix)]
    if certificate.margin:
        parts.append(" ".join(_best_margin(certificate.margin)))
    if certificate.sign_rank:
        parts.append(_sign_rank(certificate.sign_rank))
    if certificate.embedding:
        parts.append(" ".join(_in_dimension(certificate, certificate.embedding)))
    return "\n\n".join([*map(wrapped, parts), _table(list(_rows(certificate)))])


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


def shortfalls(certificate: Certificate) -> Iterator[str]:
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
    for stage in stages if isinstance(stages, list) else ():
        if isinstance(stage, dict) and str(stage.get("name")) in openings and str(stage.get("stop")) in _WHY_STOPPED:
            notes = stage.get("notes")
            detail = f": {printable(notes[-1], 160)}" if isinstance(notes, list) and notes else ""
            yield f"{openings[stage['name']]}, because {_WHY_STOPPED[stage['stop']]}{detail}."


def _best_margin(margin: BestMargin) -> Iterator[str]:
    lower, upper = _ends(margin)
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
    names = ", ".join(_quoted(name) for name, _ in members[: min(count, NAMED)])
    return f"{counted(count, singular, plural)} ({f'{lead}{names}, ...' if count > NAMED else names})"


def _quoted(name: str) -> str:
    return printable(json.dumps(printable(name, 44), ensure_ascii=False))


def _sign_rank(rank: Bracket[int]) -> str:
    if rank.lower == rank.upper:
        return f"The sign rank is {rank.lower}: that is the least dimension that allows a positive margin."
    return (
        f"The sign rank is between {rank.lower} and {rank.upper}: dimension {rank.upper} allows"
        f" a positive margin{f', and none below {rank.lower} does' * (rank.lower > 1)}."
    )


def _in_dimension(certificate: Certificate, result: InDimension) -> Iterator[str]:
    dim, margin = result.dim, result.margin
    if result.verdict == "impossible":
        yield f"Dimension {dim} is impossible at threshold zero: {_shattering(certificate)}"
    elif result.vectors and margin.lower > 0:
        share = at_least(100 * Fraction(margin.lower) / Fraction(margin.upper), 3 if margin.gap < 0.01 else 2)
        yield (
            f"Dimension {dim} is enough: the stored vectors have a margin of at least {_ends(margin)[0]}"
            f" at threshold zero, and keep at least {share}% of the best possible margin."
        )
        yield from _precision(margin.lower, dim)
    else:
        if result.verdict == "feasible":
            yield f"Dimension {dim} is enough for a positive margin, but no vectors that have one were found."
        else:
            yield f"Whether dimension {dim} is enough is unknown: no vectors were found, and no proof that none exist."
        if result.query_margins:
            reached = int((result.query_margins.lower > 0).sum())
            yield f"The trained documents serve at least {reached:,} of the {certificate.matrix.shape[0]:,} queries."


def _precision(margin: float, dim: int) -> Iterator[str]:
    """Rounding unit vectors moves a score by about 2 u, and summing their products by up to dim u."""
    if margin <= (dim + 3) * 2.0**-24:
        yield "So small a margin needs float64: it may not survive float32."
    elif margin <= 3 * 2.0**-11:
        yield "So small a margin needs float32: it may not survive float16."


def _shattering(certificate: Certificate) -> str:
    sets = (witness for witness in certificate.witnesses if isinstance(witness, ShatteredSet))
    found, matrix = max(sets, key=lambda witness: len(witness.members)), certificate.matrix
    name = matrix.query_id if found.transposed else matrix.document_id
    members, others = ("queries", "documents") if found.transposed else ("documents", "queries")
    ids = ", ".join(_quoted(name(int(member))) for member in found.members)
    return (
        f"{len(found.members)} {members} ({ids}) are shattered. The {others} show every pattern on them"
        f" or its opposite, which takes {len(found.members)} dimensions."
    )


def _ends(bracket: Bracket[float]) -> tuple[str, str]:
    digits = digits_for(bracket.gap)
    return at_least(bracket.lower, digits), at_most(bracket.upper, digits)


def _rows(certificate: Certificate) -> Iterator[tuple[str, str, str, str]]:
    def sources(bracket: Bracket[Any]) -> str:
        return f"{bracket.lower_source}, {bracket.upper_source}".replace("_", " ")

    yield "", "at least", "at most", "proved by"
    if margin := certificate.margin:
        digits = digits_for(margin.gap)
        least = at_least(1 / Fraction(margin.upper), digits)
        most = at_most(1 / Fraction(margin.lower), digits) if margin.lower else "-"
        yield "best margin", *_ends(margin), sources(margin)
        yield "margin complexity (1 / margin)", least, most, ""
        if margin.spectral_upper is not None:
            yield "unweighted spectral bound", "", at_most(margin.spectral_upper, digits), "spectral dual"
    if rank := certificate.sign_rank:
        yield "sign rank", str(rank.lower), str(rank.upper), sources(rank)
    if result := certificate.embedding:
        yield f"margin in dimension {result.dim}", *_ends(result.margin), sources(result.margin)


def _table(rows: Sequence[tuple[str, str, str, str]]) -> str:
    name, lower, upper, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(f"  {a:<{name}}  {b:>{lower}}  {c:>{upper}}  {d}".rstrip() for a, b, c, d in rows)
