"""Reweighted ADMM for the factorization norm.

1 / margin is the least max_j |U_j| max_i |V_i| over X = U V' with S * X >= 1, and equally

    max over probability vectors p, q   of   min over such X   of   ||D * X||_nuclear,

where D = outer(sqrt p, sqrt q). For fixed weights, ADMM alternates a shrinkage of singular values by
t with a projection on the constraints. A pair has either slack or a multiplier B, never both, so one
number z holds its state: D (X - S) / t where it has the sign of S, and otherwise -B. A step is

    Z = shrink(S * (D + t |z|), t),        z += RELAXATION ((Z - D * S) / t - the slack part of z),

and costs O(N n^2) for N >= n. The weights move as it runs: up for a vector that is longer than the
others, down for a shorter one. Anderson acceleration acts on z and the log weights together.

The last to settle are light vectors that are about to join the hard core: they stay a little too long, and their
weights creep. So, as under an interior-point method's barrier, a light vector aims below the common length. That
costs only in proportion to its weight, and halves the steps.
"""

import math
from dataclasses import dataclass

import numpy as np

from certify.solvers.arrays import Floats, Indices, Mask, Reals
from certify.solvers.margin.anderson import Anderson
from certify.solvers.margin.arithmetic import HOST, Arithmetic, DeviceArray
from certify.solvers.margin.constraints import Constraints
from certify.solvers.margin.shrinkage import Shrinkage

# t is this times (1 / margin) / n, which balances D * X against B. More favours the dual, less the factors.
STEP_SIZE = 0.25
# That suits a sparse matrix, with this 1 / margin. The step size of a denser one grows in proportion.
SPARSE_NORM = 4.0
# Light vectors settle only if t is not too far above their weight, so a floor higher than this allows a larger t.
USUAL_FLOOR = 0.02
# The most for a run that needs its factors, and for one that only has to find the dual.
MOST_STEP_SIZE, DUAL_STEP_SIZE = 0.5, 1.8
# The exponent of the weights' update. 2 is the exact maximiser for one side when B is fixed; a little more is faster.
RATE = 2.5
# Light vectors answer slowly to their weight, and oscillate unless their rate shrinks by this power of it.
LIGHT_DAMPING = 1 / 3
# A vector with w times the uniform weight aims lower by the share barrier / w^BARRIER_POWER, up to MOST_SLACK.
BARRIER_POWER, MOST_SLACK = 1.5, 0.1
# While a vector stays too long by the share HASTE_FROM, its rate grows by this factor in each step, up to MOST_HASTE.
HASTE, MOST_HASTE, HASTE_FROM = 1.05, 10.0, 3e-4
# A dual's singular values above 1 lose this multiple of their excess, as mending its signs brings some of it back.
CLIPPING = 1.5
# Steps before Anderson acceleration starts: until then the active constraints change wholesale.
WARM_UP = 4
# With a shorter side below this, float32 gains no time.
SINGLE_FROM = 120


