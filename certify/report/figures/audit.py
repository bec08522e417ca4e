"""What each size keeps, against the bytes of one vector."""

from collections.abc import Callable
from typing import Any

from matplotlib.figure import Figure

from certify.errors import InputError
from certify.proof.audit.results import Audit
from certify.proof.certificate import Checked

# A title, a value for each variant, and the model's own at full size.
Panel = tuple[str, Callable[[Any], float], float | None]


def audit_figure(certificate: Checked) -> Figure:
    """What each variant of an audit keeps, against its bytes: a curve for each quantization, through its dimensions."""
    if not (audits := certificate.audits):
        raise InputError("the certificate holds no audit")
    first, panels = audits[0], _panels(audits[0])
    figure = Figure(figsize=(9, 1 + 1.5 * len(panels)), layout="constrained")
    grid = figure.subplots(len(panels) // 2, 2, sharex=True, squeeze=False)
    for axes, (title, value, at_full_size) in zip(grid.flat, panels, strict=True):
        for scheme, marker in zip(dict.fromkeys(audit.quantize for audit in audits), "os^Dv", strict=False):
            variants = sorted((audit for audit in audits if audit.quantize == scheme), key=lambda audit: audit.dim)
            points = [(audit.bytes_per_vector, value(audit)) for audit in variants]
            axes.plot(*zip(*points, strict=True), marker=marker, markersize=5, label=scheme or "not quantized")
            for audit, point in zip(variants, points, strict=True) if axes is grid[0, 0] else ():
                axes.annotate(audit.dim, point, (0, 5), textcoords="offset points", ha="center", fontsize=7)
        if at_full_size is not None:
            axes.axhline(at_full_size, color="gray", linestyle="--", linewidth=1, label="full size")
        axes.set_title(title, fontsize=10)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_ylim(0, 1.08 * axes.get_ylim()[1])
        axes.grid(alpha=0.25)
    figure.supxlabel("bytes for each vector (small numbers are dimensions)", fontsize=10)
    queries = f"{first.audited:,} queries" + " with something to rank" * bool(first.nothing_to_rank)
    figure.suptitle(f"{queries}, {first.documents:,} documents, {first.similarity}, threshold {first.threshold}")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def _panels(first: Audit) -> list[Panel]:
    reachable: Panel = ("reachable queries (proved; only a ceiling)", lambda audit: audit.reachable, None)
    if first.model is None:
        return [reachable, ("the worst query's best margin (proved)", lambda audit: audit.margin.lower, None)]
    full = first.model.full_size
    return [
        (f"recall@{first.model.top_k} (measured)", lambda audit: audit.model.measured.recall, full.measured.recall),
        ("binary nDCG@10 (measured)", lambda audit: audit.model.measured.ndcg_at_10, full.measured.ndcg_at_10),
        ("queries ranked correctly (proved)", lambda audit: audit.ranked_correctly, full.ranked_correctly),
        reachable,
    ]
