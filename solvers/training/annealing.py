"""Widens the margin of unit vectors by descent on a soft maximum of the violations that slowly hardens.

With x = -S * (U V') and an inverse temperature beta, a pair weighs exp(beta x). Each vector moves against the weighted
*mean* of its signed partners, over beta. That is the gradient of log(sum exp(beta x)) / beta over the scale of the
curvature in that vector, so there is no learning rate to choose, and vectors of little weight move as fast as the
others. Momentum does the rest. It grows as in Nesterov's method, less the share by which a step raises beta, so that
the vectors slow down as their steps shrink.

The curvature is the second moment of the partners. In a sparse matrix they share a bias, so one direction is far
stiffer than the others: the principal axis of all vectors, as it lies in the sphere's tangent plane. Giving it a short
step of its own lets the others take a long one, and a run then needs about a third of the steps.

A wrong pair weighs at most exp(HIGHEST) times one that is barely right, much as in the sigmoid loss. Otherwise
the few worst pairs would drive all scores to zero before the rest are sorted out.

`kernels.py` takes this step on the CPU, `gpu/step.py` in torch and `gpu/kernels.py` in Triton.
"""

import math
import time
from collections.abc import Iterator

import numpy as np

from certify.solvers.training.engine import Array, Descent, Engine
from certify.solvers.training.neighbours import Neighbours, Prices

# Over beta: the step along the stiff direction, and the longest that a vector may take.
STIFF, LONGEST = 0.8, 1.0
# Across that direction, the step is this multiple of the root of the dimension, up to a limit.
SOFT, SOFTEST = 1.25, 16.0
# A vector counts as at least this share of the mean weight, so that one far from the margin rests.
FLOOR = 0.01
# The range of an exponent. Far below it lie the subnormal numbers, which are slow.
LOWEST, HIGHEST = -30.0, 3.0
# Exponents are taken from the last step's soft maximum, at most 0, so that the weights sum to about 1. At first it may
# be far too high. The vectors then rest, while it falls as if the weights had this sum.
LEAST_WEIGHT = 1e-6
# The engine goes on without the host for up to so many operations.
BURST = 2e9
# No step, and no burst of steps, stands for more than this share of a run.
STRIDE = 0.1
# A step is expected to take the mean time of about so many before it.
RECENT = 20


def soft_step(dim: int) -> float:
    """Returns the step across the stiff direction, times beta. A free threshold counts as a dimension."""
    return min(SOFT * math.sqrt(dim), SOFTEST)


class Annealing:
    """Several runs at once, or a single one, which keeps to neighbour lists when they pay."""

    def __init__(
        self, engine: Engine, starts: list[Array], betas: Array, progress: float = 0.0, lists_only: bool = False
    ) -> None:
        """`betas` has the first and the last of each run. Between them log beta follows the square of the progress.

        `lists_only` says that dense steps are too slow to be taken for a small gain.
        """
        self.betas, self.progress, self.prices = betas, progress, Prices.of(engine)
        self.neighbours: Neighbours | None = None
        self.steps, self._memory = 0, 0.0
        self._usual_price = len(starts) * self.prices.mean_step(lists_only) + self.prices.overhead
        self.descent: Descent
        if len(starts) > 1:
            self.descent = engine.several(starts)
        else:
            self.descent = run = engine.one(starts[0])
            self.neighbours = Neighbours(engine, run, self.prices, lists_only) if self.prices.lists_can_pay else None

    def paced(self, steps: float, seconds: float, rate: float) -> Iterator[tuple[int, float]]:
        """Takes the run to its end, and yields the steps and the price of each burst.

        The whole run has so many steps, unless it must cool faster to end within the seconds. `rate` is a first guess
        at the operations in a second.
        """
        began, spent, pace = time.monotonic(), 0.0, self._usual_price / rate
        while self.progress < 1:
            timed = (1 - self.progress) * pace / max(seconds - spent - pace, 1e-9)  # with a step to spare
            advance = min(max(timed, 1 / steps), STRIDE)
            earlier, price = self.steps, self.step(advance, int(min(BURST / self._usual_price, STRIDE / advance)) or 1)
            yield (taken := self.steps - earlier), price
            before, spent = spent, time.monotonic() - began
            pace += (spent - before - taken * pace) / max(min(self.steps + 2, RECENT), taken)

    def step(self, advance: float, most: int = 1) -> float:
        """Takes up to `most` steps, each of which stands for the share `advance` of the run, and returns their price.

        The engine gets their whole schedule at once.
        """
        progress = [self.progress]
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
        cooling = np.log(last / first).max() * advance * (2 * np.array(progress[:steps]) + advance)
        momenta = np.maximum(1 - 1 / (self._memory + 1 + np.arange(steps)) - cooling, 0.5)
        self.descent.advance(betas[:steps], momenta)
        self._memory += steps
        self.progress, self.steps = progress[steps - 1] + advance, self.steps + steps
        return price + steps * self.prices.overhead