class Side:
    """The weights of the rows or of the columns, and the squared lengths of their vectors."""

    def __init__(self, owners: Indices, copies: Floats, logs: Floats) -> None:
        self.owners, self.logs = owners, logs
        # The uniform weight, which is more for a vector that stands for many copies.
        self._uniform = np.maximum(copies / copies.mean(), 1) / len(logs)
        self.weights = np.full(len(logs), 1 / len(logs))
        self.norms, self._haste = np.ones(len(logs)), np.ones(len(logs))
        self.most_haste = MOST_HASTE
        self.heavy: Mask = np.ones(len(logs), dtype=bool)  # above the floor
        self.level = 1.0  # the squared length of the heaviest vectors, which the others' should not pass

    @property
    def spread(self) -> float:
        """The number of vectors that effectively share the weight."""
        return 1 / float(self.weights @ self.weights)

    def in_core(self, floor: float) -> Mask:
        """A light vector that is nearly at full length may join the hard core once the floor is gone."""
        return self.heavy | (self.norms > (1 - floor / 3) * self.level)

    def scales(self, floor: float) -> Floats:
        """The roots of the weights, after taking them from `logs`."""
        least = floor * self._uniform
        weights = np.exp(self.logs - self.logs.max())
        weights = np.maximum(weights / weights.sum(), least)
        self.weights = weights / weights.sum()
        self.heavy = self.weights > 1.2 * least
        return np.take(np.sqrt(self.weights), self.owners)

    def move(self, squares: Reals, floor: float, barrier: float, rate: float) -> Floats:
        """From the squared lengths of a factor's rows. Returns the change in `logs`, times the roots of the weights."""
        weights = self.weights
        self.norms = np.bincount(self.owners, squares) / weights
        padded = self.norms * (1 + np.minimum(barrier / (weights / self._uniform) ** BARRIER_POWER, MOST_SLACK))
        self.level = max(float((weights * padded) @ self.heavy / (weights @ self.heavy)), 1e-9)
        if barrier:
            long = padded > self.level * (1 + max(barrier, HASTE_FROM))
            self._haste = np.where(long, np.minimum(HASTE * self._haste, self.most_haste), 1.0)
        exponents = rate * np.minimum(1, len(weights) * weights) ** LIGHT_DAMPING * self._haste
        moved = weights * np.minimum(np.maximum(padded / self.level, 0.5), 2) ** exponents
        moved = np.maximum(moved / moved.sum(), floor * self._uniform)
        self.logs = np.log(moved / moved.sum())
        return np.asarray(np.sqrt(weights) * (self.logs - np.log(weights)))


@dataclass(frozen=True)
class Aim:
    """Both keep the factors from the best margin, by about floor^2 and the barrier, and both help them to settle."""

    floor: float  # the least weight of a vector, as a share of the uniform weight
    barrier: float = 0.0
    single: bool = False  # whether float32 will do


