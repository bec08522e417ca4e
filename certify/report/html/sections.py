"""The part of a report that is about one verified certificate."""

from collections.abc import Iterator
from fractions import Fraction

from certify.proof.certificate import Checked
from certify.proof.results import HardCore
from certify.report.figures.audit import audit_figure
from certify.report.figures.curve import curve_figure, dimension_figure
from certify.report.figures.matrix import MOST_NAMED, cell_shape, core_figure, matrix_figure
from certify.report.figures.query_margins import draw_query_margins
from certify.report.html.answer import LISTED, LONGEST_ID, answer, of_audits
from certify.report.html.markup import Markup, joined, picture, table, tag
from certify.report.html.proof_sources import grounds
from certify.report.numbers import at_least, at_most, counted, printable
from certify.report.spread import largest, margins_of_audit, margins_of_vectors
from certify.report.text.audit_sizes import size_of
from certify.report.text.certificate import shortfalls

TIE = 1e-4  # margins this close to the least one, in proportion, single out no query

_ZERO = " A lower bound of 0 means that no positive margin is proved."
_SORTED = "Each line is sorted by itself."


def chapter(certificate: Checked, heading: str, pictures: bool) -> Markup:
    """`heading` is the element for the titles of its sections. A section with nothing to show is left out."""
    sections = {
        "What each size keeps": _sizes(certificate, pictures),
        "The matrix and its hard core" if _core(certificate) else "The matrix": _matrix(certificate, pictures),
        "The margin against the dimension": _dimensions(certificate, pictures),
        "The margins of single queries": _queries(certificate, pictures),
        "What the proofs rest on": _grounds(certificate),
    }
    parts = list(answer(certificate))
    for title, content in sections.items():
        if found := list(content):
            parts += [tag(heading, title), *found]
    if remarks := list(shortfalls(certificate)):
        label = tag("strong", "Unchecked, from the file's record: ")
        parts.append(tag("aside", tag("p", label, " ".join(remarks)), class_="unchecked"))
    return joined(parts, "\n")


def _core(certificate: Checked) -> HardCore | None:
    core = certificate.margin and certificate.margin.hard_core
    return core if core and core.queries and core.documents else None


def _matrix(certificate: Checked, pictures: bool) -> Iterator[Markup]:
    core, parts = _core(certificate), []
    if pictures:
        tall, wide = cell_shape(certificate.matrix)
        caption = "The matrix in its own order, counted from 0."
        if tall * wide > 1:
            caption += (
                f" A cell covers up to {counted(tall, 'query', 'queries')} x {counted(wide, 'document')}."
                " It is blue if it holds a positive, and darker for a larger share."
            )
        parts.append(picture(matrix_figure(certificate), "The positives of the matrix", caption))
    if core:
        yield tag(
            "p",
            "The hard core is the queries and documents that carry weight in the proof of the best margin's upper end:"
            f" {counted(len(core.queries), 'query', 'queries')} and {counted(len(core.documents), 'document')} in all."
            " They alone force that end. Another proof might weigh them differently.",
        )
        if pictures:
            cut = max(len(core.queries), len(core.documents)) > MOST_NAMED
            caption = f"The hard core by id{f', cut to its {MOST_NAMED} heaviest lines on a side' * cut}."
            parts.append(picture(core_figure(certificate), "The heaviest part of the hard core", caption))
        for side, members in (("queries", core.queries), ("documents", core.documents)):
            rows = [(_id(name), f"{at_least(100 * Fraction(weight), 3)}%") for name, weight in members[:LISTED]]
            parts.append(table((f"heaviest {side}", "weight"), rows, ("id", "number")))
    if parts:
        yield tag("div", *parts, class_="beside")


def _dimensions(certificate: Checked, pictures: bool) -> Iterator[Markup]:
    if pictures and (certificate.curve or certificate.embedding or (certificate.margin and certificate.sign_rank)):
        caption = "A lower bound holds in every larger dimension, and an upper bound in every smaller one." + _ZERO
        if not certificate.curve and certificate.margin:
            caption += (
                f" Dimension {min(certificate.matrix.shape):,}, the matrix's shorter side, reaches the best margin."
            )
        figure = (curve_figure if certificate.curve else dimension_figure)(certificate)
        yield picture(figure, "The bounds on the margin in each dimension", caption)


def _sizes(certificate: Checked, pictures: bool) -> Iterator[Markup]:
    yield from of_audits(certificate, "sizes")
    if pictures and certificate.audits and len(certificate.audits) > 1:
        caption = "Each point is one audited variant. The lines between them only guide the eye."
        yield picture(audit_figure(certificate), "What each variant keeps, against its bytes", caption, "wide")


def _queries(certificate: Checked, pictures: bool) -> Iterator[Markup]:
    description = "The margins of the queries, sorted"
    if spread := margins_of_vectors(certificate):
        count, served = len(spread.rows), int((spread.lower > 0).sum())
        text = (
            f"The stored vectors for dimension {spread.dim:,} are proved to give {served:,} of"
            f" {counted(count, 'query', 'queries')} a positive margin at threshold zero."
        )
        bounds = [(spread.lower, at_least)]
        if spread.upper is not None:
            text += " The upper bounds hold for any query vector, but only against these document vectors."
            bounds.append((spread.upper, at_most))
        text += _ZERO * (served < count)
        if (tied := int((spread.lower <= spread.lower.min() * (1 + TIE)).sum())) > LISTED:
            text += f" {tied:,} queries share the least lower bound, to within {TIE:.2%}."
        yield tag("p", text)
        rows = [
            (_id(certificate.matrix.query_id(row)), *(rounded(float(ends[row])) for ends, rounded in bounds))
            for row in spread.worst(LISTED).tolist()
        ]
        head = ("worst queries", "at least", "at most")[: 1 + len(bounds)]
        drawn = picture(draw_query_margins(spread), description, _SORTED * (len(bounds) > 1)) if pictures else ""
        yield tag("div", drawn, table(head, rows, ("id", *["number"] * len(bounds))), class_="beside")
    if pictures and certificate.audits and (spread := margins_of_audit(audit := largest(certificate.audits))):
        caption = f"The audited queries at {size_of(audit)}, threshold {audit.threshold}. {_SORTED}"
        yield picture(draw_query_margins(spread), description, caption + _ZERO * bool((spread.lower <= 0).any()))
    yield from of_audits(certificate, "queries")


def _grounds(certificate: Checked) -> Iterator[Markup]:
    if rows := grounds(certificate):
        yield tag(
            "div", table(("witness", "proves", "what it is"), rows, ("short", "prose", "prose")), class_="grounds"
        )
    digests = {"the matrix's entries": certificate.matrix.sha256, "its ids": certificate.matrix.ids_sha256}
    named = [
        *digests.items(),
        *(("the document vectors", audit.documents_sha256) for audit in certificate.audits or ()),
    ]
    for name, digest in dict.fromkeys(named):
        if digest:
            yield tag("p", f"SHA-256 of {name}: ", tag("code", digest), class_="digest quiet")


def _id(name: str) -> str:
    return printable(name, LONGEST_ID)
