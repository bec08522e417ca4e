"""The values of certificate.html: the sections of a report that are about one verified certificate."""

from collections.abc import Iterator
from fractions import Fraction

from certify.measure.audit.record import measurements_of
from certify.proof.audit.results import largest
from certify.proof.certificate import Checked
from certify.proof.results import InDimension, Refuted, SignRank
from certify.report.figures.audit import audit_figure
from certify.report.figures.common import svg_uri
from certify.report.figures.curve import curve_figure, dimension_figure, full_dimension
from certify.report.figures.matrix import (
    MOST_NAMED,
    MOST_REFUTED,
    cell_shape,
    core_figure,
    matrix_figure,
    refutation_figure,
)
from certify.report.figures.query_margins import draw_query_margins
from certify.report.figures.sizes import sizes_figure
from certify.report.figures.turns import turns_figure, turns_in
from certify.report.html.answer import LISTED, LONGEST_ID, answer
from certify.report.html.proof_sources import proof_sources
from certify.report.numbers import at_least, at_most, printable
from certify.report.parts import UNDER
from certify.report.query_margins import QueryMargins, margins_of_audit, margins_of_vectors
from certify.report.text.certificate import shortfalls

TIE = 1e-4  # margins this close to the least one, in proportion, single out no query


def sections(certificate: Checked, pictures: bool) -> dict[str, object]:
    matrix, margins, core = certificate.matrix, margins_of_vectors(certificate), _hard_core(certificate)
    refuted = _refutation(certificate)
    return answer(certificate) | {
        "core": core,
        "refuted": refuted and _named(refuted),
        "queries": margins and _queries(certificate, margins),
        "pictures": dict(_pictures(certificate, bool(core), margins)) if pictures else {},
        "proof_sources": proof_sources(certificate),
        "digests": {"entries": matrix.sha256, "ids": matrix.ids_sha256},
        "vector_digests": [audit.documents_sha256 for audit in certificate.audits or ()],
        "shortfalls": list(shortfalls(certificate)),
    }


def _hard_core(certificate: Checked) -> dict[str, object] | None:
    core = certificate.margin and certificate.margin.hard_core
    if not (core and core.queries and core.documents):
        return None
    heaviest = {
        side: [(printable(name, LONGEST_ID), f"{at_least(100 * Fraction(weight), 3)}%") for name, weight in members]
        for side, members in (("queries", core.queries[:LISTED]), ("documents", core.documents[:LISTED]))
    }
    return {"queries": len(core.queries), "documents": len(core.documents), "heaviest": heaviest}


def _refutation(certificate: Checked) -> Refuted | None:
    """Every section that names one names the same."""
    sections = filter(None, [certificate.sign_rank, certificate.embedding, *(certificate.curve or ())])
    return next(
        (own.refutation for own in sections if isinstance(own, SignRank | InDimension) and own.refutation), None
    )


def _named(refuted: Refuted) -> dict[str, object]:
    sides = {"queries": refuted.queries, "documents": refuted.documents}
    return {"dim": refuted.dim} | {side: [printable(name, LONGEST_ID) for name in ids] for side, ids in sides.items()}


def _queries(certificate: Checked, margins: QueryMargins) -> dict[str, object]:
    lower, upper = margins.lower, margins.upper
    worst = [
        [printable(certificate.matrix.query_id(row), LONGEST_ID), at_least(float(lower[row]))]
        + ([] if upper is None else [at_most(float(upper[row]))])
        for row in margins.worst(LISTED).tolist()
    ]
    return {
        "dim": margins.dim,
        "under": UNDER["zero" if certificate.threshold == "zero" else "per-query"],
        "count": len(lower),
        "served": int((lower > 0).sum()),
        "tied": int((lower <= lower.min() * (1 + TIE)).sum()),
        "tie": f"{TIE:.2%}",
        "bounded_above": upper is not None,
        "worst": worst,
    }


def _pictures(certificate: Checked, core: bool, margins: QueryMargins | None) -> Iterator[tuple[str, object]]:
    """By name: each picture that applies, and the numbers that its caption quotes."""
    best, curve, audits = certificate.margin, certificate.curve, certificate.audits or ()
    yield "matrix", {"uri": svg_uri(matrix_figure(certificate)), "cell": cell_shape(certificate.matrix)}
    if core:
        yield "core", {"uri": svg_uri(core_figure(certificate)), "most": MOST_NAMED}
    if refuted := _refutation(certificate):
        yield "refutation", {"uri": svg_uri(refutation_figure(certificate.matrix, refuted)), "most": MOST_REFUTED}
    if curve or certificate.embedding or (best and certificate.sign_rank):
        uri = svg_uri((curve_figure if curve else dimension_figure)(certificate))
        yield "dimensions", {"uri": uri, "full": full_dimension(certificate) if best and not curve else None}
    if margins:
        yield "queries", {"uri": svg_uri(draw_query_margins(margins))}
    found = measurements_of(certificate)
    if found and found.control and turns_in(found):
        yield "turns", {"uri": svg_uri(turns_figure(certificate))}
    if found and found.sizes:
        yield "indexes", {"uri": svg_uri(sizes_figure(found.sizes))}
    elif len(audits) > 1:
        yield "sizes", {"uri": svg_uri(audit_figure(certificate))}
    if audits and (audited := margins_of_audit(audit := largest(audits))):
        uri = svg_uri(draw_query_margins(audited))
        yield "audited", {"uri": uri, "threshold": audit.threshold, "all_served": bool((audited.lower > 0).all())}
