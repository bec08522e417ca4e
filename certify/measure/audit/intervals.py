"""Paired confidence intervals over queries, by Student's t.

A few queries that happen to agree would give an interval of no width. So two more are imagined, which differ by half a
typical value either way. That matters only where nearly every difference is zero, or the queries are few.
"""

import numpy as np
from scipy.special import stdtrit

from certify.measure.audit.results import Interval
from certify.proof.arrays import Floats

RISK = 0.05


def difference(values: Floats, baseline: Floats, comparisons: int = 1) -> Interval | None:
    """Of the means. Several `comparisons` share the risk."""
    if len(values) < 2:
        return None
    estimate, typical = float((values - baseline).mean()), float(max(values.mean(), baseline.mean()))
    reach = _reach(values - baseline - estimate, typical, RISK / comparisons)
    return Interval(estimate, estimate - reach, estimate + reach)


def ratio(values: Floats, baseline: Floats, inflation: float = 1.0, comparisons: int = 1) -> Interval | None:
    """Of the means, to first order in the baseline's. `inflation` multiplies the variance."""
    if len(values) < 2 or (typical := float(baseline.mean())) < 1e-9:
        return None
    estimate = float(values.mean()) / typical
    reach = _reach(values - estimate * baseline, typical, RISK / comparisons) * inflation**0.5 / typical
    return Interval(estimate, max(estimate - reach, 0.0), estimate + reach)


def change(values: Floats, baseline: Floats, comparisons: int = 1) -> Interval | None:
    """As a share of the baseline."""
    found = ratio(values, baseline, comparisons=comparisons)
    return found and Interval(found.estimate - 1, found.lower - 1, found.upper - 1)


def keeps(change: Interval | None, tolerance: float) -> bool | None:
    """Says whether the loss is shown to be at most the tolerance, or to be more. It is None if neither is shown."""
    if change is None or change.lower < -tolerance <= change.upper:
        return None
    return change.lower >= -tolerance


def _reach(residuals: Floats, typical: float, risk: float) -> float:
    count = len(residuals)
    variance = (residuals @ residuals + 2 * (typical / 2) ** 2) / (count - 1)
    return float(stdtrit(count - 1, 1 - risk / 2) * np.sqrt(variance / count))
