"""Many certificates side by side."""

from collections.abc import Iterable
from dataclasses import dataclass

from certify.proof.audit.results import Audit
from certify.proof.certificate import Checked
from certify.report.numbers import span
from certify.report.query_margins import headline
from certify.report.text.audit_sizes import label_of
from certify.report.text.dimensions import rounded_bounds

Cells = dict[str, str]  # by the label of their column


@dataclass(frozen=True)
class Entry:
    """The little that a comparison needs, so that the witnesses of many certificates need not stay in memory."""

    name: str
    brackets: list[Cells]  # one row, or none if it is only an audit
    audits: list[Cells]  # a row for each variant
    best: tuple[float, float] | None
    in_dimension: tuple[float, float] | None
    dim: int | None


def entry(name: str, certificate: Checked) -> Entry:
    best, rank, result = certificate.margin, certificate.sign_rank, headline(certificate)
    cells = {
        "queries x documents": "{:,} x {:,}".format(*certificate.matrix.shape),
        "threshold": certificate.threshold if best or result else "",
        "best margin": span(*rounded_bounds(best)) if best else "",
        "sign rank": span(rank.lower, rank.upper) if rank else "",
        "dimension": ", ".join(filter(None, [f"{result.dim}: {result.verdict}", result.quantize])) if result else "",
        "margin in it": span(*rounded_bounds(result.margin)) if result else "",
    }
    audits = list(map(_audit_cells, certificate.audits or ()))
    spans = [(part.lower, min(part.upper, 1)) if part else None for part in (best, result.margin if result else None)]
    brackets = [cells] if best or rank or result or not audits else []
    return Entry(name, brackets, audits, spans[0], spans[1], result.dim if result else None)


def rows(named: Iterable[tuple[str, list[Cells]]]) -> list[dict[str, object]]:
    """One table from each certificate's name and rows, with its number from 1. Empty columns are left out.

    So is the threshold, if it is zero throughout.
    """
    found = [(number, name, cells) for number, (name, own) in enumerate(named, 1) for cells in own]
    filled = {label for _, _, cells in found for label, cell in cells.items() if cell and cell != "zero"}
    return [
        {"number": number, "name": name, "cells": {label: cell for label, cell in cells.items() if label in filled}}
        for number, name, cells in found
    ]


def _audit_cells(audit: Audit) -> Cells:
    return {
        "rule": f"{audit.similarity}, {audit.threshold}" + f", goal {audit.goal}" * (audit.goal != "all"),
        "size": label_of(audit),
        "audited": f"{audit.audited:,}",
        "reachable": f"{audit.reachable:,}",
        "unreachable": f"{audit.unreachable:,}",
        "ranked correctly": f"{audit.ranked_correctly:,}" if audit.model else "",
        "binary nDCG@10, measured": f"{audit.model.measured.ndcg_at_10:.4f}" if audit.model else "",
    }
