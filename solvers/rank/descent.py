"""Separating vectors in ever fewer dimensions. Each success, less its weakest direction, starts the next attempt."""

from collections.abc import Generator, Iterator
from itertools import count

import numpy as np

from certify.solvers.arrays import Floats, Signs
from certify.solvers.rank import separation
from certify.solvers.rank.separation import Step

# Steps without progress that end an attempt. Each further attempt at one dimension gets this many more.
PATIENCE = 50
# An attempt that ends with at most this many wrong pairs for each vector was close, and is worth repeating longer.
CLOSE = 0.1


def falling(S: Signs, lower: int, upper: int, rng: np.random.Generator, attempts: float) -> Iterator[Step]:
    """Every step of every attempt at dimensions from `lower` to below `upper`. A step without wrong pairs is a success.

    It ends at `lower`, or when one dimension has resisted `attempts` times, and twice as often if it came close.
    """
    upper, best = min(upper, separation.MOST_DIMENSIONS + 1), None
    dim = min(upper - 1, lower + 3)
    while lower <= dim < upper - 1:  # the first success is looked for where steps are cheap
        last, _ = yield from _attempt(S, separation.random_start(S.shape, dim, rng), PATIENCE)
        if last.wrong == 0:
            best, upper = last.vectors, dim
        else:
            dim = min(upper - 1, dim + 1 + dim // 2)

    while upper > lower:
        spent = 0.0
        for turn in count(1):
            patience = PATIENCE * min(turn, 8)
            if best is None or turn % 2 == 0:  # another way down, from one dimension higher
                fresh, _ = yield from _attempt(S, separation.random_start(S.shape, upper, rng), patience)
                start = fresh.vectors
            else:
                start = best
            last, fewest = yield from _attempt(S, separation.truncated(start, len(S), upper - 1), patience)
            if last.wrong == 0:
                best, upper = last.vectors, upper - 1
                break
            spent += 0.5 if fewest <= CLOSE * sum(S.shape) else 1
            if spent >= attempts:
                return


def _attempt(S: Signs, start: Floats, patience: int) -> Generator[Step, None, tuple[Step, int]]:
    """Returns the last step, and the fewest wrong pairs of any."""
    fewest = S.size
    for step in separation.descend(S, start, patience):
        fewest = min(fewest, step.wrong)
        yield step
    return step, fewest