class Admm:
    """The iteration's state, and the factors of its last step: U = left / a and V = right / b.

    The weights start from the logarithms `logs`. A subclass may have further numbers `carried`, which are mixed with
    them.
    """

    def __init__(
        self,
        constraints: Constraints,
        aim: Aim,
        logs: tuple[Floats, Floats],
        arithmetic: Arithmetic = HOST,
        carried: int = 0,
    ) -> None:
        self.arithmetic, self.constraints = arithmetic, arithmetic.bind(constraints)
        self.rate, self.period = RATE, 1  # the weights move once in `period` steps
        self.step_size = STEP_SIZE * max(aim.floor / USUAL_FLOOR, 1) ** (1 / 3)
        self.steps = 0
        self.norm = 3.0  # estimates 1 / margin, which is near 3 for sparse matrices
        self.rows, self.columns = map(Side, constraints.owners, constraints.copies, logs)
        self.shape = (len(self.rows.owners), len(self.columns.owners))
        self.aim, self.carried = aim, np.zeros(carried)
        self._allocate()

    @property
    def level(self) -> float:
        """The margin that the factors approach."""
        return 1 / math.sqrt(self.rows.level * self.columns.level)

    @property
    def z(self) -> Reals:
        return self.arithmetic.get(self._z)

    @property
    def scores(self) -> Reals:
        """Z, which the next step overwrites."""
        return self.arithmetic.get(self._scores)

    @property
    def factors(self) -> tuple[Reals, Reals]:
        return self.arithmetic.get(self._left), self.arithmetic.get(self._right)

    def take_over(self, earlier: "Admm", z: Reals) -> None:
        """Goes on from (a part of) an earlier run's z, at the dual's step size. That needs calmer weights."""
        self.norm, self.rate = earlier.norm, RATE / 2
        self._z[:] = self.arithmetic.put(z, self._z)
        self._rescale(earlier.fitted_step_size, DUAL_STEP_SIZE)

    def resize_step(self, step_size: float) -> None:
        self._rescale(self.fitted_step_size, step_size)

    def _rescale(self, before: float, step_size: float) -> None:
        """X and B stay as they were."""
        self.step_size = step_size
        B, _ = self.constraints.multipliers(self._z)
        self._z += B
        self._z *= before / self.fitted_step_size
        self._z -= B
        self._anderson.forget()

    def aim_at(self, aim: Aim) -> None:
        before, self.aim = self.aim, aim
        self._anderson.forget()
        if aim.single != before.single:
            z, scores = self.z, self.scores
            del self._anderson
            self._allocate()
            self._z[:], self._scores[:] = (self.arithmetic.put(array, self._z) for array in (z, scores))

    @property
    def fitted_step_size(self) -> float:
        return min(
            self.step_size * max(self.norm / SPARSE_NORM, 1), MOST_STEP_SIZE if self.aim.barrier else DUAL_STEP_SIZE
        )

    def step(self) -> None:
        rows, columns, aim, on, M = self.rows, self.columns, self.aim, self.arithmetic, self._scores
        self.a, self.b = rows.scales(aim.floor), columns.scales(aim.floor)
        size = min(len(rows.logs), len(columns.logs))
        self.t = t = self.fitted_step_size * self.norm / math.sqrt(size * min(rows.spread, columns.spread))
        self._prepare()

        a, b = on.put(self.a, M), on.put(self.b, M)
        self.constraints.reflect(self._z, a, b, t, M)
        self._left = self._right = None
        self._left, self._right = self._shrink(M, t)
        self.constraints.advance(M, a, b, t, self._z, self._change)

        self.steps += 1
        moving = self.steps % self.period == 0
        changes = [
            side.move(on.squares(factor), aim.floor, aim.barrier, self.rate * moving)
            for side, factor in ((rows, self._left), (columns, self._right))
        ]
        self.norm = max(float(rows.weights @ rows.norms), 1.0)
        if moving and self.period > 1:
            self._anderson.forget()
        elif self.steps > WARM_UP:
            logs = slice(math.prod(self.shape), None)
            self._state[logs] = on.put(np.concatenate([rows.logs, columns.logs, self.carried]), M)
            # This metric gives the weights about the say of the multipliers, whose squared norm is near n / 3.
            self._residual[logs] = on.put(
                math.sqrt(size / 3) * np.concatenate([*changes, 0 * self.carried]), self._residual
            )
            self._anderson.mix(self._state, self._residual)
            mixed = on.get(self._state[logs]).astype(np.float64)
            first, second = len(rows.logs), len(rows.logs) + len(columns.logs)
            rows.logs, columns.logs, self.carried = mixed[:first], mixed[first:second], mixed[second:]

    def dual(self) -> tuple[float, Reals]:
        """Returns an upper bound on the margin, and the B that gives it with the weights a, b.

        A few singular values of the multipliers jitter above their limit of 1, and are clipped first.
        """
        on, (B, gains) = self.arithmetic, self._multipliers(self._z)
        Shrinkage(on, deflating=False)(excess := 1 * B, 1.0)
        B, gains = self._multipliers(CLIPPING * excess - B)
        mass = float(self.a @ on.get(on.times(gains, on.put(self.b, B))))
        squares, _ = on.eigen(B if B.shape[0] >= B.shape[1] else B.T, vectors=False)
        return (math.sqrt(squares[-1]) / mass if mass > 0 else math.inf), on.get(B)

    def _multipliers(self, z: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        return self.constraints.multipliers(z)

    def _prepare(self) -> None:
        """Comes in each step, once its weights and t are known."""

    def _allocate(self) -> None:
        on, entries = self.arithmetic, math.prod(self.shape)
        single = self.aim.single and min(self.shape) >= SINGLE_FROM
        kind = np.float32 if single else np.float64
        size = entries + len(self.rows.logs) + len(self.columns.logs) + len(self.carried)
        self._state, self._residual = on.zeros((size,), kind), on.zeros((size,), np.float32)
        self._z, self._change = self._state[:entries].reshape(self.shape), self._residual[:entries].reshape(self.shape)
        self._scores = on.zeros(self.shape, kind)
        self._anderson, self._shrink = Anderson(self._state, on), Shrinkage(on, deflating=single)
