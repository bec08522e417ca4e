"""The best margin in any dimension."""

import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from numpy.linalg import LinAlgError

from certify.gpu.choice import device_for
from certify.options import GAP
from certify.proof.claims import Evidence
from certify.proof.thresholds import ZERO
from certify.proof.witnesses.margin.spectral_dual import SpectralDual
from certify.questions.budget import Budget, Stop
from certify.questions.evidence import bracket
from certify.questions.free_threshold import hardest_at_zero, sharing_of
from certify.questions.problem import Problem
from certify.questions.reduction import dual_from, embedding_from, for_solvers, in_range
from certify.questions.stage import Remark, Steps
from certify.solvers import machine
from certify.solvers.arrays import Indices, Sparse
from certify.solvers.margin import closed_forms, costs, spectral, strategies
from certify.solvers.margin.arithmetic import HOST
from certify.solvers.margin.ladder import Rung
from certify.solvers.margin.proposal import Proposal

# An embedding in a small dimension stays far below the best margin, so an SDP this slow is not worth the default gap.
SLOW_STEP, PASSING_GAP = 0.005, 2e-2
# Loading torch and waking a GPU takes seconds, which a quicker step does not win back.
GPU_STEP = 0.03
# Under a free threshold, an SDP with a quicker step is begun at once. A slower one follows a bracket of this gap.
DIRECT_STEP, OPENING_GAP = 0.05, 0.15
OPENING_SHARE, OUT_OF_REACH = 0.5, 0.75


def best_margin(problem: Problem, known: Evidence, budget: Budget, in_passing: bool = False) -> Steps[Stop | None]:
    """Runs a solver until the checker confirms the gap, and proposes its best witnesses however it ends.

    `in_passing` says that the bracket only serves as the upper bound for a far smaller dimension.
    """
    step = costs.step_seconds(problem.merged.matrix.shape)
    gap = problem.options.gap or (PASSING_GAP if in_passing and step > SLOW_STEP else GAP)
    upper_only, (means, note) = in_passing and not problem.options.gap, _means(problem)
    if problem.options.rule != ZERO and (
        bracket(known, "margin").gap <= gap or (upper_only and step > strategies.UPPER_ONLY_STEP)
    ):
        yield Remark(method=strategies.UNBIASED)
        return Stop.CONVERGED
    strategy = _strategy(problem, gap, budget.remaining, means, upper_only, hardest_at_zero(problem, known))
    yield Remark(method=strategy.method, note=note)
    known, stop, broke = yield from _follow(problem, known, budget, strategy, gap)
    if broke and means.arithmetic is not HOST and not budget.stop:
        strategy = _strategy(problem, gap, budget.remaining, replace(means, arithmetic=HOST), upper_only)
        yield Remark(method=strategy.method, note="it started again on the CPU")
        known, stop, _ = yield from _follow(problem, known, budget, strategy, gap)

    if bracket(known, "margin").gap <= gap or (strategy.method == strategies.ROUGH and not stop):
        return Stop.CONVERGED
    if strategy.obstacle:
        yield Remark(note=strategy.obstacle)
        return stop or Stop.TOO_LARGE
    if stop is Stop.TIME_LIMIT and step > GPU_STEP:
        gpu_helps = means.arithmetic is HOST and strategy.method == "ADMM"
        yield Remark(note=f"more time{' or a GPU' * gpu_helps} would narrow it")
    return stop


def starts_at_zero(problem: Problem) -> bool:
    """A free threshold has only the SDP. Closed forms, separate blocks and cores are found at threshold zero."""
    matrix = problem.at_zero.merged.matrix
    known = not matrix.free and closed_forms.propose(matrix.positives, machine.memory()) is not None
    return (known and problem.options.solver == "auto") or costs.step_seconds(problem.merged.matrix.shape) > DIRECT_STEP


def share_at_zero(problem: Problem, seconds: float) -> float:
    """Of the time. Where the SDP is out of reach, the vectors at threshold zero are all that there will be."""
    return OUT_OF_REACH if _strategy(problem, GAP, seconds, strategies.Means(), False).obstacle else OPENING_SHARE


