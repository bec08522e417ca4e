"""Chooses how to bracket the margin of a matrix without duplicates, given the time and memory at hand."""

import math
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from certify.solvers import machine
from certify.solvers.arrays import Factors, Indices, Sparse
from certify.solvers.margin import balanced_blocks, closed_forms, costs, dense, explicit, folding, ladder, listed
from certify.solvers.margin.arithmetic import HOST, Placement, on_host
from certify.solvers.margin.balancing import Sharing, contested
from certify.solvers.margin.blocks import BlockClass, block_classes
from certify.solvers.margin.cores import Core
from certify.solvers.margin.costs import Shape, step_seconds
from certify.solvers.margin.proposal import Proposal
from certify.solvers.margin.separate_blocks import SeparateBlocks
from certify.solvers.specified import Partial, in_one_dimension

# The SDP is begun only with time for this many steps, after which its factors are within about a tenth of the best.
USEFUL_STEPS = 10
# Where a step takes longer, a core of FIRST_SIDE is solved before the clock is looked at.
QUICK_STEP, FIRST_SIDE = 5e-4, 40
# Before a slow SDP comes the ladder, up to rungs of so many steps. They add up to PRELUDE_STEPS.
RUNG_STEPS, PRELUDE_STEPS = 2, 6
LEAST_STEPS = PRELUDE_STEPS + USEFUL_STEPS + costs.CLOSING_STEPS
# An SDP with a quicker step is begun under any time limit.
SLOW_STEP = costs.BRIEF / LEAST_STEPS
# Folding must save this factor in each step. Where a step is quick, its overhead counts, and it must save the cube.
FOLDING_GAIN = 1.3
# A matrix whose blocks all have at most this many entries "falls into small blocks"...
SMALL_BLOCK = 250_000
# ...and is then never held whole if it has more entries than this.
MOST_ENTRIES_OF_BLOCKS = 4_000_000
# The sides of the submatrices of its hardest blocks, and their gap: the bracket's other bound is far looser.
SUBMATRIX_SIDES, SUBMATRIX_GAP = (150, 400), 3e-3
SUBMATRIX_STEPS = 60  # that bring a dual near its limit
# For a rough upper bound, a core replaces an SDP whose step takes longer than this. It is solved to this excess, and
# grows while that gains this share and takes under these seconds.
UPPER_ONLY_STEP, ROUGH_EXCESS, ROUGH_GAIN, ROUGH_SECONDS = 0.05, 1e-2, 0.03, 5.0
ROUGH = "explicit embedding, and a rough dual of a hard submatrix"
FOLDED = "ADMM on classes of blocks"
LADDER = "dense and private coordinates, and the dual of a hard core"
APART = "an SDP for each block, and the dual of the hardest"
LISTED = "low-rank ascent on the specified pairs"
UNBIASED = "the witnesses at threshold zero, without their bias"
COMPLETION = "a completion's vectors, and the dual of a hard submatrix"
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


def choose(
    positives: Sparse, gap: float, seconds: float, on: Placement = on_host, upper_only: bool = False
) -> Strategy:
    """If only the upper bound matters, a hard core gives it far sooner than a slow SDP does."""
    if exact := closed_forms.propose(positives, machine.memory()):
        too_large = "an identity this large gets orthogonal vectors" if exact.gap > gap else None
        return Strategy("closed form", exact, _in_turn(), too_large)

    began, shape = time.monotonic(), positives.shape
    # Cores and private coordinates go by the positives, so they are found for the rarer sign.
    negated = 2 * positives.nnz > math.prod(shape)
    rarer = csr_array(1 - positives.toarray()) if negated else positives
    first, core = explicit.propose(rarer), Core(Partial(2 * rarer, -1), on)
    hurried = time.monotonic() - began > max(seconds / 3, SLOW_START)
    first = _with_an_upper_end(first, core)
    start, matrix = first.negated() if negated else first, Partial(2 * positives, -1)

    def climb(ends: list[Iterator[ladder.Rung]], dearest: float, deadline: float) -> Iterator[Proposal]:
        for proposal in ladder.climb(ends, dearest, deadline):
            yield proposal.negated() if negated else proposal

    def rungs(dearest: float) -> Iterator[Proposal]:
        from certify.solvers.training import low_rank  # it loads the trainer's kernels

        yield from climb([ladder.cores(core), low_rank.rungs(rarer, first)], dearest, began + seconds)

    if hurried and (obstacle := obstacle_for(shape, seconds, on)):
        return Strategy(LADDER, start, _in_turn(rungs(math.inf)), obstacle)

    classes = block_classes(positives)
    if _folding_pays(shape, folded := folding.folded_shape(classes), on):
        shape, on = folded, on_host
        whole = Strategy(FOLDED, start, _whole(shape, folding.solve(positives, classes, gap)))
    else:
        whole = Strategy("ADMM", start, _whole(shape, _densely(matrix, gap, on)))
    step, obstacle = _step(shape, on), obstacle_for(shape, seconds, on)

    if max(math.prod(block.shape) for block in classes) <= SMALL_BLOCK and len(classes) > 1:
        apart = Strategy(APART, start, _separately(matrix, classes, gap), obstacle)
        if math.prod(shape) > MOST_ENTRIES_OF_BLOCKS:
            return replace(apart, obstacle=f"its {len(classes):,} different blocks are too many for one SDP")
        return _leading_to(whole, step, apart) if costs.fits(shape) else apart
    if upper_only and step > UPPER_ONLY_STEP:
        rough = climb([ladder.cores(core, ROUGH_EXCESS, ROUGH_GAIN)], ROUGH_SECONDS, math.inf)
        return Strategy(ROUGH, start, _in_turn(rough))
    if not costs.fits(shape):
        return Strategy(LADDER, start, _in_turn(rungs(math.inf)), obstacle)
    return _leading_to(whole, step, Strategy(LADDER, start, _in_turn(rungs(RUNG_STEPS * step)), obstacle))


