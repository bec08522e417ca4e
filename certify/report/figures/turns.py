"""How far a model's queries must turn, beside the control."""

import numpy as np
from matplotlib.figure import Figure

from certify.errors import InputError
from certify.measure.audit.record import Measurements, measurements_of
from certify.proof.certificate import Checked
from certify.report.figures.common import QUIET, REACHED, plain_axes, with_legend


def turns_figure(certificate: Checked) -> Figure:
    """The distribution of an audit's least turns, beside that of the control."""
    found = measurements_of(certificate) if isinstance(certificate, Checked) else None
    if found is None or found.control is None or not turns_in(found):
        raise InputError("the certificate holds no turns with a control")
    turns = np.clip(turns_in(found), 0, 90).T
    edges = np.linspace(0, max(10 * np.ceil(turns.max() / 10), 10), int(np.clip(2 * len(turns[0]) ** 0.5, 10, 45)) + 1)
    axes = plain_axes(3.2)
    for values, name, colour in zip(
        turns[::-1], (f"the control: {found.control.kind}", "the model"), (QUIET, REACHED), strict=True
    ):
        counts, median = np.histogram(values, edges)[0], float(np.median(values))
        axes.stairs(counts, edges, fill=True, color=colour, alpha=0.25)
        axes.stairs(counts, edges, color=colour, lw=1.5, label=f"{name}, median {median:.1f}°")
    axes.set(xlabel="least turn, in degrees", ylabel="queries", xlim=(0, edges[-1]))
    axes.locator_params(axis="y", integer=True)
    axes.set_title("How far the queries must turn (measured)", loc="left")
    return with_legend(axes, 1, reverse=True)


def turns_in(found: Measurements) -> list[tuple[float, float]]:
    return [(own.turn, own.control) for own in found.each if own.turn is not None and own.control is not None]
