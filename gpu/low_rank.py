"""Lower bounds on the best margin at any size: a few dense coordinates, and private ones on the positives.

Memory follows the vectors and the positives. Each round doubles the dense coordinates of the last, and anneals them
again on neighbour lists.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from certify.gpu.annealing import Annealing
from certify.gpu.cpu.private import PrivateCpu, rooms_of, with_rooms
from certify.gpu.neighbours import Prices, least_beta
from certify.gpu.state import Array
from certify.solvers import machine
from certify.solvers.arrays import Sparse, unit_rows
from certify.solvers.constructions import starts
from certify.solvers.margin.ladder import Rung
from certify.solvers.margin.proposal import Proposal

# Each round's coordinates, of which two hold the rooms, and its steps.
ROUNDS = ((16, 60), (32, 100), (64, 150), (128, 200), (256, 250), (512, 300))
# A round begins and ends at these multiples of 1 / margin. In a hotter one, the hardest vectors lose their room.
FIRST_BETA, LAST_BETA = 12.0, 450.0
FIRST_ROOM = 0.6
# New coordinates start as noise of this length.
NOISE = 0.3
# The search ends after two rounds that each gain less than this share.
LEAST_GAIN = 0.01
# For estimates: the steps that a list lasts, operations in a second, and the bytes for each coordinate of a vector.
LIFE, RATE, BYTES = 5, 1e11, 60


def rungs(positives: Sparse, lower: float) -> Iterator[Rung]:
    trainer, idle = _Trainer(positives, lower), 0
    for dim, steps in ROUNDS:
        if dim > min(positives.shape) or BYTES * sum(positives.shape) * dim > machine.memory():
            return
        prices, before = Prices.of(trainer.engine, dim), trainer.margin
        step = min(prices.listed(prices.usual, LIFE), prices.unlisted)
        checking = 2 * math.prod(positives.shape) * (dim + 40) / machine.USUAL_RATES.product
        yield Rung(steps * step / RATE + checking, trainer.round(dim, steps, checking))
        if (idle := (idle + 1) * (trainer.margin < (1 + LEAST_GAIN) * before)) == 2:
            return


class _Trainer:
    def __init__(self, positives: Sparse, margin: float) -> None:
        self.positives, self.margin, self.engine = positives, margin, PrivateCpu(positives)
        self._rng = np.random.default_rng(0)
        self._vectors: Array | None = None

    def round(self, dim: int, steps: int, checking: float) -> Iterator[Proposal]:
        start = self._start(dim)
        first = max(FIRST_BETA / self.margin, least_beta(self.engine, start))
        run = Annealing(self.engine, [start], np.array([[first, max(LAST_BETA / self.margin, first)]]), sparing=True)
        for _ in range(steps):
            run.step(1 / steps)
            yield Proposal()
        (margin,), (self._vectors,) = run.descent.margins(), run.descent.vectors()
        self.margin = max(self.margin, margin)
        factors = partial(self.engine.private.factors, self._vectors, self.positives.shape[0])
        yield Proposal().with_lower(margin, factors, checking)

    def _start(self, dim: int) -> Array:
        count = self.positives.shape[0]
        if self._vectors is None:
            dense = unit_rows(starts.random(self.positives, dim - 2, self._rng))
            return with_rooms(dense * math.sqrt(1 - FIRST_ROOM**2), np.full(len(dense), FIRST_ROOM), count)
        new = dim - self._vectors.shape[1]
        noise = self._rng.standard_normal((len(self._vectors), new), np.float32) * np.float32(NOISE / math.sqrt(new))
        return with_rooms(np.hstack([self._vectors[:, 2:], noise]), rooms_of(self._vectors), count)
