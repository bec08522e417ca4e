"""The best margin in any dimension."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, field, replace

from numpy.linalg import LinAlgError

from certify.options import GAP
from certify.proof.claims import Evidence
from certify.proof.thresholds import ZERO
from certify.proof.witnesses.margin.spectral_dual import SpectralDual
from certify.questions.backends import Backends
from certify.questions.budget import Budget, Stop
from certify.questions.evidence import bracket
from certify.questions.free_threshold import hardest_at_zero, sharing_of
from certify.questions.problem import Problem
from certify.questions.reduction import ROUNDING_SHARE, dual_from, embedding_from, for_solvers, in_range
from certify.questions.stage import Remark, Steps
from certify.solvers import machine
from certify.solvers.arrays import Indices
from certify.solvers.backend import CPU, Backend, Work
from certify.solvers.margin import closed_forms, costs, spectral, strategies
from certify.solvers.margin.arithmetic import Arithmetic, Placement, on_host
from certify.solvers.margin.proposal import Proposal

# An embedding in a small dimension stays far below the best margin, so an SDP this slow is not worth the default gap.
SLOW_STEP, PASSING_GAP = 0.005, 2e-2
# An SDP with a slower step than this may need more time than it was given, and is large enough for a GPU to help.
LONG_STEP = 0.03
# Under a free threshold, an SDP with a quicker step is begun at once. A slower one follows a bracket of this gap.
DIRECT_STEP, OPENING_GAP = 0.05, 0.15
OPENING_SHARE, OUT_OF_REACH = 0.5, 0.75


def best_margin(problem: Problem, known: Evidence, budget: Budget, in_passing: bool = False) -> Steps[Stop | None]:
    """Runs a solver until the checker confirms the gap, and proposes its best witnesses however it ends.

    `in_passing` says that the bracket only serves as the upper bound for a far smaller dimension.
    """
    if not budget.allows(problem.first_passes):
        return budget.stop or Stop.TIME_LIMIT
    step = costs.step_seconds(problem.merged.matrix.shape)
    gap = problem.options.gap or (PASSING_GAP if in_passing and step > SLOW_STEP else GAP)
    upper_only = in_passing and not problem.options.gap
    if problem.options.rule != ZERO and (
        bracket(known, "margin").gap <= gap or (upper_only and step > strategies.UPPER_ONLY_STEP)
    ):
        yield Remark(method=strategies.UNBIASED)
        return Stop.CONVERGED
    while True:  # after a failure on a GPU the bracket stays, and the iteration starts again
        on = _Placing(problem.backends, budget)
        strategy = _strategy(problem, gap, budget.remaining, on, upper_only, hardest_at_zero(problem, known))
        yield Remark(method=strategy.method)
        known, stop, error = yield from _follow(problem, known, budget, strategy, gap, on)
        fell_short = bracket(known, "margin").gap > max(gap, GAP) and strategy.method != strategies.ROUGH
        if fell_short and on.used is not CPU and not (error or stop or strategy.obstacle):
            error = ArithmeticError("its ADMM stalled at a wide gap")
        if error and on.used is not CPU:
            problem.backends.give_up(on.used, Work.SDP, error)
            problem.backends.goes_on_with(problem.backends.first_for(Work.SDP))
        yield Remark(note=problem.backends.take_notes(), backend=on.used.name)
        if error and on.used is CPU:
            yield Remark(note=f"it broke down with {error!r}")
        if not error or on.used is CPU or budget.stop:
            break

    if bracket(known, "margin").gap <= gap or (strategy.method == strategies.ROUGH and not stop):
        return Stop.CONVERGED
    if strategy.obstacle:
        yield Remark(note=strategy.obstacle)
        return stop or Stop.TOO_LARGE
    if stop is Stop.TIME_LIMIT and step > LONG_STEP:
        gpu_helps = on.used is CPU and strategy.method == "ADMM"
        yield Remark(note=f"more time{' or a GPU' * gpu_helps} would narrow it")
    return stop


def starts_at_zero(problem: Problem) -> bool:
    """A free threshold has only the SDP. Closed forms, separate blocks and cores are found at threshold zero."""
    matrix = problem.at_zero.merged.matrix
    known = not matrix.free and closed_forms.propose(matrix.positives, machine.memory()) is not None
    return (known and problem.options.solver == "auto") or costs.step_seconds(problem.merged.matrix.shape) > DIRECT_STEP


def share_at_zero(problem: Problem, seconds: float) -> float:
    """Of the time. Where the SDP is out of reach, the vectors at threshold zero are all that there will be."""
    return OUT_OF_REACH if _strategy(problem, GAP, seconds, on_host, False).obstacle else OPENING_SHARE


def before_a_free_threshold(problem: Problem, known: Evidence, budget: Budget, in_passing: bool) -> Steps[Stop | None]:
    """The best margin at threshold zero. A slow SDP is only begun, since the same time goes further under the rule."""
    strategy = _strategy(problem, GAP, budget.remaining, on_host, upper_only=False)
    if strategy.method in ("ADMM", strategies.FOLDED):
        problem = replace(problem, options=replace(problem.options, gap=OPENING_GAP))
    return (yield from best_margin(problem, known, budget, in_passing))


@dataclass(eq=False)
class _Placing:
    """A `Placement` that opens a GPU only for an SDP that is worth it, and knows whether one has then worked."""

    backends: Backends
    budget: Budget
    _offers: list[tuple[Backend, Arithmetic]] = field(default_factory=list)

    def __call__(self, shape: costs.Shape) -> Arithmetic:
        if costs.fits(shape):
            self.backends.weigh(Work.SDP, costs.USUAL_STEPS * costs.step_seconds(shape), self.budget.remaining)
        self._offers.append(self.backends.attempt(Work.SDP, lambda backend: (backend, backend.arithmetic(shape))))
        return self._offers[-1][1]

    @property
    def used(self) -> Backend:
        return next((backend for backend, arithmetic in self._offers if arithmetic.used), CPU)


def _follow(
    problem: Problem, known: Evidence, budget: Budget, strategy: strategies.Strategy, gap: float, on: _Placing
) -> Steps[tuple[Evidence, Stop | None, Exception | None]]:
    """Also returns the error with which the solver broke down, if it did. What it proposed before still counts."""
    best, checked, worth_checking = strategy.start, Proposal(), (1 - ROUNDING_SHARE) * gap
    stop: Stop | None = None
    failure: Exception | None = None

    def proposals() -> Generator[Proposal, None, None]:
        """The errors of the checker and of the progress report are not caught here."""
        nonlocal stop, failure
        try:
            yield from strategy.proposals
        except TimeoutError:
            stop = Stop.TIME_LIMIT
        except Exception as error:
            if on.used is CPU and not isinstance(error, LinAlgError | MemoryError):
                raise
            failure = error.with_traceback(None)  # which would hold the solver's arrays

    with closing(proposals()) as proposed:
        for proposal in proposed:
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
    if best.closing > costs.BRIEF and not checked.lower:  # a long check may be given up
        known = yield from _propose(problem, known, strategy.start, Proposal())
    known = yield from _propose(problem, known, best, checked)
    if best.lower > strategy.start.lower > bracket(known, "margin").lower:  # its factors were not what it said
        known = yield from _propose(problem, known, strategy.start, Proposal())
    return known, stop, failure


def _strategy(
    problem: Problem,
    gap: float,
    seconds: float,
    on: Placement,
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
        return strategies.for_partial(for_solvers(matrix), gap, seconds, on)
    return strategies.choose(matrix.positives, gap, seconds, on, upper_only)


def _propose(problem: Problem, known: Evidence, best: Proposal, checked: Proposal) -> Steps[Evidence]:
    """Those witnesses of `best` that have not been checked, with the digits that the gap needs."""
    loss = ROUNDING_SHARE * min(problem.options.gap or GAP, max(best.gap, 0)) * best.lower
    if best.multipliers and best.upper < checked.upper:
        known = yield dual_from(problem.merged, best.multipliers(), loss)
    if best.factors and best.lower > checked.lower:
        known = yield embedding_from(problem.merged, best.factors(), loss)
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
