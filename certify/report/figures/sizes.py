"""The quality of each index against its bytes."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.optimize import isotonic_regression

from certify.errors import InputError
from certify.measure.audit.record import measurements_of
from certify.measure.audit.results import Sizes
from certify.proof.certificate import Checked
from certify.report.figures.common import LIMIT, MODEL, QUIET, REACHED, drawable, plain_axes, with_legend

COLOURS = {"within": REACHED, "unclear": MODEL, "beyond": LIMIT}
LABEL_WIDTH = 0.022  # as a share of the axis, which is the least distance between two indexes
MOST_LABELS = 45
BELOW: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "top", "rotation": 90, "fontsize": 7.5}
BELOW |= {"parse_math": False, "usetex": False}  # a name may be the user's


def sizes_figure(source: Checked | Sizes) -> Figure:
    """Each index's quality against its bytes. A bar is the paired interval of its change from the full size."""
    found = measurements_of(source) if isinstance(source, Checked) else None
    if not isinstance(sizes := found.sizes if found else source, Sizes):
        raise InputError("the certificate holds no measurements of smaller indexes")
    axes, full = plain_axes(5.2, 8.5), sizes.measured(sizes.rows[0])[0]
    axes.axhspan(full * (1 - sizes.tolerance), full, color=REACHED, alpha=0.15, lw=0)
    axes.axhline(full, color=QUIET, lw=0.8)
    rows = sorted(sizes.rows, key=sizes.weight)
    for row, x in zip(rows, _apart(list(map(sizes.weight, rows))), strict=True):
        (value, change), chosen = sizes.measured(row), row.name == sizes.recommended
        ends = [full * (1 + change.lower), full * (1 + change.upper)] if change else [value, value]
        colour = QUIET if row is sizes.rows[0] else COLOURS[row.verdict]
        axes.plot([x, x], ends, color=colour, lw=1.2)
        axes.plot(x, value, "*" if chosen else "o", color=colour, ms=14 if chosen else 5)
        if chosen or len(rows) <= MOST_LABELS:
            axes.annotate(drawable(row.name, 30), (x, min(ends)), (0, -8), **BELOW)
    for verdict, colour in COLOURS.items():
        label = verdict if verdict == "unclear" else f"{verdict} {100 * sizes.tolerance:g}%"
        axes.plot([], [], "o", color=colour, ms=5, label=label)
    axes.plot([], [], "*", color=QUIET, ms=11, label="recommended")
    low, high = axes.get_ylim()
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    truth = "" if sizes.truth == "judgements" else f" of the full size's top {sizes.top_k}"
    axes.set_ylabel(drawable(sizes.measure, 40) + truth, parse_math=False, usetex=False)
    axes.set(xlabel="bytes for each vector, with its part of the shared ones", ylim=(low - 0.2 * (high - low), high))
    axes.set_title(
        f"What each index keeps over {sizes.counted.queries:,} queries (measured, 95% intervals)", loc="left"
    )
    return with_legend(axes, 4)


def _apart(weights: list[float]) -> list[float]:
    """Moves rising weights as little as will leave room for each label, or less where there are too many."""
    octaves = np.log2(weights)
    steps = np.arange(len(weights)) * np.ptp(octaves) * min(LABEL_WIDTH, 0.7 / len(weights))
    return list(2 ** (isotonic_regression(octaves - steps).x + steps))
