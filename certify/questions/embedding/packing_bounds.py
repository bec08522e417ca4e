"""Upper bounds on the margin that depend on the dimension. Special functions propose them, and the check is exact."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from certify.proof.arrays import Floats, Indices
from certify.proof.claims import Evidence
from certify.proof.witness import Witness
from certify.proof.witnesses.dimension.caps import Caps
from certify.proof.witnesses.dimension.packing import MOST_DIMENSIONS, Volume
from certify.proof.witnesses.dimension.shattered_packing import ShatteredPacking
from certify.questions.budget import Budget
from certify.questions.evidence import bracket
from certify.questions.problem import Problem
from certify.questions.stage import Ledger, Steps, run_stage
from certify.solvers.margin import packing

# A proposal is this much above its estimate, and is made only if it stays below USEFUL.
SAFETY = 1 + 1e-9
USEFUL = 0.9
# The search for a shattered family holds the matrix whole.
MOST_ENTRIES = 4_000_000


def bound_in(problem: Problem, ledger: Ledger, budget: Budget, dims: Iterable[int]) -> Ledger:
    return ledger.plus(run_stage("packing bounds", partial(_search, dims), problem, ledger.known, budget).quietly())


def largest_below(problem: Problem, known: Evidence, margin: float) -> int:
    """The largest dimension that these bounds or the sign rank should prove short of `margin`, or 0."""
    count, ruled_out = 2 * max(problem.merged.matrix.shape), int(bracket(known, "sign_rank").lower) - 1
    short = (
        dim for dim in range(2, MOST_DIMENSIONS + 1) if SAFETY * packing.cap_bound(count, dim) < min(margin, USEFUL)
    )
    return ruled_out if problem.matrix.free else max([ruled_out, *short])


def _search(dims: Iterable[int], problem: Problem, known: Evidence, budget: Budget) -> Steps[None]:
    """The dimensions that are impossible anyway need no bound."""
    if problem.matrix.free:  # they count different rows
        return
    rank, merged, shape = bracket(known, "sign_rank"), problem.merged, problem.merged.matrix.shape
    open_dims = [dim for dim in sorted(set(dims)) if rank.lower <= dim <= MOST_DIMENSIONS]
    transposed, count = shape[1] > shape[0], 2 * max(shape)
    yield from _if_useful(partial(Volume, transposed), open_dims, partial(packing.ball_bound, count))
    yield from _if_useful(partial(Caps, transposed), open_dims, partial(packing.cap_bound, count))

    size = rank.lower // 2  # two sets together must be shattered
    reach = math.sqrt(size) / packing.least_apart(size)
    hopeful = any(packing.ball_bound(2 * packing.MOST_SETS, dim, reach) < USEFUL for dim in open_dims)
    if size >= 2 and hopeful and math.prod(shape) <= MOST_ENTRIES:
        members, ones = (merged.queries if transposed else merged.documents).kept, merged.matrix.oriented(transposed)
        sets = members[packing.shattered_family(ones.signs() > 0, size, problem.rng("packing"))]
        if len(sets) >= 2:
            estimate = partial(packing.ball_bound, 2 * len(sets), reach=reach)
            yield from _if_useful(partial(ShatteredPacking, transposed, sets), open_dims, estimate)


def _if_useful(
    witness: Callable[[Indices, Floats], Witness], dims: list[int], estimate: Callable[[int], float]
) -> Steps[None]:
    margins = SAFETY * np.array([estimate(dim) for dim in dims])
    if (useful := margins < USEFUL).any():
        yield witness(np.array(dims)[useful], margins[useful])
