"""Reweighted ADMM for the factorization norm.

1 / margin is the least max_j |U_j| max_i |V_i| over X = U V' with S * X >= 1, and equally

    max over probability vectors p, q   of   min over such X   of   ||D * X||_nuclear,

where D = outer(sqrt p, sqrt q). For fixed weights, ADMM alternates a shrinkage of singular values by
t with a projection on the constraints. A pair has either slack or a multiplier B, never both, so one
number z holds its state: D (X - S) / t where it has the sign of S, and otherwise -B. A step is

    Z = shrink(S * (D + t |z|), t),        z += RELAXATION ((Z - D * S) / t - the slack part of z),

and costs O(N n^2) for N >= n. The weights move as it runs: up for a vector that is longer than the
others, down for a shorter one. Anderson acceleration acts on z and the log weights together.
"""

import math

import numpy as np

from certify.solvers.arrays import Floats, Indices, Mask, Reals
from certify.solvers.margin.anderson import Anderson
from certify.solvers.margin.constraints import Constraints

# t is this times (1 / margin) / n, which balances D * X against B. More favours the dual, less the factors.
STEP_SIZE = 0.2
# Light vectors settle only if t is not too far above their weight, so a floor higher than this allows a larger t.
USUAL_FLOOR = 0.03
# The step size of a run that only has to find the dual.
DUAL_STEP_SIZE = 0.5
# The exponent of the weights' update. 2 is the exact maximiser for one side when B is fixed.
RATE = 2.0
# Light vectors answer slowly to their weight, and oscillate unless their rate shrinks by this power of it.
LIGHT_DAMPING = 1 / 3
# Steps before Anderson acceleration starts: until then the active constraints change wholesale.
WARM_UP = 4


class Side:
    """The weights of the rows or of the columns, and the squared lengths of their vectors."""

    def __init__(self, owners: Indices, logs: Floats, residual: Reals) -> None:
        self.owners, self.logs, self.residual = owners, logs, residual
        self.weights = np.full(len(logs), 1 / len(logs))
        self.norms = np.ones(len(logs))
        self.heavy: Mask = np.ones(len(logs), dtype=bool)  # above the floor
        self.level = 1.0  # the mean squared length of the heavy vectors, which all have it at the optimum

    @property
    def spread(self) -> float:
        """The number of vectors that effectively share the weight."""
        return 1 / float(self.weights @ self.weights)

    def scales(self, floor: float) -> Floats:
        """The roots of the weights, after taking them from `logs`."""
        least = floor / len(self.logs)
        weights = np.exp(self.logs - self.logs.max())
        weights = np.maximum(weights / weights.sum(), least)
        self.weights = weights / weights.sum()
        self.heavy = self.weights > 1.2 * least
        return np.take(np.sqrt(self.weights), self.owners)

    def move(self, factor: Floats, floor: float, rate: float, metric: float) -> None:
        weights, count = self.weights, len(self.logs)
        masses = np.bincount(self.owners, np.einsum("ij,ij->i", factor, factor))
        self.norms = masses / weights
        self.level = max(float(masses @ self.heavy / (weights @ self.heavy)), 1e-9)
        exponents = rate * np.minimum(1, count * weights) ** LIGHT_DAMPING
        moved = weights * np.clip(self.norms / self.level, 0.5, 2) ** exponents
        moved = np.maximum(moved / moved.sum(), floor / count)
        np.log(moved / moved.sum(), out=self.logs)
        self.residual[:] = np.sqrt(metric * weights) * (self.logs - np.log(weights))


class Admm:
    """The iteration's state, and the factors of its last step: U = left / a and V = right / b.

    `floor` is the least weight of a vector, as a share of the uniform weight. With `logs`, the weights
    start from those logarithms.
    """

    def __init__(self, constraints: Constraints, floor: float, logs: tuple[Floats, Floats] | None = None) -> None:
        self.constraints, self.floor = constraints, floor
        self.rate, self.period = RATE, 1  # the weights move once in `period` steps
        self.step_size = STEP_SIZE * max(floor / USUAL_FLOOR, 1) ** (1 / 3)
        self.steps = 0
        self.norm = 3.0  # estimates 1 / margin, which is near 3 for sparse matrices

        row_owners, column_owners = constraints.owners
        shape = (len(row_owners), len(column_owners))
        *cuts, size = np.cumsum([math.prod(shape), row_owners.max() + 1, column_owners.max() + 1])
        self._state, self._residual = np.zeros(size), np.zeros(size, dtype=np.float32)
        self._anderson = Anderson(size)
        states, residuals = np.split(self._state, cuts), np.split(self._residual, cuts)
        self.z, self._change = states[0].reshape(shape), residuals[0].reshape(shape)
        self.rows = Side(row_owners, states[1], residuals[1])
        self.columns = Side(column_owners, states[2], residuals[2])
        self.scores = np.empty(shape)  # Z
        if logs:
            self.rows.logs[:], self.columns.logs[:] = logs

    @property
    def level(self) -> float:
        """The margin that the factors approach. It falls short of the best by about floor^2."""
        return 1 / math.sqrt(self.rows.level * self.columns.level)

    def take_over(self, earlier: "Admm", z: Floats) -> None:
        """Goes on from (a part of) an earlier run's z, at the dual's step size. X and B stay as they were."""
        B, _ = self.constraints.multipliers(z)
        self.z[:] = (z + B) * (earlier.step_size / DUAL_STEP_SIZE) - B
        self.step_size, self.norm = DUAL_STEP_SIZE, earlier.norm

    def lower_floor(self, floor: float) -> None:
        self.floor = floor
        self._anderson.forget()

    def step(self) -> None:
        rows, columns, M = self.rows, self.columns, self.scores
        self.a, self.b = rows.scales(self.floor), columns.scales(self.floor)
        size = min(len(rows.logs), len(columns.logs))
        t = self.step_size * self.norm / math.sqrt(size * min(rows.spread, columns.spread))

        self.constraints.reflect(self.z, self.a, self.b, t, M)
        self.left, self.right = _shrink(M, t) if M.shape[0] >= M.shape[1] else _shrink(M.T, t)[::-1]
        np.matmul(self.left, self.right.T, out=M)
        self.constraints.advance(M, self.a, self.b, t, self.z, self._change)

        self.steps += 1
        moving = self.steps % self.period == 0
        # The metric gives the weights about the say of the multipliers, whose squared norm is near n / 3.
        rows.move(self.left, self.floor, self.rate * moving, metric=size / 3)
        columns.move(self.right, self.floor, self.rate * moving, metric=size / 3)
        self.norm = max(float(rows.weights @ rows.norms), 1.0)
        if moving and self.period > 1:
            self._anderson.forget()
        elif self.steps > WARM_UP:
            self._anderson.mix(self._state, self._residual)

    def dual(self) -> tuple[float, Floats]:
        """An upper bound on the margin, and the B that gives it with the weights a, b."""
        B, gains = self.constraints.multipliers(self.z)
        mass = float(self.a @ gains @ self.b)
        gram = B.T @ B if B.shape[0] >= B.shape[1] else B @ B.T
        return (math.sqrt(np.linalg.eigvalsh(gram)[-1]) / mass if mass > 0 else math.inf), B


def _shrink(M: Floats, t: float) -> tuple[Floats, Floats]:
    """Balanced factors of the tall matrix M with its singular values lowered by t."""
    squares, vectors = np.linalg.eigh(M.T @ M)
    first = int(np.searchsorted(squares, t * t, side="right"))
    singular = np.sqrt(squares[first:])
    right = vectors[:, first:] * np.sqrt(singular - t)
    return M @ (right / singular), right
