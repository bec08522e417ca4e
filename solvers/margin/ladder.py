"""Ever dearer attempts at each end of the bracket, for a matrix whose SDP is slow or too large.

Their order follows counted work and not the clock, so a longer run passes through every bracket of a shorter one.
"""

import heapq
import time
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from certify.solvers.margin import costs
from certify.solvers.margin.cores import Core
from certify.solvers.margin.proposal import Proposal

# The dual of the largest takes 72 MB in a certificate, and seconds to check.
CORE_SIDES = (150, 300, 600, 1000, 1500, 2200, 3000)
CORE_STEPS = 40  # about as many bring a core's bound within EXCESS of its limit
EXCESS = 4e-3
# The core stops growing when that has lowered the bound by less than this share.
LEAST_GAIN = 2e-3


class Rung(NamedTuple):
    seconds: float  # by `costs`, with the check of its witness
    proposals: Iterator[Proposal]  # the next rung is asked for once these have ended


def cores(core: Core, excess: float = EXCESS, least_gain: float = LEAST_GAIN) -> Iterator[Rung]:
    shape = core.matrix.offsets.shape
    for side in CORE_SIDES:
        before, part = core.best.upper, (min(side, shape[0]), min(side, shape[1]))
        if not costs.fits(part):
            return
        yield Rung(CORE_STEPS * costs.step_seconds(part) / core.placement(part).speed, core.grown(side, excess))
        if side >= max(shape) or core.best.upper > (1 - least_gain) * before:
            return


def climb(ends: Iterable[Iterator[Rung]], dearest: float, deadline: float) -> Iterator[Proposal]:
    """The cheapest rung next, up to `dearest` seconds. In place of one that would miss the deadline, TimeoutError."""
    for rung in heapq.merge(*ends, key=lambda rung: rung.seconds):
        if rung.seconds > dearest:
            return
        if rung.seconds > costs.BRIEF and costs.here(rung.seconds) > deadline - time.monotonic():
            raise TimeoutError
        yield from rung.proposals
