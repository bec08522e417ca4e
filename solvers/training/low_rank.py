"""Lower bounds on the best margin at any size: a few dense coordinates, and private ones on the positives.

Memory follows the vectors and the positives. Each round anneals more dense coordinates than the last, on neighbour
lists. It starts them afresh: from the last round's, or from a solved core's, it gets no further.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from certify.solvers import machine
from certify.solvers.arrays import Sparse, unit_rows
from certify.solvers.constructions import starts
from certify.solvers.margin.ladder import Rung
from certify.solvers.margin.proposal import Proposal
from certify.solvers.training.annealing import Annealing
from certify.solvers.training.neighbours import Prices, least_beta
from certify.solvers.training.private import Private, PrivateCpu, with_rooms

# Each round's coordinates, of which two hold the rooms, and its steps.
ROUNDS = ((32, 100), (128, 130), (256, 200), (512, 250))
# A round begins and ends at these multiples of 1 / (the upper bound). A colder one has too few steps to get anywhere.
FIRST_BETA, LAST_BETA = 10.0, 600.0
# Rooms grow far sooner than they shrink.
FIRST_ROOM = 0.25
# The search ends after two rounds that each gain less than this share.
LEAST_GAIN = 0.01
# Private coordinates lift little in a matrix with a greater share of positives.
DENSEST = 0.1
# For estimates: the steps that a list lasts, operations in a second, and those of a positive's private entries.
LIFE, RATE, PRIVATE_WORK = 5, 1e11, 1.5e4
BYTES_PER_COORDINATE, BYTES_PER_POSITIVE = 60, 300


def rungs(positives: Sparse, known: Proposal) -> Iterator[Rung]:
    (count, size), room = positives.shape, machine.memory() - BYTES_PER_POSITIVE * positives.nnz
    if room <= 0 or positives.nnz > DENSEST * count * size:
        return
    private, rng, margins, idle = Private.even(positives), np.random.default_rng(0), [known.lower], 0

    def annealed(engine: PrivateCpu, steps: int, checking: float) -> Iterator[Proposal]:
        dense = unit_rows(starts.random(positives, engine.dim - 2, rng)) * math.sqrt(1 - FIRST_ROOM**2)
        start = with_rooms(dense, np.full(count + size, FIRST_ROOM), count)
        first = max(FIRST_BETA / known.upper, least_beta(engine, start))
        run = Annealing(engine, [start], np.array([[first, max(LAST_BETA / known.upper, first)]]), sparing=True)
        del dense, start
        for _ in range(steps):
            run.step(1 / steps)
            yield Proposal()
        margins.extend(run.descent.margins())
        factors = partial(engine.private.factors, run.descent.vectors()[0], count)
        yield Proposal().with_lower(margins[-1], factors, checking)

    for dim, steps in ROUNDS:
        if dim > min(count, size) or BYTES_PER_COORDINATE * (count + size) * dim > room:
            return
        engine = PrivateCpu(positives, dim, private)
        prices, before = Prices.of(engine), max(margins)
        step = min(prices.listed(prices.usual, LIFE), prices.unlisted) + PRIVATE_WORK * positives.nnz
        checking = 2 * count * size * (dim + 40) / machine.USUAL_RATES.product
        yield Rung(steps * step / RATE + checking, annealed(engine, steps, checking))
        private = engine.private
        if (idle := (idle + 1) * (max(margins) < (1 + LEAST_GAIN) * before)) == 2:
            return
