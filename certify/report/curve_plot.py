"""The margin against the dimension, between its proved bounds."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from certify.errors import InputError
from certify.proof.certificate import Certificate

REACHED, LIMIT, QUIET = "#1f6fb2", "#c2452d", "#6b6b6b"
MOST_TICKS = 16


def curve_figure(certificate: Certificate) -> Figure:
    """Steps, not slopes: a lower end holds in all larger dimensions, and an upper end in all smaller ones."""
    if not certificate.curve:
        raise InputError("the certificate holds no curve")
    dims = [point.dim for point in certificate.curve]
    lower, upper = ([getattr(point.margin, end) for point in certificate.curve] for end in ("lower", "upper"))
    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.fill_between(
        dims, lower, [*upper[1:], upper[-1]], step="post", color=QUIET, alpha=0.12, lw=0, label="undecided"
    )
    axes.step(dims, upper, "v-", where="pre", color=LIMIT, clip_on=False, label="no embedding does better")
    axes.step(dims, lower, "o-", where="post", color=REACHED, clip_on=False, label="reached by stored vectors")
    if (target := certificate.target) and certificate.margin:
        wanted = target.margin or (target.keep or 0) * certificate.margin.upper
        axes.axhline(wanted, color=QUIET, ls="--", lw=1, label="target")

    if dims[-1] > 8 * dims[0]:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xticks(shown := _spaced(dims), map(str, shown))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(MOST_TICKS, integer=True, min_n_ticks=1))
    axes.set(xlabel="dimension", ylabel="margin at threshold zero", ylim=(0, None))
    axes.set_title("{:,} queries x {:,} documents".format(*certificate.matrix.shape), loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize=8.5)
    return figure


def _spaced(dims: list[int]) -> list[int]:
    """Those whose labels do not touch on a logarithmic axis."""
    shown = dims[:1]
    for dim in dims:
        if dim > shown[-1] * (dims[-1] / dims[0]) ** (1 / (1.5 * MOST_TICKS)):
            shown.append(dim)
    return shown
