"""The best margin in any dimension."""

import math
from contextlib import closing

from numpy.linalg import LinAlgError

from certify.options import GAP
from certify.proof.claims import Evidence
from certify.proof.witnesses.margin.spectral_dual import SpectralDual
from certify.questions.budget import Budget, Stop
from certify.questions.evidence import bracket
from certify.questions.problem import Problem
from certify.questions.reduction import dual_from, embedding_from, for_solvers, in_range
from certify.questions.stage import Remark, Steps
from certify.solvers.margin import spectral, strategies
from certify.solvers.margin.proposal import Proposal

# An embedding in a small dimension stays far below the best margin, so an SDP this slow is not worth the default gap.
SLOW_STEP, PASSING_GAP = 0.02, 2e-2


def best_margin(problem: Problem, known: Evidence, budget: Budget, in_passing: bool = False) -> Steps[Stop | None]:
    """Runs a solver until the checker confirms the gap, and proposes its best witnesses however it ends.

    `in_passing` says that the bracket only serves as the upper bound for a far smaller dimension.
    """
    slow = strategies.step_seconds(problem.merged.matrix.shape) > SLOW_STEP
    gap = problem.options.gap or (PASSING_GAP if in_passing and slow else GAP)
    strategy = _strategy(problem, gap, budget.remaining, upper_only=in_passing and not problem.options.gap)
    yield Remark(method=strategy.method)

    best, checked, worth_checking, stop = strategy.start, Proposal(), gap, None
    try:
        with closing(strategy.proposals) as proposals:
            for proposal in proposals:
                best = best.joined(proposal)
                stop = budget.tick(f"{best.lower:.6f} to {best.upper:.6f}")
                if best.gap <= worth_checking:
                    known = yield from _propose(problem, known, best, checked)
                    checked, worth_checking = best, best.gap - gap / 10
                    if bracket(known, "margin").gap <= gap:
                        break
                if stop:
                    break
    except (LinAlgError, MemoryError) as error:  # what the solver proposed before still counts
        yield Remark(note=f"it broke down with {error!r}")
    known = yield from _propose(problem, known, best, checked)
    if best.lower > strategy.start.lower > bracket(known, "margin").lower:  # its factors were not what it said
        known = yield from _propose(problem, known, strategy.start, Proposal())

    if bracket(known, "margin").gap <= gap or (strategy.method == strategies.ROUGH and not stop):
        return Stop.CONVERGED
    if strategy.obstacle:
        yield Remark(note=strategy.obstacle)
        return stop or Stop.TOO_LARGE
    return stop


def _strategy(problem: Problem, gap: float, seconds: float, upper_only: bool) -> strategies.Strategy:
    matrix, solver = problem.merged.matrix, problem.options.solver
    if solver != "auto":
        return strategies.through_cvxpy(for_solvers(matrix), gap, seconds, solver)
    if matrix.free:
        return strategies.for_partial(for_solvers(matrix), gap, seconds)
    return strategies.choose(matrix.positives, gap, seconds, upper_only)


def _propose(problem: Problem, known: Evidence, best: Proposal, checked: Proposal) -> Steps[Evidence]:
    """Those witnesses of `best` that have not been checked."""
    if best.factors and best.lower > checked.lower:
        known = yield embedding_from(problem.merged, best.factors())
    if best.multipliers and best.upper < checked.upper:
        known = yield dual_from(problem.merged, best.multipliers())
    return known


def spectral_bound(problem: Problem, known: Evidence, budget: Budget) -> Steps[Stop | None]:
    """Theorem 1.2 for the matrix as given: copies of a row or column count, though they change no margin."""
    merged, best, stop = problem.merged, None, None
    if merged.matrix.free == math.prod(merged.matrix.shape):  # no pair could carry the dual
        return Stop.CONVERGED
    yield Remark(method="ADMM with equal weights")
    if obstacle := strategies.obstacle_for(merged.matrix.shape, budget.remaining):
        yield Remark(note=obstacle)
        return Stop.TOO_LARGE
    for gap, best in spectral.solve(merged.matrix.signs(), merged.queries.sizes, merged.documents.sizes):  # noqa: B007
        stop = budget.tick(f"within {gap:.2%} of its limit")
        if stop := Stop.CONVERGED if gap <= (problem.options.gap or GAP) else stop:
            break
    if best is not None:
        yield SpectralDual(merged.queries.representatives, merged.documents.representatives, in_range(best))
    return stop
