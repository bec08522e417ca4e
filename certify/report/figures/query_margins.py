"""The margins of all queries, from the worst to the best."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from certify.errors import InputError
from certify.proof.audit.results import Audit, largest
from certify.proof.certificate import Checked
from certify.report.figures.common import LIMIT, MODEL, QUIET, REACHED, plain_axes, with_legend
from certify.report.query_margins import QueryMargins, margins_of_audit, margins_of_vectors

MOST_STEPS = 400  # about one for each pixel


def spread_figure(source: Checked | Audit) -> Figure:
    """Of a certificate's stored vectors, or of one variant of an audit: by default the largest."""
    if isinstance(source, Checked) and source.audits:
        source = largest(source.audits)
    margins = margins_of_audit(source) if isinstance(source, Audit) else margins_of_vectors(source)
    if margins is None:
        raise InputError("the certificate holds no margins for single queries")
    return draw_query_margins(margins)


def draw_query_margins(margins: QueryMargins) -> Figure:
    """Each curve is sorted by itself, so the k-th least margin lies between the curves at k.

    Where queries share a step, a lower bound takes their least value and an upper bound their greatest.
    """
    count = len(margins.rows)
    edges = np.linspace(0, count, min(count, MOST_STEPS) + 1).round().astype(np.int64)
    lower = np.sort(margins.lower)[edges[:-1]]
    axes = plain_axes(3.9)
    if margins.upper is not None:
        upper = np.sort(margins.upper)[edges[1:] - 1]
        axes.stairs(upper, edges, baseline=lower, fill=True, color=QUIET, alpha=0.12, lw=0)
        axes.stairs(
            upper,
            edges,
            baseline=None,
            color=LIMIT,
            lw=1.5,
            ls=(0, (2, 3)),
            zorder=3,
            label="no query vector does better",
        )
    axes.stairs(lower, edges, baseline=None, color=REACHED, lw=2, label="reached by a stored query vector")
    if margins.model is not None:
        own = np.sort(margins.model)[edges[:-1]]
        axes.stairs(own, edges, baseline=None, color=MODEL, lw=1.5, label="the model's own, at least")
    axes.axhline(0, color=QUIET, lw=0.6, zorder=0)
    axes.use_sticky_edges = False
    axes.margins(y=0.06)
    axes.set(xlabel="queries, from the worst", ylabel="margin", xlim=(0, count))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.set_title(f"dimension {margins.dim:,}", loc="left")
    return with_legend(axes)
