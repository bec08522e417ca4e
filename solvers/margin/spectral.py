"""The unweighted spectral bound, Theorem 1.2 of the paper: the margin dual with its weights held equal."""

from collections.abc import Iterator

import numpy as np

from certify.solvers.arrays import Indices, Reals, Signs
from certify.solvers.margin.admm import Admm, Aim
from certify.solvers.margin.constraints import Entrywise
from certify.solvers.margin.driver import LOOK, PATIENCE


def solve(signs: Signs, row_copies: Indices, column_copies: Indices) -> Iterator[tuple[float, Reals | None]]:
    """Yields how far the best B may be from the infimum, relatively, and that B. Ends on a stall.

    Rows and columns weigh as many as they have copies. Any feasible X bounds the infimum by 1 / ||D * X||_nuclear.
    """
    admm = Admm(Entrywise(np.ascontiguousarray(signs)), Aim(floor=0.0), (np.log(row_copies), np.log(column_copies)))
    admm.rate = 0.0
    lower, upper, best = 0.0, np.inf, None
    mark, marked_at = np.inf, 0
    while admm.steps - marked_at < max(PATIENCE, admm.steps / 3):
        for _ in range(2 * LOOK):
            admm.step()
            yield 1 - lower / upper, best
        feasible = admm.scores + signs * np.maximum(np.outer(admm.a, admm.b) - signs * admm.scores, 0)
        lower = max(lower, 1 / float(np.linalg.norm(feasible, "nuc")))
        upper, best = min((upper, best), admm.dual(), key=lambda found: found[0])
        if 0 < 1 - lower / upper < 0.9 * mark:
            mark, marked_at = 1 - lower / upper, admm.steps
    yield 1 - lower / upper, best
