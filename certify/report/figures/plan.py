"""A plan's three margins against the dimension."""

import textwrap
from decimal import Decimal
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from certify.measure.planning import HALF_THE_BEST, Plan, margins_in
from certify.report.figures.common import LIMIT, MODEL, QUIET, REACHED, plain_axes, with_legend
from certify.report.parts import UNDER
from certify.report.text.plan import task_in_words

POINTS = 48
REACH = 4  # the axis goes this factor past the dimensions that the plan names


def plan_figure(plan: Plan) -> Figure:
    """The guaranteed, typical and greatest margin of a plan's task. Dots mark the dimensions that were asked for."""
    task, asked = plan.task, [own.dim for own in plan.dimensions]
    ends = [int(figures[0].value) for figures in (plan.necessary, plan.sufficient) if figures]
    named = [*asked, *ends, *([int(plan.typical.value)] if plan.typical else [])]
    if not plan.sufficient:  # the curves then rise far below any dimension that the margin names
        named += [task.k, min(1000 * task.k, plan.documents)]
    spread = np.geomspace(max(min(named) / REACH, 1), float(REACH * max(named)), POINTS)
    dims = sorted({*map(round, spread.tolist()), *named})
    points = [margins_in(task, dim, plan.quantize) for dim in dims]
    places, dots = np.array(dims, dtype=float), [dim in asked for dim in dims]
    guaranteed, typical, limit = np.array([(p.guaranteed.value, p.typical.value, p.limit.value) for p in points]).T

    axes = plain_axes(4.1)
    axes.fill_between(places, guaranteed, limit, color=QUIET, alpha=0.12, lw=0)
    style: dict[str, Any] = {"marker": "o", "markersize": 4, "markevery": dots}
    axes.plot(places, limit, color=LIMIT, label="no model passes", **style)
    axes.plot(places, typical, color=MODEL, ls="--", label="typical (a prediction)", **style)
    axes.plot(places, guaranteed, color=REACHED, label="guaranteed", **style)
    if plan.quantize:
        axes.plot(
            places, [point.needed or 0 for point in points], color=QUIET, ls=":", label=f"needed by {plan.quantize}"
        )
    elif not asked or plan.margin_basis != HALF_THE_BEST:
        axes.axhline(plan.margin, color=QUIET, ls=":", label=f"wanted: {plan.margin!r}")

    # Few queries have a limit far above what is guaranteed, which would flatten the other curves.
    top = 1.08 * max(min(limit.max(), 2 * plan.best_margin.value), plan.best_margin.value, typical.max())
    axes.set(xscale="log", xlabel="dimension", ylabel=f"margin {UNDER[plan.threshold]}", ylim=(0, top))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if dims[-1] < 10**4 * dims[0] else (1,)))
    axes.xaxis.set_major_formatter(
        lambda dim, _: f"{dim:,.0f}" if dim < 1e6 else f"{Decimal(dim):.0e}".replace("+", "")
    )
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_title(textwrap.fill(f"By formula, for {task_in_words(plan)}", 62), loc="left", fontsize=10)
    return with_legend(axes)
