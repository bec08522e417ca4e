"""Many certificates side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from certify.errors import InputError
from certify.proof.audit.results import Audit
from certify.proof.certificate import Checked
from certify.proof.results import Bracket
from certify.report.audit_sizes import label_of
from certify.report.dimensions import ends
from certify.report.plots import LIMIT, REACHED, WIDTH, name_ticks
from certify.report.spread import headline

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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


def comparison_figure(certificates: Mapping[str, Checked]) -> "Figure":
    """The brackets on the best margin and on the margin in one dimension, for certificates by name."""
    if not isinstance(certificates, Mapping) or not all(isinstance(c, Checked) for c in certificates.values()):
        raise InputError("a comparison needs a dict from names to certificates")
    return draw_comparison([entry(str(name), certificate) for name, certificate in certificates.items()])


def draw_comparison(entries: Sequence[Entry]) -> "Figure":
    from matplotlib.figure import Figure

    shown = [one for one in entries if one.best or one.in_dimension]
    if not shown:
        raise InputError("none of the certificates holds a margin")
    figure = Figure(figsize=(WIDTH + 1, 1.2 + 0.32 * len(shown)), layout="constrained")
    axes = figure.subplots()
    best = [(place - 0.17, one.best) for place, one in enumerate(shown)]
    limited = [(place + 0.17, one.in_dimension) for place, one in enumerate(shown)]
    for brackets, colour, label in ((best, LIMIT, "in any dimension"), (limited, REACHED, "in dimension d")):
        for number, (height, span) in enumerate((height, span) for height, span in brackets if span):
            named = None if number else label
            axes.plot(span, (height, height), "|-", color=colour, lw=2.5, mew=2, ms=7, clip_on=False, label=named)
    for place, one in enumerate(shown):
        if one.dim:
            where = axes.get_yaxis_transform()
            axes.text(1.03, place, f"d = {one.dim}", transform=where, va="center", fontsize=8.5, color=REACHED)
    name_ticks(axes.yaxis, [one.name.removesuffix(".cert.npz") for one in shown], 26)
    axes.set(xlabel="margin, from its lower to its upper bound", xlim=(0, None), ylim=(len(shown) - 0.5, -0.5))
    axes.hlines([place + 0.5 for place in range(len(shown) - 1)], *axes.get_xlim(), color="#e8e8e8", lw=0.6)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=9)
    return figure


def _span(bracket: Bracket[float]) -> str:
    return " to ".join(dict.fromkeys(ends(bracket)))
