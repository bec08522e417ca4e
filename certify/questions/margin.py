"""The best margin in any dimension."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing

from numpy.linalg import LinAlgError

from certify.proof.results import Bracket
from certify.proof.witnesses.margin.spectral_dual import SpectralDual
from certify.questions.clock import Stop
from certify.questions.job import Job, Role, Stage
from certify.questions.options import GAP
from certify.questions.reduction import dual_from, embedding_from, for_solvers, in_range
from certify.solvers.margin import spectral, strategies
from certify.solvers.margin.proposal import Proposal

# An embedding in a small dimension stays far below the best margin, so an SDP this slow is not worth the default gap.
SLOW_STEP, PASSING_GAP = 0.02, 2e-2


def bracket_margin(job: Job, share: float, in_passing: bool = False) -> None:
    """Runs a solver until the checker confirms the gap, and keeps its best witnesses however it ends.

    `in_passing` says that the bracket only serves as the upper end for a far smaller dimension.
    """
    matrix, gap, solver = for_solvers(job.merged.matrix), job.options.gap, job.options.solver
    if in_passing and gap == GAP and strategies.step_seconds(job.merged.matrix.shape) > SLOW_STEP:
        gap = PASSING_GAP
    with job.stage("margin", share) as stage:
        if solver != "auto":
            route = strategies.through_cvxpy(matrix, gap, job.clock.remaining, solver)
        elif job.merged.matrix.free:
            route = strategies.for_partial(matrix, gap, job.clock.remaining)
        else:
            route = strategies.choose(job.merged.matrix.positives, gap, job.clock.remaining)
        stage.method = route.method

        best, checked = route.start, Proposal()
        worth_checking, stop = gap, None
        with closing(_until_failure(route.proposals, stage)) as proposals:
            for proposal in proposals:
                best = best.joined(proposal)
                job.report(f"{best.lower:.6f} to {best.upper:.6f}")
                if best.gap <= worth_checking:
                    bracket, checked, worth_checking = _check(job, best, checked), best, best.gap - gap / 10
                    if bracket.gap <= gap:
                        break
                if stop := job.clock.stop:
                    break
        bracket = _check(job, best, checked)
        if best.lower > route.start.lower > bracket.lower:  # the solver's factors were not what it said
            bracket = _check(job, route.start, Proposal())

        if bracket.gap <= gap:
            stage.stop = Stop.CONVERGED
        else:
            stage.stop = stop or (Stop.TOO_LARGE if route.obstacle else job.clock.stop or Stop.STALLED)
            stage.notes += [route.obstacle] if route.obstacle else []


def _until_failure(proposals: Iterator[Proposal], stage: Stage) -> Generator[Proposal, None, None]:
    """A solver that breaks down has stalled: what it proposed before still counts."""
    try:
        yield from proposals
    except (LinAlgError, MemoryError) as error:
        stage.notes.append(f"it broke down with {error!r}")


def _check(job: Job, best: Proposal, checked: Proposal) -> Bracket[float]:
    """The proved bracket, after offering those witnesses of `best` that have not been checked."""
    if best.factors and best.lower > checked.lower:
        job.offer_embedding(embedding_from(job.merged, best.factors()))
    if best.multipliers and best.upper < checked.upper:
        job.offer(Role.DUAL, dual_from(job.merged, best.multipliers()))
    return job.bracket("margin")


def bound_spectrally(job: Job, share: float) -> None:
    """Theorem 1.2 for the matrix as given: copies of a line count, though they change no margin."""
    merged = job.merged
    if merged.matrix.free == math.prod(merged.matrix.shape):  # no pair could carry the dual
        return
    with job.stage("spectral bound", share) as stage:
        stage.method = "ADMM with equal weights"
        if obstacle := strategies.obstacle_for(merged.matrix.shape, job.clock.remaining):
            stage.stop, stage.notes = Stop.TOO_LARGE, [obstacle]
            return
        best = None
        for gap, best in spectral.solve(merged.matrix.signs(), merged.queries.sizes, merged.documents.sizes):  # noqa: B007
            job.report(f"within {gap:.2%} of its limit")
            if stop := Stop.CONVERGED if gap <= job.options.gap else job.clock.stop:
                stage.stop = stop
                break
        if best is not None:
            lines = (merged.queries.representatives, merged.documents.representatives)
            job.offer(Role.SPECTRAL_DUAL, SpectralDual(*lines, in_range(best)))
