"""The quality of each index against its bytes."""

from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from certify.errors import InputError
from certify.measure.audit.record import measurements_of
from certify.measure.audit.results import Sizes
from certify.proof.certificate import Checked
from certify.report.figures.common import LIMIT, MODEL, QUIET, REACHED, drawable, plain_axes, with_legend

COLOURS = {"within": REACHED, "unclear": MODEL, "beyond": LIMIT}
DODGE = 0.13  # octaves between indexes of one size
MOST_LABELS = 45
BELOW: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "top", "rotation": 90, "fontsize": 7.5}
BELOW |= {"parse_math": False, "usetex": False}  # a name may be the user's


def sizes_figure(source: Checked | Sizes) -> Figure:
    """Each index's quality against its bytes. A bar is the paired interval of its change from the full size."""
    found = measurements_of(source) if isinstance(source, Checked) else None
    if not isinstance(sizes := found.sizes if found else source, Sizes):
        raise InputError("the certificate holds no measurements of smaller indexes")
    judged, axes = sizes.truth == "judgements", plain_axes(5.2, 8.5)
    full = sizes.rows[0].ndcg_at_10 if judged else sizes.rows[0].recall
    axes.axhspan(full * (1 - sizes.tolerance), full, color=REACHED, alpha=0.15, lw=0)
    axes.axhline(full, color=QUIET, lw=0.8)
    for size, group in groupby(
        sorted(sizes.rows, key=lambda row: row.bytes_per_vector), lambda row: row.bytes_per_vector
    ):
        rows = list(group)
        for row, offset in zip(rows, np.arange(len(rows)) - (len(rows) - 1) / 2, strict=True):
            value, change = (row.ndcg_at_10, row.ndcg_change) if judged else (row.recall, row.recall_change)
            ends = [full * (1 + change.lower), full * (1 + change.upper)] if change else [value, value]
            x, chosen = size * 2 ** (offset * min(DODGE, 0.45 / len(rows))), row.name == sizes.recommended
            colour = QUIET if row is sizes.rows[0] else COLOURS[row.verdict]
            axes.plot([x, x], ends, color=colour, lw=1.2)
            axes.plot(x, value, "*" if chosen else "o", color=colour, ms=14 if chosen else 5)
            if chosen or len(sizes.rows) <= MOST_LABELS:
                axes.annotate(drawable(row.name, 30), (x, min(ends)), (0, -8), **BELOW)
    for verdict, colour in COLOURS.items():
        axes.plot(
            [], [], "o", color=colour, ms=5, label=verdict + f" {100 * sizes.tolerance:g}%" * (verdict != "unclear")
        )
    axes.plot([], [], "*", color=QUIET, ms=11, label="recommended")
    low, high = axes.get_ylim()
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    measure = "nDCG@10" if judged else f"recall@{sizes.top_k} of the full size's top {sizes.top_k}"
    axes.set(xlabel="bytes for each vector", ylabel=measure, ylim=(low - 0.2 * (high - low), high))
    axes.set_title(
        f"What each index keeps over {sizes.counted.queries:,} queries (measured, 95% intervals)", loc="left"
    )
    return with_legend(axes, 4)
