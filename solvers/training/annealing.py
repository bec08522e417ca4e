"""Widens the margin of unit vectors by descent on a soft maximum of the violations that slowly hardens.

With x = -S * (U V') and an inverse temperature beta, a pair weighs exp(beta x). Each vector moves against the weighted
*mean* of its signed partners, over beta. That is the gradient of log(sum exp(beta x)) / beta over the scale of the
curvature in that vector, so there is no learning rate to choose, and vectors of little weight move as fast as the
others. Nesterov's momentum does the rest.

The curvature is the second moment of the partners. In a sparse matrix they share a bias, so one direction is far
stiffer than the others: the principal axis of all vectors, as it lies in the sphere's tangent plane. Giving it a short
step of its own lets the others take a long one, and a run then needs about a third of the steps.

A wrong pair weighs at most exp(HIGHEST) times one that is barely right, much as in the sigmoid loss. Otherwise
the few worst pairs would drive all scores to zero before the rest are sorted out.

`kernels.py` takes this step on the CPU, `gpu/step.py` in torch and `gpu/kernels.py` in Triton.
"""

import numpy as np

from certify.solvers.training.engine import Array, Descent, Engine
from certify.solvers.training.neighbours import Neighbours, Prices

# Over beta: the steps along the stiff direction and across it, and the longest that a vector may take.
STIFF, SOFT, LONGEST = 0.8, 5.0, 1.0
# The momentum remembers this share of a run, within these numbers of steps.
MEMORY, SHORTEST_MEMORY, LONGEST_MEMORY = 0.15, 2, 300
RAMP = 1 / 3  # its growth in each step, as in Nesterov's method
# A vector counts as at least this share of the mean weight, so that one far from the margin rests.
FLOOR = 0.01
# The range of an exponent. Far below it lie the subnormal numbers, which are slow.
LOWEST, HIGHEST = -30.0, 3.0
# Exponents are taken from the last step's soft maximum, at most 0, so that the weights sum to about 1. At first it may
# be far too high. The vectors then rest, while it falls as if the weights had this sum.
LEAST_WEIGHT = 1e-6


def soft_step(dim: int) -> float:
    """In few dimensions every direction is stiff. A free threshold counts as one."""
    return min(SOFT, max(1.5, dim / 2.5))


class Annealing:
    """Several runs at once, or a single one, which keeps to neighbour lists when they pay."""

    def __init__(
        self, engine: Engine, starts: list[Array], betas: Array, progress: float = 0.0, sparing: bool = False
    ) -> None:
        """`betas` has the first and the last of each run. Between them log beta follows the square of the progress.

        `sparing` says that dense steps are too slow to be taken for a small gain.
        """
        self.betas, self.progress, self.prices = betas, progress, Prices.of(engine)
        self.neighbours: Neighbours | None = None
        self.steps, self._memory = 0, 0.0
        self.descent: Descent
        if len(starts) > 1:
            self.descent = engine.several(starts)
        else:
            self.descent = run = engine.one(starts[0])
            self.neighbours = Neighbours(engine, run, self.prices, sparing) if self.prices.lists_can_pay else None

    @property
    def awaits_lists(self) -> bool:
        return self.neighbours is not None and self.neighbours.length is None and not self.neighbours.sparing

    def step(self, advance: float, most: int = 1) -> float:
        """Takes up to `most` steps, each of which stands for the share `advance` of the run, and returns their price.

        The engine gets their whole schedule at once.
        """
        progress, momenta = [self.progress], []
        while len(progress) < most and progress[-1] + advance < 1:
            progress.append(progress[-1] + advance)
        first, last = self.betas.T
        betas = first * (last / first) ** np.square(progress)[:, None]
        if self.neighbours:
            steps, price = self.neighbours.prepare(float(betas[0, 0]), len(betas))
            # A list that omits most of the weight hides curvature, and momentum would overshoot.
            self._memory /= max(self.neighbours.missed, 1)
        else:
            steps, price = len(betas), betas.size * self.prices.unlisted
        for _ in range(steps):
            self._memory = max(min(MEMORY / advance, self._memory + RAMP, LONGEST_MEMORY), SHORTEST_MEMORY)
            momenta.append(1 - 1 / self._memory)
        self.descent.advance(betas[:steps], np.array(momenta))
        self.progress, self.steps = progress[steps - 1] + advance, self.steps + steps
        return price + steps * self.prices.overhead