def before_a_free_threshold(problem: Problem, known: Evidence, budget: Budget, in_passing: bool) -> Steps[Stop | None]:
    """The best margin at threshold zero. A slow SDP is only begun, since the same time goes further under the rule."""
    strategy = _strategy(problem, GAP, budget.remaining, strategies.Means(), upper_only=False)
    if strategy.method in ("ADMM", strategies.FOLDED):
        problem = replace(problem, options=replace(problem.options, gap=OPENING_GAP))
    return (yield from best_margin(problem, known, budget, in_passing))


def _follow(
    problem: Problem, known: Evidence, budget: Budget, strategy: strategies.Strategy, gap: float
) -> Steps[tuple[Evidence, Stop | None, bool]]:
    """Also returns whether the solver broke down. What it proposed before still counts."""
    best, checked, worth_checking, stop, broke = strategy.start, Proposal(), gap, None, False
    try:
        with closing(strategy.proposals) as proposals:
            for proposal in proposals:
                best = best.joined(proposal)
                status = f"{best.lower:.6f} to {best.upper:.6f}, a gap of {max(best.gap, 0):.2%}"
                stop = (budget.less(costs.here(best.closing)) if best.closing else budget).tick(status)
                if best.gap <= worth_checking:
                    known = yield from _propose(problem, known, best, checked)
                    checked, worth_checking = best, best.gap - gap / 10
                    if bracket(known, "margin").gap <= gap:
                        break
                if stop:
                    break
    except TimeoutError:
        stop = Stop.TIME_LIMIT
    except (LinAlgError, MemoryError) as error:
        broke = True
        yield Remark(note=f"it broke down with {error!r}")
    if best.closing > costs.BRIEF and not checked.lower:  # a long check may be given up
        known = yield from _propose(problem, known, strategy.start, Proposal())
    known = yield from _propose(problem, known, best, checked)
    if best.lower > strategy.start.lower > bracket(known, "margin").lower:  # its factors were not what it said
        known = yield from _propose(problem, known, strategy.start, Proposal())
    return known, stop, broke


def _means(problem: Problem) -> tuple[strategies.Means, str]:
    """With a note if a GPU had to be passed over. MPS has no eigensolver."""
    name, slow = problem.options.device, costs.step_seconds(problem.merged.matrix.shape) > GPU_STEP
    device, note = device_for(name) if (slow or name == "cuda") and problem.options.rule == ZERO else ("cpu", "")
    if device != "cuda":
        return strategies.Means(lower=_low_rank), note
    from certify.gpu import sdp

    return strategies.Means(sdp.Torch(device), _low_rank), note


def _low_rank(positives: Sparse, known: Proposal) -> Iterator[Rung]:
    from certify.gpu import low_rank

    return low_rank.rungs(positives, known)


def _strategy(
    problem: Problem,
    gap: float,
    seconds: float,
    means: strategies.Means,
    upper_only: bool,
    hardest: tuple[Indices, Indices] | None = None,
) -> strategies.Strategy:
    matrix, solver = problem.merged.matrix, problem.options.solver
    if problem.options.rule != ZERO:
        return strategies.with_free_threshold(
            for_solvers(matrix), gap, seconds, sharing_of(problem.options.rule), solver, hardest
        )
    if solver != "auto":
        return strategies.through_cvxpy(for_solvers(matrix), gap, seconds, solver)
    if matrix.free:
        return strategies.for_partial(for_solvers(matrix), gap, seconds, means)
    return strategies.choose(matrix.positives, gap, seconds, means, upper_only)


def _propose(problem: Problem, known: Evidence, best: Proposal, checked: Proposal) -> Steps[Evidence]:
    """Those witnesses of `best` that have not been checked."""
    if best.multipliers and best.upper < checked.upper:
        known = yield dual_from(problem.merged, best.multipliers())
    if best.factors and best.lower > checked.lower:
        known = yield embedding_from(problem.merged, best.factors())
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
