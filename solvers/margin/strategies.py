"""Chooses how to bracket the margin of a matrix without duplicates, given the time and memory at hand."""

import math
import time
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace

from certify.solvers import machine
from certify.solvers.arrays import Factors, Sparse, signs_of
from certify.solvers.margin import closed_forms, costs, dense, explicit, folding, ladder, listed
from certify.solvers.margin.arithmetic import HOST, Arithmetic
from certify.solvers.margin.blocks import block_classes
from certify.solvers.margin.cores import Core
from certify.solvers.margin.costs import Shape, step_seconds
from certify.solvers.margin.proposal import Proposal
from certify.solvers.margin.separate_blocks import SeparateBlocks
from certify.solvers.specified import Partial, in_one_dimension

# The SDP is begun only with time for this many steps, after which its factors are within about a tenth of the best.
USEFUL_STEPS = 10
# Where a step takes longer, a core of FIRST_SIDE is solved before the clock is looked at.
QUICK_STEP, FIRST_SIDE = 5e-4, 40
# Where it takes longer than this, the ladder comes first, up to rungs of so many steps. They add up to PRELUDE_STEPS.
SLOW_STEP, RUNG_STEPS, PRELUDE_STEPS = 0.05, 2, 6
# Folding must save this factor in each step. Where a step is quick, its overhead counts, and it must save the cube.
FOLDING_GAIN = 1.3
# A matrix whose blocks all have at most this many entries "falls into small blocks"...
SMALL_BLOCK = 250_000
# ...and is then never held whole if it has more entries than this.
MOST_ENTRIES_OF_BLOCKS = 4_000_000
# The sides of the submatrices of its hardest blocks, and their gap: the bracket's other bound is far looser.
SUBMATRIX_SIDES, SUBMATRIX_GAP = (150, 400), 3e-3
# For a rough upper bound, a core replaces an SDP whose step takes longer than this. It is solved to this excess, and
# grows while that gains this share and takes under these seconds.
UPPER_ONLY_STEP, ROUGH_EXCESS, ROUGH_GAIN, ROUGH_SECONDS = 0.05, 1e-2, 0.03, 5.0
ROUGH = "explicit embedding, and a rough dual of a hard submatrix"
LADDER = "dense and private coordinates, and the dual of a hard core"
# Finding blocks takes as long as the explicit embedding. Past these seconds, a short time limit goes without them.
SLOW_START = 1.0
# A partial matrix with a smaller share of specified pairs is solved on those alone, unless its step is quick.
FEW = 0.1


@dataclass(frozen=True)
class Strategy:
    method: str
    start: Proposal  # takes next to no time, so there is a bracket however soon the run is stopped
    proposals: Generator[Proposal, None, None]  # raises TimeoutError if the time is too short for what comes next
    obstacle: str | None = None  # why this strategy cannot close the gap


@dataclass(frozen=True)
class Means:
    """What `gpu/` lends to the solvers."""

    arithmetic: Arithmetic = HOST
    lower: ladder.Lower = lambda *_: iter(())


def choose(positives: Sparse, gap: float, seconds: float, means: Means, upper_only: bool = False) -> Strategy:
    """If only the upper bound matters, a hard core gives it far sooner than a slow SDP does."""
    if exact := closed_forms.propose(positives, machine.memory()):
        too_large = "an identity this large gets orthogonal vectors" if exact.gap > gap else None
        return Strategy("closed form", exact, _in_turn(), too_large)

    began, on, shape = time.monotonic(), means.arithmetic, positives.shape
    start, core = explicit.propose(positives), Core(Partial(2 * positives, -1), on)
    hurried = time.monotonic() - began > max(seconds / 3, SLOW_START)
    start, deadline = _with_an_upper_end(start, core), began + seconds

    def rungs(dearest: float) -> Iterator[Proposal]:
        yield from ladder.climb([ladder.cores(core), means.lower(positives, start)], dearest, deadline)

    if hurried and (obstacle := obstacle_for(shape, seconds, on)):
        return Strategy(LADDER, start, _in_turn(rungs(math.inf)), obstacle)

    classes = block_classes(positives)
    folded = folding.folded_shape(classes)
    quicker = FOLDING_GAIN ** (1 if step_seconds(shape) > QUICK_STEP else 3) * step_seconds(folded) < _step(shape, on)
    if use_folding := quicker or costs.fits(folded) > costs.fits(shape):
        shape, on = folded, HOST
    small_blocks = max(math.prod(block.shape) for block in classes) <= SMALL_BLOCK and len(classes) > 1
    step, obstacle = _step(shape, on), obstacle_for(shape, seconds, on)

    if small_blocks and (math.prod(shape) > MOST_ENTRIES_OF_BLOCKS or obstacle):
        if math.prod(shape) > MOST_ENTRIES_OF_BLOCKS:
            obstacle = f"its {len(classes):,} different blocks are too many for one SDP"
        run = _separately(core.matrix, SeparateBlocks(positives, classes), gap)
        return Strategy("an SDP for each block, and the dual of the hardest", start, _in_turn(run), obstacle)
    if upper_only and not small_blocks and step > UPPER_ONLY_STEP:
        rough = ladder.climb([ladder.cores(core, ROUGH_EXCESS, ROUGH_GAIN)], ROUGH_SECONDS, math.inf)
        return Strategy(ROUGH, start, _in_turn(rough))
    if not costs.fits(shape):
        return Strategy(LADDER, start, _in_turn(rungs(math.inf)), obstacle)
    prelude = rungs(RUNG_STEPS * step) if step > SLOW_STEP else ()
    if obstacle:
        return Strategy(LADDER, start, _in_turn(prelude, _out_of_time()), obstacle)
    run = folding.solve(positives, classes, gap) if use_folding else dense.solve(signs_of(positives), gap, on)
    return Strategy("ADMM" + " on classes of blocks" * use_folding, start, _in_turn(prelude, _whole(shape, run)))


