"""Steers the ADMM to a gap: the floor on weights, the working set for the dual, and the fallback.

Vectors outside the hard core want weight zero, but the factors then never settle. So the main run keeps
a floor F on the weights, which costs the factors only about F^2 and the dual about F / 10. Once the
factors have settled, a second, smaller run on the hard core alone, with next to no floor, gets the dual.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Protocol

from certify.solvers.margin.admm import USUAL_FLOOR, Admm, Aim
from certify.solvers.margin.proposal import Proposal

# Below this, light vectors are lost in the rounding of the eigenproblem.
LEAST_FLOOR = 1e-6
# The share of the gap that the barrier takes.
BARRIER_SHARE = 0.25
# Finer gaps need float64.
SINGLE_GAP = 2e-4
# Steps between two looks at the lower bound. The upper costs a step, and gets every second look.
LOOK = 5
# The share of the gap that the factors may use. The dual converges faster, and gets the rest.
FACTORS_SHARE = 0.6
# If the factors' limit is further than this share of the gap from the dual's, the floor itself is in the way.
FLOOR_SHARE = 0.8
# New runs on the hard core are spaced by this factor in steps, so that failed ones cost a bounded share.
CORE_SPACING = 1.3
# From this shorter side on, a time limit may come first. The run on the core then starts after so many steps.
SLOW_SIDE, FIRST_CORE = 1000, 20
DUAL_PATIENCE = 8
# Progress is a gap that falls by a tenth. This many steps without it, or a third of all so far, is a stall.
PATIENCE = 150
# After each stall, the weights' (rate, period). With weights held, ADMM converges; with it converged,
# an update at rate 1 is an ascent step on a concave function. The ladder leads to that alternation.
FALLBACKS = ((1.0, 1), (1.0, 8), (1.0, 48))


class Problem(Protocol):
    """How the state of an ADMM run becomes witnesses."""

    def start(self, aim: Aim) -> Admm: ...

    def primal(self, admm: Admm, gap: float) -> Proposal:
        """A lower bound. `gap` is about how far the run is from its limit."""

    def dual(self, admm: Admm) -> Proposal:
        """An upper bound."""

    def core(self, admm: Admm, aim: Aim) -> "tuple[Problem, Admm]":
        """The problem on the rows and columns that matter to the dual, and a run that continues `admm` on it."""


def first_aim(gap: float) -> Aim:
    """The higher the floor, the sooner the factors settle. A wide gap can afford a high one.

    The usual floor suits a gap of 1e-3. Starting below it is slower than lowering it later.
    """
    return _aim(min(max(USUAL_FLOOR, 15 * gap), 0.25), gap)


def _aim(floor: float, gap: float) -> Aim:
    reach = _reach(floor, gap)
    return Aim(floor, BARRIER_SHARE * reach, single=reach >= SINGLE_GAP)


def _reach(floor: float, gap: float) -> float:
    """A fine gap is approached in stages, each as far as its floor allows."""
    return floor**2 if USUAL_FLOOR >= floor > max(math.sqrt(2 * gap), LEAST_FLOOR) else gap


def converge(problem: Problem, gap: float) -> Iterator[Proposal]:
    """Yields the best bracket after every step. Ends only on a stall that no fallback mends."""
    admm, best = problem.start(first_aim(gap)), Proposal()
    fallbacks = iter(FALLBACKS)
    mark, marked_at = math.inf, 0
    core, next_core = None, 0.0
    while True:
        for _ in range(LOOK):
            admm.step()
            yield best
        best = best.joined(problem.primal(admm, min(best.gap, max(abs(1 - best.lower / admm.level), gap))))
        if core is None and admm.steps % (2 * LOOK) == 0:
            best = best.joined(problem.dual(admm))
        yield best

        aim, reach, short = admm.aim, _reach(admm.aim.floor, gap), 1 - best.lower / admm.level
        settled = short < FACTORS_SHARE * reach
        overdue = admm.steps - marked_at >= max(PATIENCE, admm.steps / 3)
        hurried = min(admm.shape) >= SLOW_SIDE and admm.steps >= FIRST_CORE
        floored = not (admm.rows.heavy.all() and admm.columns.heavy.all())
        if settled and reach > gap:
            admm.aim_at(_aim(max(aim.floor / 4, math.sqrt(gap), LEAST_FLOOR), gap))
        elif settled or overdue or hurried:
            lacking = core is None or core.spent or core.admm.level > admm.level * (1 + max(gap, short / 2))
            if due := overdue or admm.steps >= next_core:
                next_core = CORE_SPACING * admm.steps
            if floored and due and lacking:
                bare = Aim(min(gap / 2, aim.floor / 10), single=aim.single and gap >= SINGLE_GAP)
                core = DualRun(*problem.core(admm, bare))
            for best in core.duals(best, max(short, gap / (10 if short < gap / 5 else 3))) if core else ():  # noqa: B020
                yield best
            limit = min(best.upper, core.admm.level) if core and not core.spent else best.upper
            if due and settled and 1 - admm.level / limit > FLOOR_SHARE * gap:
                admm.aim_at(Aim(max(aim.floor / 2, LEAST_FLOOR), aim.barrier / 2, aim.single))

        if best.gap < 0.9 * mark and mark > 0:
            mark, marked_at = best.gap, admm.steps
        elif overdue:
            if (fallback := next(fallbacks, None)) is None:
                return
            (admm.rate, admm.period), marked_at, core = fallback, admm.steps, None
            admm.aim_at(replace(admm.aim, single=False))


class DualRun:
    """A run for the dual alone, which can be taken further whenever the factors have caught up with it."""

    def __init__(self, problem: Problem, admm: Admm) -> None:
        self.problem, self.admm = problem, admm
        self._found, self._excesses = Proposal(), [math.inf]

    @property
    def spent(self) -> bool:
        """Whether DUAL_PATIENCE looks have not brought it a tenth nearer to its limit."""
        earlier, recent = self._excesses[:-DUAL_PATIENCE], self._excesses[-DUAL_PATIENCE:]
        return bool(earlier) and not 0 < min(recent) < 0.9 * earlier[-1]

    def duals(self, best: Proposal, excess: float) -> Iterator[Proposal]:
        """Until the upper bound is within that share of this run's limit, which one look does not show."""
        while (self._excesses[-1] > excess or self.admm.steps <= LOOK) and not self.spent:
            for _ in range(LOOK):
                self.admm.step()
                yield best
            self._found = self._found.joined(self.problem.dual(self.admm))
            self._excesses.append(abs(1 - self.admm.level / self._found.upper))
            yield (best := best.joined(self._found))
