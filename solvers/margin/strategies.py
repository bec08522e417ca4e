"""Chooses how to bracket the margin of a matrix without duplicates, given the time and memory at hand."""

import math
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass

from certify.solvers import machine
from certify.solvers.arrays import Factors, Indices, Sparse, signs_of
from certify.solvers.margin import closed_forms, dense, explicit, folding, listed
from certify.solvers.margin.blocks import block_classes
from certify.solvers.margin.proposal import Proposal
from certify.solvers.margin.separate_blocks import SeparateBlocks
from certify.solvers.specified import Partial, in_one_dimension

Shape = tuple[int, int]

# The peak of an ADMM run with its history, witnesses and check.
BYTES_PER_ENTRY = 200
# A slow machine's rate, so that a run which is begun is likely to get somewhere.
FLOPS = 3e10
# A gap of a few percent takes this many steps. With time for fewer, a submatrix tells more.
USEFUL_STEPS = 30
# Where a step takes longer, a small submatrix gives an upper bound first.
SLOW_STEP = 0.5
# Folding must save this factor in each step, and these seconds.
FOLDING_GAIN, FOLDING_SECONDS = 1.5, 3e-4
# A matrix whose blocks all have at most this many entries "falls into small blocks"...
SMALL_BLOCK = 250_000
# ...and is then never held whole if it has more entries than this.
MOST_ENTRIES_OF_BLOCKS = 4_000_000
# The sides of the hard submatrices, and their gap: the bracket's other bound is far looser.
SUBMATRIX_SIDES = (150, 400, 1000)
SUBMATRIX_GAP = 3e-3
# For a rough upper bound, they replace an SDP whose step takes longer than this, and grow while that gains this share.
UPPER_ONLY_STEP, ROUGH_GAP, ROUGH_GAIN = 0.2, 1.5e-2, 0.05
ROUGH = "explicit embedding, and a rough dual of a hard submatrix"
SUBMATRICES = "explicit embedding, and the dual of a hard submatrix"
# Finding blocks takes as long as the explicit embedding. Past these seconds, a short time limit goes without them.
SLOW_START = 1.0
# Below this size of the shorter side, a second BLAS thread gains nothing.
THREADS_FROM = 140
# A partial matrix with a smaller share of specified pairs is solved on those alone, unless it is this small.
FEW, QUICK_STEP = 0.1, 2e-3


@dataclass(frozen=True)
class Strategy:
    method: str
    start: Proposal  # needs no iteration, so there is a bracket however soon the run is stopped
    proposals: Generator[Proposal, None, None]
    obstacle: str | None = None  # why this strategy cannot close the gap


def choose(positives: Sparse, gap: float, seconds: float, upper_only: bool = False) -> Strategy:
    """If only the upper bound matters, a hard submatrix gives it far sooner than a slow SDP does."""
    if exact := closed_forms.propose(positives, machine.memory()):
        too_large = "an identity this large gets orthogonal vectors" if exact.gap > gap else None
        return Strategy("closed form", exact, _in_turn(), too_large)

    began, start, whole = time.monotonic(), explicit.propose(positives), Partial(2 * positives, -1)
    if time.monotonic() - began > max(seconds / 3, SLOW_START) and (obstacle := obstacle_for(positives.shape, seconds)):
        return Strategy(SUBMATRICES, start, _in_turn(_submatrices(whole, SUBMATRIX_SIDES)), obstacle)

    classes = block_classes(positives)
    folded = folding.folded_shape(classes)
    use_folding = FOLDING_GAIN * (step_seconds(folded) + FOLDING_SECONDS) < step_seconds(positives.shape)
    shape = folded if use_folding else positives.shape
    small_blocks = max(math.prod(block.shape) for block in classes) <= SMALL_BLOCK and len(classes) > 1
    obstacle = obstacle_for(shape, seconds)
    if small_blocks and math.prod(shape) > MOST_ENTRIES_OF_BLOCKS:
        obstacle = f"its {len(classes):,} different blocks are too many for one SDP"

    if upper_only and not small_blocks and step_seconds(shape) > UPPER_ONLY_STEP:
        return Strategy(ROUGH, start, _in_turn(_roughly(whole)))
    early = _submatrices(whole, SUBMATRIX_SIDES[:1] if step_seconds(shape) > SLOW_STEP else ())
    if obstacle is None and use_folding:
        run = _threaded(shape, folding.solve(positives, classes, gap))
        return Strategy("ADMM on classes of blocks", start, _in_turn(early, run))
    if obstacle is None:
        return Strategy("ADMM", start, _in_turn(early, _threaded(shape, dense.solve(signs_of(positives), gap))))
    if small_blocks:
        run = _separately(whole, SeparateBlocks(positives, classes), gap)
        return Strategy("an SDP for each block, and the dual of the hardest", start, _in_turn(early, run), obstacle)
    return Strategy(SUBMATRICES, start, _in_turn(_submatrices(whole, SUBMATRIX_SIDES)), obstacle)


