"""The margin against the dimension, between its proved bounds."""

from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from certify.errors import InputError
from certify.proof.certificate import Checked
from certify.proof.thresholds import ZERO, under
from certify.proof.witness import Bound
from certify.proof.witnesses.dimension.caps import Caps
from certify.proof.witnesses.dimension.delsarte import Delsarte, InducedMatching
from certify.proof.witnesses.dimension.packing import Volume
from certify.proof.witnesses.dimension.shattered_packing import ShatteredPacking
from certify.report.figures.common import LIMIT, QUIET, REACHED, plain_axes, with_legend
from certify.report.numbers import counted
from certify.report.parts import UNDER

MOST_TICKS = 14
PACKING = {
    Volume.kind: ("P", "by volume"),
    Caps.kind: ("s", "by spherical caps"),
    ShatteredPacking.kind: ("X", "by shattered sets"),
    Delsarte.kind: ("D", "by Delsarte's bound"),
    InducedMatching.kind: ("v", "by an induced matching"),
}


def curve_figure(certificate: Checked) -> Figure:
    """The brackets of a curve, and its target."""
    if not certificate.curve:
        raise InputError("the certificate holds no curve")
    steps = [(point.dim, point.margin.lower, point.margin.upper) for point in certificate.curve]
    return _staircase(certificate, steps, "reached by stored vectors")


def dimension_figure(certificate: Checked) -> Figure:
    """What all of a certificate's claims imply for each dimension, with or without a curve.

    Below the sign rank there is no margin, except in the one dimension that a free threshold may save.
    """
    best, rank, full = certificate.margin, certificate.sign_rank, full_dimension(certificate)
    points = filter(None, [certificate.embedding, *(certificate.curve or ())])
    known = [(point.dim, point.margin.lower, point.margin.upper) for point in points]
    known += [(full, best.lower, best.upper)] if best else []
    if not known:
        raise InputError("the certificate holds no margin")
    packing = packing_bounds(certificate).values()
    known += [(dim, 0.0, bound) for own in packing for dim, bound in own.items() if dim < full]
    if rank and (least := rank.lower - (certificate.threshold != ZERO)) > 1:
        known += [(least - 1, 0.0, 0.0), (least, 0.0, 1.0)]
    steps = [
        (
            dim,
            max((lower for other, lower, _ in known if other <= dim), default=0.0),
            min((upper for other, _, upper in known if other >= min(dim, full)), default=1.0),
        )
        for dim in sorted({1, *(dim for dim, _, _ in known)})
    ]
    return _staircase(certificate, steps, "proved lower bound")


def full_dimension(certificate: Checked) -> int:
    """It reaches the best margin: project onto the span of the shorter side.

    Under a free threshold the projections must not be stretched, so one more coordinate makes up their length.
    """
    return min(certificate.matrix.shape) + (certificate.threshold != ZERO)


def packing_bounds(certificate: Checked) -> dict[str, dict[int, float]]:
    """By kind and dimension. The checker has confirmed each that a witness lists, whether or not a claim uses it."""
    found: dict[str, dict[int, float]] = {}
    for witness in certificate.witnesses:
        if isinstance(witness, Volume | ShatteredPacking | Delsarte | InducedMatching):
            own = found.setdefault(witness.kind, {})
            for dim, margin in zip(witness.dims.tolist(), witness.margins.tolist(), strict=True):
                at_zero = Bound("margin_in_dimension", "upper", margin, witness.kind, dim=dim)
                if (bound := under(certificate.threshold, at_zero)) and bound.dim:
                    own[bound.dim] = min(bound.value, own.get(bound.dim, 1.0))
    return found


def _staircase(certificate: Checked, steps: Sequence[tuple[int, float, float]], reached: str) -> Figure:
    """Steps, not slopes: a lower bound holds in all larger dimensions, and an upper bound in all smaller ones."""
    dims, lower, claimed = map(list, zip(*steps, strict=True))
    upper = [min(bound, 1) for bound in claimed]  # a claim may be weaker than that, and too large for a float
    rises = [place == 0 or bound > lower[place - 1] for place, bound in enumerate(lower)]
    axes = plain_axes(3.9)
    axes.fill_between(
        dims, lower, [*upper[1:], upper[-1]], step="post", color=QUIET, alpha=0.12, lw=0, label="undecided"
    )
    axes.step(dims, upper, where="pre", color=LIMIT, clip_on=False, label="no embedding does better")
    for kind, own in packing_bounds(certificate).items():
        if binding := [(dim, bound) for dim, bound in zip(dims, upper, strict=True) if own.get(dim) == bound]:
            marker, name = PACKING[kind]
            axes.plot(*zip(*binding, strict=True), marker, color=LIMIT, ms=4.5, clip_on=False, label=name)
    axes.step(dims, lower, "o-", where="post", color=REACHED, clip_on=False, label=reached, markevery=rises)
    if (target := certificate.target) and certificate.margin:
        wanted = target.margin or (target.keep or 0) * min(certificate.margin.upper, 1)
        axes.axhline(wanted, color=QUIET, ls="--", lw=1, label="target")

    if dims[-1] > 8 * dims[0]:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xticks(shown := _spaced(dims), map(str, shown))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(MOST_TICKS, integer=True, min_n_ticks=1))
    axes.set(xlabel="dimension", ylabel=f"margin {UNDER[certificate.threshold]}", ylim=(0, None))
    count, size = certificate.matrix.shape
    axes.set_title(f"{counted(count, 'query', 'queries')} x {counted(size, 'document')}", loc="left")
    return with_legend(axes)


def _spaced(dims: list[int]) -> list[int]:
    """Those whose labels do not touch on a logarithmic axis."""
    shown = dims[:1]
    for dim in dims:
        if dim > shown[-1] * (dims[-1] / dims[0]) ** (1 / (MOST_TICKS)):
            shown.append(dim)
    return shown
