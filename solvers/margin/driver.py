"""Steers the ADMM to a gap: the floor on weights, the working set for the dual, and the fallback.

Vectors outside the hard core want weight zero, but the factors then never settle. So the main run keeps
a floor F on the weights, which costs the factors only about F^2 and the dual about F / 10. Once the
factors have settled, a second, smaller run on the hard core alone, with next to no floor, gets the dual.
"""

import math
from collections.abc import Iterator
from typing import Protocol

from certify.solvers.margin.admm import USUAL_FLOOR, Admm
from certify.solvers.margin.proposal import Proposal

# Below this, light vectors are lost in the rounding of the eigenproblem.
LEAST_FLOOR = 1e-6
# Steps between two looks at the bounds, which cost about one step.
LOOK = 10
# The share of the gap that the factors may use. The dual converges faster, and gets the rest.
FACTORS_SHARE = 0.7
# If the factors' limit is further than this share of the gap from the dual, the floor itself is in the way.
FLOOR_SHARE = 0.75
# Runs on the hard core are spaced by this factor in steps, so that failed ones cost a bounded share.
CORE_SPACING = 1.3
# Progress is a gap that falls by a tenth. This many steps without it, or a third of all so far, is a stall.
PATIENCE = 150
# After each stall, the weights' (rate, period). With weights held, ADMM converges; with it converged,
# an update at rate 1 is an ascent step on a concave function. The ladder leads to that alternation.
FALLBACKS = ((1.0, 1), (1.0, 8), (1.0, 48))


class Problem(Protocol):
    """How the state of an ADMM run becomes witnesses."""

    def start(self, floor: float) -> Admm: ...

    def primal(self, admm: Admm, gap: float) -> Proposal:
        """A lower bound. `gap` is about how far the run is from its limit."""

    def dual(self, admm: Admm) -> Proposal:
        """An upper bound."""

    def core(self, admm: Admm, floor: float) -> "tuple[Problem, Admm]":
        """The problem on the rows and columns that matter to the dual, and a run that continues `admm` on it."""


def first_floor(gap: float) -> float:
    """The higher the floor, the sooner the factors settle. A wide gap can afford a high one.

    The usual floor suits a gap of 1e-3. Starting below it is slower than lowering it later.
    """
    return min(max(USUAL_FLOOR, 20 * gap), 0.25)


def converge(problem: Problem, gap: float) -> Iterator[Proposal]:
    """Yields the best bracket after every step. Ends only on a stall that no fallback mends."""
    admm, best = problem.start(first_floor(gap)), Proposal()
    fallbacks = iter(FALLBACKS)
    mark, marked_at, next_core = math.inf, 0, 0.0
    while True:
        for _ in range(LOOK):
            admm.step()
            yield best
        distance = min(best.gap, max(abs(1 - best.lower / admm.level), gap))
        best = best.joined(problem.primal(admm, distance)).joined(problem.dual(admm))
        yield best

        # A fine gap is approached in stages, each with the floor that its aim allows.
        aim = admm.floor**2 if USUAL_FLOOR >= admm.floor > max(math.sqrt(2 * gap), LEAST_FLOOR) else gap
        settled = 1 - best.lower / admm.level < FACTORS_SHARE * aim
        overdue = admm.steps - marked_at >= max(PATIENCE, admm.steps / 3)
        floored = not (admm.rows.heavy.all() and admm.columns.heavy.all())
        if settled and aim > gap:
            admm.lower_floor(max(admm.floor / 4, math.sqrt(gap), LEAST_FLOOR))
        elif floored and (overdue or (settled and admm.steps >= next_core)):
            for best in _core_duals(*problem.core(admm, min(gap, admm.floor / 10)), best):  # noqa: B020
                yield best
            if settled and 1 - admm.level / best.upper > FLOOR_SHARE * gap:
                admm.lower_floor(max(admm.floor / 2, LEAST_FLOOR))
            next_core = CORE_SPACING * admm.steps

        if best.gap < 0.9 * mark and mark > 0:
            mark, marked_at = best.gap, admm.steps
        elif overdue:
            if (fallback := next(fallbacks, None)) is None:
                return
            (admm.rate, admm.period), marked_at = fallback, admm.steps


def _core_duals(problem: Problem, admm: Admm, best: Proposal) -> Iterator[Proposal]:
    """Improves the upper bound while its distance from the lower still falls by a tenth in five looks."""
    found, gaps = Proposal(), [math.inf] * 5
    while len(gaps) == 5 or 0 < gaps[-1] < 0.9 * gaps[-6]:
        for _ in range(LOOK // 2):
            admm.step()
            yield best
        found = found.joined(problem.dual(admm))
        gaps.append(1 - best.lower / found.upper)
        best = best.joined(found)
        yield best
