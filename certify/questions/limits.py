"""Upper bounds on the margin that depend on the dimension. Special functions propose them, and the check is exact."""

import math
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from certify.proof.arrays import Floats, Indices
from certify.proof.witness import Witness
from certify.proof.witnesses.dimension.caps import Caps
from certify.proof.witnesses.dimension.packing import MOST_DIMENSIONS, Volume
from certify.proof.witnesses.dimension.shattered_packing import ShatteredPacking
from certify.questions.job import Job, Role
from certify.solvers.margin import packing

# A proposal is this much above its estimate, and is made only if it stays below USEFUL.
SAFETY = 1 + 1e-9
USEFUL = 0.9
# The search for a shattered family holds the matrix whole.
MOST_ENTRIES = 4_000_000


def bound_in(job: Job, dims: Iterable[int]) -> None:
    """Replaces the job's limits by those for these dimensions. The ones that are impossible anyway need none."""
    if job.matrix.free:  # they count different rows
        return
    rank, shape = job.bracket("sign_rank"), job.merged.matrix.shape
    open_dims = [dim for dim in sorted(set(dims)) if rank.lower <= dim <= MOST_DIMENSIONS]
    transposed, count = shape[1] > shape[0], 2 * max(shape)
    _offer(job, Role.VOLUME, partial(Volume, transposed), open_dims, partial(packing.ball_limit, count))
    _offer(job, Role.CAPS, partial(Caps, transposed), open_dims, partial(packing.cap_limit, count))

    size = rank.lower // 2  # two sets together must be shattered
    reach = math.sqrt(size) / packing.least_apart(size)
    hopeful = any(packing.ball_limit(2 * packing.MOST_SETS, dim, reach) < USEFUL for dim in open_dims)
    if size >= 2 and hopeful and math.prod(shape) <= MOST_ENTRIES:
        members = (job.merged.queries if transposed else job.merged.documents).kept
        sets = members[packing.shattered_family(job.merged.matrix.oriented(transposed).signs() > 0, size, job.rng())]
        if len(sets) >= 2:
            limit = partial(packing.ball_limit, 2 * len(sets), reach=reach)
            _offer(job, Role.SHATTERED_PACKING, partial(ShatteredPacking, transposed, sets), open_dims, limit)


def largest_below(job: Job, margin: float) -> int:
    """The largest dimension that these bounds or the sign rank should prove short of `margin`, or 0."""
    count, ruled_out = 2 * max(job.merged.matrix.shape), int(job.bracket("sign_rank").lower) - 1
    short = (
        dim for dim in range(2, MOST_DIMENSIONS + 1) if SAFETY * packing.cap_limit(count, dim) < min(margin, USEFUL)
    )
    return ruled_out if job.matrix.free else max([ruled_out, *short])


def _offer(
    job: Job, role: Role, witness: Callable[[Indices, Floats], Witness], dims: list[int], limit: Callable[[int], float]
) -> None:
    margins = SAFETY * np.array([limit(dim) for dim in dims])
    job.findings.pop(role, None)
    if (useful := margins < USEFUL).any():
        job.offer(role, witness(np.array(dims)[useful], margins[useful]))
