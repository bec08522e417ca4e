"""Many certificates side by side."""

from dataclasses import dataclass

from certify.proof.audit.results import Audit
from certify.proof.certificate import Checked
from certify.proof.results import Bracket
from certify.report.spread import headline
from certify.report.text.audit_sizes import label_of
from certify.report.text.dimensions import ends

COLUMNS = ("queries x documents", "best margin", "sign rank", "dimension", "margin in it")
AUDIT_COLUMNS = ("rule", "size", "audited", "reachable", "unreachable", "ranked correctly", "nDCG@10, measured")


@dataclass(frozen=True)
class Entry:
    """The little that a comparison needs, so that the witnesses of many certificates need not stay in memory."""

    name: str
    cells: tuple[str, ...]  # one for each of COLUMNS, or none if it is only an audit
    audits: tuple[tuple[str, ...], ...]  # for each variant, one for each of AUDIT_COLUMNS
    best: tuple[float, float] | None
    in_dimension: tuple[float, float] | None
    dim: int | None


def entry(name: str, certificate: Checked) -> Entry:
    best, rank, result = certificate.margin, certificate.sign_rank, headline(certificate)
    cells = (
        "{:,} x {:,}".format(*certificate.matrix.shape),
        _span(best) if best else "",
        " to ".join(map(str, sorted({rank.lower, rank.upper}))) if rank else "",
        f"{result.dim}: {result.verdict}" + f", {result.quantize}" * bool(result.quantize) if result else "",
        _span(result.margin) if result else "",
    )
    audits = tuple(map(_audit_cells, certificate.audits or ()))
    spans = [(part.lower, min(part.upper, 1)) if part else None for part in (best, result.margin if result else None)]
    row = cells if any(cells[1:]) or not audits else ()
    return Entry(name, row, audits, spans[0], spans[1], result.dim if result else None)


def _audit_cells(audit: Audit) -> tuple[str, ...]:
    counts = (f"{count:,}" for count in (audit.audited, audit.reachable, audit.unreachable))
    own = (f"{audit.ranked_correctly:,}", f"{audit.model.measured.ndcg_at_10:.4f}") if audit.model else ("", "")
    return f"{audit.similarity}, {audit.threshold}", label_of(audit), *counts, *own


def _span(bracket: Bracket[float]) -> str:
    return " to ".join(dict.fromkeys(ends(bracket)))