def for_partial(matrix: Partial, gap: float, seconds: float, on: Placement = on_host) -> Strategy:
    """Vectors for one completion serve the partial matrix too. A dual must keep off its free pairs."""
    positives, shape = matrix.positives, matrix.offsets.shape
    if vectors := in_one_dimension(matrix):
        return Strategy("signs in one dimension", Proposal(1.0, 1.0, lambda: Factors(*vectors)), _in_turn())
    start = _with_an_upper_end(explicit.propose(positives), core := Core(matrix, on))
    step, obstacle, fits = _step(shape, on), obstacle_for(shape, seconds, on), costs.fits(shape)
    whole = Strategy("ADMM", start, _whole(shape, _densely(matrix, gap, on)))

    if matrix.unlisted == 0:
        few = step_seconds(shape) > QUICK_STEP and matrix.offsets.nnz < FEW * math.prod(shape)
        if few or not fits:
            return Strategy(LISTED, start, _in_turn(listed.solve(matrix.offsets, gap)))
        first = islice(listed.solve(matrix.offsets, gap), round(PRELUDE_STEPS * step / listed.BATCH_SECONDS))
        return _leading_to(whole, step, Strategy(LISTED, start, _in_turn(first), obstacle))

    def of_a_completion() -> Iterator[Proposal]:
        with suppress(TimeoutError):
            yield from _lower_bounds(choose(positives, gap, min(seconds, PRELUDE_STEPS * step), on), gap)

    lower = of_a_completion() if fits else _lower_bounds(choose(positives, gap, seconds, on), gap)
    upper = ladder.climb([ladder.cores(core)], max(RUNG_STEPS * step, SLOW_STEP) if fits else ROUGH_SECONDS, math.inf)
    completed = Strategy(COMPLETION, start, _in_turn(upper, lower), obstacle)
    return _leading_to(whole, step, completed) if fits else completed


def with_free_threshold(
    matrix: Partial,
    gap: float,
    seconds: float,
    sharing: Sharing,
    solver: str,
    hardest: tuple[Indices, Indices] | None = None,
) -> Strategy:
    """The whole SDP, folded if it can be.

    A matrix that is too large for it has its vectors from `unbiasing`. Its dual is that of the first of the `hardest`
    rows and columns, as many as the time allows.
    """
    shape, positives = matrix.offsets.shape, np.diff(matrix.positives.indptr)
    listed = np.diff(matrix.offsets.indptr)
    negatives = shape[1] - listed if matrix.unlisted else listed - positives
    if not ((positives > 0) & (negatives > 0)).any() and (
        sharing == "rows" or not (positives.any() and negatives.any())
    ):
        alike = Proposal(1.0, 1.0, lambda: Factors(np.ones((shape[0], 1)), np.ones((shape[1], 1))))
        return Strategy("no threshold has pairs on both sides", alike, _in_turn())
    if solver != "auto":
        return through_cvxpy(matrix, gap, seconds, solver, sharing)
    method, run = "balanced ADMM", _densely(matrix, gap, on_host, sharing)
    classes = [] if matrix.free_pairs else block_classes(matrix.positives)
    if classes and _folding_pays(shape, folded := folding.folded_shape(classes), on_host):
        after_a_stall = run if step_seconds(shape) < SLOW_STEP else ()  # a tiny folded problem may swing
        run = _in_turn(balanced_blocks.solve(matrix.positives, classes, gap, sharing), after_a_stall)
        method, shape = f"balanced {FOLDED}", folded
    if obstacle := obstacle_for(shape, seconds):
        duals = _of_the_hardest(matrix, hardest, seconds, sharing) if hardest else ()
        return Strategy(UNBIASED, Proposal(), _in_turn(duals), obstacle.removesuffix(" or a GPU"))
    return Strategy(method, Proposal(), _whole(shape, run))