def for_partial(matrix: Partial, gap: float, seconds: float) -> Strategy:
    """Vectors for one completion serve the partial matrix too. A dual must keep off its free pairs."""
    positives, shape = matrix.positives, matrix.offsets.shape
    entries = matrix.offsets if matrix.unlisted == 0 else None
    obstacle = obstacle_for(shape, seconds)
    if vectors := in_one_dimension(matrix):
        return Strategy("signs in one dimension", Proposal(1.0, 1.0, lambda: Factors(*vectors)), _in_turn())
    start = explicit.propose(positives)
    if entries is not None and (
        obstacle or (step_seconds(shape) > QUICK_STEP and entries.nnz < FEW * math.prod(shape))
    ):
        return Strategy("low-rank ascent on the specified pairs", start, _in_turn(listed.solve(entries, gap)))
    if obstacle is None:
        return Strategy("ADMM", start, _in_turn(_threaded(shape, dense.solve(matrix.signs(), gap))))
    completed = choose(positives, gap, seconds)
    runs = _in_turn(_submatrices(matrix, SUBMATRIX_SIDES[:2]), _lower_bounds(completed, gap))
    return Strategy("a completion's vectors, and the dual of a hard submatrix", start, runs, obstacle)


def through_cvxpy(matrix: Partial, gap: float, seconds: float, solver: str) -> Strategy:
    from certify.solvers.margin import conic

    start = explicit.propose(positives := matrix.positives)
    needed = conic.BACK_ENDS[solver].memory(sum(positives.shape))
    if needed > machine.memory():
        obstacle = f"{solver} would need about {needed / 1e9:,.0f} GB of memory; try --solver auto"
        return Strategy("explicit embedding", start, _in_turn(), obstacle)
    return Strategy(f"cvxpy with {solver}", start, _in_turn(conic.margin(matrix.signs(), gap, solver, seconds)))


def step_seconds(shape: Shape) -> float:
    """Three matrix products, an eigenproblem and the entrywise passes."""
    short, long = sorted(map(float, shape))
    return (5 * long * short**2 + 8 * short**3 + 500 * long * short) / FLOPS


def obstacle_for(shape: Shape, seconds: float) -> str | None:
    name = f"the SDP on {shape[0]:,} x {shape[1]:,}"
    if (needed := BYTES_PER_ENTRY * float(shape[0]) * shape[1]) > machine.memory():
        return f"{name} would need about {needed / 1e9:,.0f} GB of memory"
    if (needed := USEFUL_STEPS * step_seconds(shape)) > max(seconds, 1.0):
        return f"{name} would need over {needed:,.0f} s, more than the time limit leaves it"
    return None


def _in_turn(*runs: Iterable[Proposal]) -> Generator[Proposal, None, None]:
    """Unlike `chain`, closes the current run when it is closed, which gives back the BLAS threads."""
    for run in runs:
        yield from run


def _threaded(shape: Shape, run: Iterator[Proposal]) -> Iterator[Proposal]:
    with machine.one_blas_thread() if min(shape) < THREADS_FROM else nullcontext():
        yield from run


def _upper_from(matrix: Partial, rows: Indices, columns: Indices, gap: float = SUBMATRIX_GAP) -> Iterator[Proposal]:
    signs = matrix.signs(rows, columns)
    for proposal in _threaded((len(rows), len(columns)), dense.solve(signs, gap)):
        yield proposal.upper_within(rows, columns)
        if proposal.gap <= gap:
            return


def _submatrices(matrix: Partial, sizes: Iterable[int]) -> Iterator[Proposal]:
    for side in sizes:
        yield from _upper_from(matrix, *matrix.hard_part(side))


def _roughly(matrix: Partial) -> Iterator[Proposal]:
    best = Proposal()
    for side in SUBMATRIX_SIDES:
        before = best.upper
        for proposal in _upper_from(matrix, *matrix.hard_part(side), ROUGH_GAP):
            yield (best := best.joined(proposal))
        if best.upper > (1 - ROUGH_GAIN) * before:
            return


def _lower_bounds(strategy: Strategy, gap: float) -> Iterator[Proposal]:
    for proposal in _in_turn([strategy.start], strategy.proposals):
        yield Proposal().with_lower(proposal.lower, proposal.factors)
        if proposal.gap <= gap:
            return


def _separately(matrix: Partial, blocks: SeparateBlocks, gap: float) -> Iterator[Proposal]:
    with machine.one_blas_thread():
        yield from blocks.solve(max(gap, SUBMATRIX_GAP))
    for side in SUBMATRIX_SIDES[:2]:
        yield from _upper_from(matrix, *blocks.hardest_submatrix(side))
