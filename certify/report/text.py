"""A certificate as a few sentences and one table."""

import shutil
import textwrap
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Any

from certify.proof.certificate import Certificate
from certify.proof.matrix import Matrix
from certify.proof.results import BestMargin, Bracket, HardCore, InDimension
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
        parts.append(" ".join(_best_margin(certificate, certificate.margin)))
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
        text += (
            f" It is only an identity matrix of size {found.identity:,} in disguise:"
            " any two queries have the same relevant documents or none in common."
        )
    elif found.subsets:
        text += f" Its queries are all {found.subsets}-subsets of {found.merged_shape[1]:,} documents."
    return text


def _best_margin(certificate: Certificate, margin: BestMargin) -> Iterator[str]:
    lower, upper = _ends(margin)
    yield f"The best margin in any dimension is between {lower} and {upper}, a gap of {gap_at_most(margin.gap)}."
    if why := _why_stopped(certificate, "margin"):
        yield f"The bracket is {'wide' if margin.gap > 0.01 else 'wider than asked'}, because {why}."
    if margin.hard_core and margin.upper < 1:
        yield _hard_core(margin.hard_core)
    if margin.spectral_upper is None and (why := _why_stopped(certificate, "spectral bound")):
        yield f"There is no spectral bound, because {why}."


def _hard_core(core: HardCore) -> str:
    def group(members: Sequence[tuple[str, float]], singular: str, plural: str) -> str:
        names = [printable(name, 44) for name, _ in members[:NAMED]]
        if members[0][1] <= 1.001 * members[-1][1]:
            count, joint = len(members), "equally: "
        else:
            count = 1 + sum(total < CORE_SHARE for total in accumulate(weight for _, weight in members))
            joint = "most: "
        return f"{counted(count, singular, plural)} ({joint}{', '.join(names[:count])}{', ...' * (count > NAMED)})"

    queries, documents = (group(core.queries, "query", "queries"), group(core.documents, "document", "documents"))
    return f"It is no larger because of {queries} and {documents}, which carry {CORE_SHARE:.0%} or more of the proof's weight."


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
        if why := _why_stopped(certificate, "training"):
            yield f"Training ended because {why}."
        if result.query_margins:
            reached = int((result.query_margins.lower > 0).sum())
            yield f"The trained documents serve {reached:,} of the {certificate.matrix.shape[0]:,} queries."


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
    ids = ", ".join(printable(name(int(member)), 44) for member in found.members)
    return (
        f"{len(found.members)} {members} ({ids}) are shattered. The {others} show every pattern on them"
        f" or its opposite, which takes {len(found.members)} dimensions."
    )


def _why_stopped(certificate: Certificate, name: str) -> str | None:
    """From the record, which is unchecked and may have any form."""
    stages: Any = certificate.record.get("stages")
    for stage in stages if isinstance(stages, list) else ():
        if isinstance(stage, dict) and stage.get("name") == name and str(stage.get("stop")) in _WHY_STOPPED:
            notes = stage.get("notes") if isinstance(stage.get("notes"), list) else None
            return _WHY_STOPPED[stage["stop"]] + (f" ({printable(notes[-1], 160)})" if notes else "")
    return None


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
