"""Which dimensions of a curve reach a wanted margin."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from fractions import Fraction
from typing import Any

from certify.proof.arrays import require
from certify.proof.results import BestMargin, InDimension


@dataclass(frozen=True)
class Target:
    """A wanted `margin`, or a share of the best margin to `keep`, judged by the confirmed brackets of a curve.

    The margin in dimension d never falls as d grows, so every dimension from `enough` up reaches the
    target, and none up to `too_small` does. Either is None if no dimension of the curve is proved so.
    """

    margin: float | None
    keep: float | None
    enough: int | None
    too_small: int | None
    out_of_reach: bool  # proved for every dimension

    def summary(self) -> dict[str, Any]:
        return asdict(self)


def thresholds(margin: Any, keep: Any, best: BestMargin) -> tuple[Fraction, Fraction]:
    """A margin that surely meets the target, and one below which it is surely missed."""
    wanted = keep if margin is None else margin
    is_number = type(wanted) in (int, float) and 0 < wanted <= 1
    require(is_number and None in (margin, keep), "a target is either a margin or a share, above 0 and at most 1")
    if keep is None:
        return Fraction(margin), Fraction(margin)
    return Fraction(keep) * Fraction(best.upper), Fraction(keep) * Fraction(best.lower)


def judge(claim: Any, best: BestMargin | None, curve: Sequence[InDimension] | None) -> Target:
    require(isinstance(claim, dict) and best and curve, "a target needs the best margin and a curve")
    assert best and curve
    margin, keep = claim.get("margin"), claim.get("keep")
    met, missed = thresholds(margin, keep, best)
    enough = [point.dim for point in curve if point.margin.lower > 0 and point.margin.lower >= met]
    too_small = [point.dim for point in curve if point.margin.upper < missed or point.verdict == "impossible"]
    return Target(margin, keep, min(enough, default=None), max(too_small, default=None), best.upper < missed)