def for_partial(matrix: Partial, gap: float, seconds: float, means: Means) -> Strategy:
    """Vectors for one completion serve the partial matrix too. A dual must keep off its free pairs."""
    positives, shape, on = matrix.positives, matrix.offsets.shape, means.arithmetic
    entries = matrix.offsets if matrix.unlisted == 0 else None
    obstacle = obstacle_for(shape, seconds, on)
    if vectors := in_one_dimension(matrix):
        return Strategy("signs in one dimension", Proposal(1.0, 1.0, lambda: Factors(*vectors)), _in_turn())
    start = _with_an_upper_end(explicit.propose(positives), core := Core(matrix, on))
    if entries is not None and (
        obstacle or (step_seconds(shape) > QUICK_STEP and entries.nnz < FEW * math.prod(shape))
    ):
        return Strategy("low-rank ascent on the specified pairs", start, _in_turn(listed.solve(entries, gap)))
    if obstacle is None:
        return Strategy("ADMM", start, _in_turn(_whole(shape, dense.solve(matrix.signs(), gap, on))))
    completed = choose(positives, gap, seconds, means)
    runs = _in_turn(ladder.climb([ladder.cores(core)], ROUGH_SECONDS, math.inf), _lower_bounds(completed, gap))
    return Strategy("a completion's vectors, and the dual of a hard submatrix", start, runs, obstacle)


def through_cvxpy(matrix: Partial, gap: float, seconds: float, solver: str) -> Strategy:
    from certify.solvers.margin import conic

    start = explicit.propose(positives := matrix.positives)
    needed = conic.BACK_ENDS[solver].memory(sum(positives.shape))
    if needed > machine.memory():
        obstacle = f"{solver} would need about {needed / 1e9:,.0f} GB of memory; try --solver auto"
        return Strategy("explicit embedding", _with_an_upper_end(start, Core(matrix)), _in_turn(), obstacle)
    return Strategy(f"cvxpy with {solver}", start, _in_turn(conic.margin(matrix.signs(), gap, solver, seconds)))


def obstacle_for(shape: Shape, seconds: float, on: Arithmetic = HOST) -> str | None:
    """What keeps the whole SDP from running, and so what would narrow the bracket."""
    name, step = f"the SDP on {shape[0]:,} x {shape[1]:,}", _step(shape, on)
    if not costs.fits(shape):
        gigabytes = math.ceil(2 * costs.memory_for(shape) / 1e9)  # a solver takes half
        return f"{name} would need a machine with about {gigabytes:,} GB of memory"
    if (needed := costs.here((PRELUDE_STEPS + USEFUL_STEPS + costs.CLOSING_STEPS) * step)) > max(seconds, costs.BRIEF):
        return f"{name} would narrow it, given over {needed:,.0f} s" + " or a GPU" * (on.speed == 1)
    return None


def _step(shape: Shape, on: Arithmetic) -> float:
    return step_seconds(shape) / on.suited_to(min(shape)).speed


def _with_an_upper_end(start: Proposal, core: Core) -> Proposal:
    if step_seconds(core.matrix.offsets.shape) > QUICK_STEP:
        for _ in core.grown(FIRST_SIDE, 3 * ROUGH_EXCESS):
            pass
    return start.joined(core.best)


def _in_turn(*runs: Iterable[Proposal]) -> Generator[Proposal, None, None]:
    """Unlike `chain`, closes the current run when it is closed, which gives back the BLAS threads."""
    for run in runs:
        yield from run


def _out_of_time() -> Iterator[Proposal]:
    yield Proposal()
    raise TimeoutError


def _whole(shape: Shape, run: Iterator[Proposal]) -> Iterator[Proposal]:
    closing = costs.CLOSING_STEPS * step_seconds(shape)
    with machine.blas_threads_for(min(shape)):
        for proposal in run:
            yield replace(proposal, closing=closing) if closing > costs.BRIEF else proposal


def _lower_bounds(strategy: Strategy, gap: float) -> Iterator[Proposal]:
    for proposal in _in_turn([strategy.start], strategy.proposals):
        yield replace(proposal, upper=1.0, multipliers=None)
        if proposal.gap <= gap:
            return


def _separately(matrix: Partial, blocks: SeparateBlocks, gap: float) -> Iterator[Proposal]:
    with machine.one_blas_thread():
        yield from blocks.solve(max(gap, SUBMATRIX_GAP))
    for side in SUBMATRIX_SIDES:
        rows, columns = blocks.hardest_submatrix(side)
        for proposal in _whole((len(rows), len(columns)), dense.solve(matrix.signs(rows, columns), SUBMATRIX_GAP)):
            yield proposal.upper_within(rows, columns)
            if proposal.gap <= SUBMATRIX_GAP:
                break