def through_cvxpy(matrix: Partial, gap: float, seconds: float, solver: str, sharing: Sharing | None = None) -> Strategy:
    from certify.solvers.margin import conic

    start = Proposal() if sharing else explicit.propose(matrix.positives)
    needed = conic.BACK_ENDS[solver].memory(sum(matrix.offsets.shape))
    if needed > machine.memory():
        obstacle = f"{solver} would need about {needed / 1e9:,.0f} GB of memory; try --solver auto"
        return Strategy(
            "explicit embedding", start if sharing else _with_an_upper_end(start, Core(matrix)), _in_turn(), obstacle
        )
    return Strategy(
        f"cvxpy with {solver}", start, _in_turn(conic.margin(matrix.signs(), gap, solver, seconds, sharing))
    )


def obstacle_for(shape: Shape, seconds: float, on: Placement = on_host) -> str | None:
    """What keeps the whole SDP from running, and so what would narrow the bracket."""
    name = f"the SDP on {shape[0]:,} x {shape[1]:,}"
    if not costs.fits(shape):
        gigabytes = math.ceil(2 * costs.memory_for(shape) / 1e9)  # a solver takes half
        return f"{name} would need a machine with about {gigabytes:,} GB of memory"
    if (needed := costs.here(LEAST_STEPS * _step(shape, on))) > max(seconds, costs.BRIEF):
        return f"{name} would narrow it, given over {needed:,.0f} s" + (" or a GPU" if on(shape) is HOST else "")
    return None


def _folding_pays(shape: Shape, folded: Shape, on: Placement) -> bool:
    """A folded SDP runs on the CPU. If it is too small to be worth a GPU, none is opened to compare with."""
    unfolded = step_seconds(shape) if on(folded) is HOST else _step(shape, on)
    quicker = FOLDING_GAIN ** (1 if step_seconds(shape) > QUICK_STEP else 3) * step_seconds(folded) < unfolded
    return quicker or costs.fits(folded) > costs.fits(shape)


def _step(shape: Shape, on: Placement) -> float:
    return step_seconds(shape) / on(shape).speed


def _leading_to(whole: Strategy, step: float, prelude: Strategy) -> Strategy:
    """A slow SDP follows what a shorter time limit would get, so that more time never widens the bracket."""
    if prelude.obstacle:
        return replace(prelude, proposals=_in_turn(prelude.proposals, _out_of_time()))
    return replace(whole, proposals=_in_turn(prelude.proposals, whole.proposals)) if step > SLOW_STEP else whole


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


def _densely(matrix: Partial, gap: float, on: Placement, sharing: Sharing | None = None) -> Iterator[Proposal]:
    yield from dense.solve(matrix.signs(), gap, on(matrix.offsets.shape), sharing)


def _whole(shape: Shape, run: Iterator[Proposal]) -> Generator[Proposal, None, None]:
    seconds = costs.CLOSING_STEPS * step_seconds(shape)
    with machine.blas_threads_for(min(shape)):
        for proposal in run:
            yield replace(proposal, closing=seconds) if seconds > costs.BRIEF else proposal


def _lower_bounds(strategy: Strategy, gap: float) -> Iterator[Proposal]:
    for proposal in _in_turn([strategy.start], strategy.proposals):
        yield replace(proposal, upper=1.0, multipliers=None)
        if proposal.gap <= gap:
            return


def _separately(matrix: Partial, classes: list[BlockClass], gap: float) -> Generator[Proposal, None, None]:
    blocks = SeparateBlocks(matrix.positives, classes)
    with machine.one_blas_thread():
        yield from blocks.solve(max(gap, SUBMATRIX_GAP))
    for side in SUBMATRIX_SIDES:
        yield from _duals_within(matrix, *blocks.hardest_submatrix(side))


def _of_the_hardest(
    matrix: Partial, hardest: tuple[Indices, Indices], seconds: float, sharing: Sharing
) -> Iterator[Proposal]:
    side = max(map(len, hardest))
    while side > FIRST_SIDE and costs.here(SUBMATRIX_STEPS * step_seconds((side, side))) > seconds:
        side = side * 4 // 5
    return _duals_within(matrix, hardest[0][:side], hardest[1][:side], sharing)


def _duals_within(
    matrix: Partial, rows: Indices, columns: Indices, sharing: Sharing | None = None
) -> Iterator[Proposal]:
    signs = matrix.signs(rows, columns)
    if sharing and not contested(signs, sharing).any():
        return
    for proposal in _whole((len(rows), len(columns)), dense.solve(signs, SUBMATRIX_GAP, HOST, sharing)):
        yield proposal.upper_within(rows, columns)
        if proposal.gap <= SUBMATRIX_GAP:
            break
