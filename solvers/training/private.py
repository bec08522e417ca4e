"""The default trainer's step, for vectors that also have private coordinates on the positives.

Every row and column has a coordinate of its own, which only its positives' other ends use too. No negative's score
feels them, so they lift the positives at no cost but length. A vector is its dense part, and then its *room* times a
unit vector in these coordinates. A positive thus gains both rooms times the *overlap* of the two unit vectors.

The engine holds the dense part and the room together, as one unit vector. Rows and columns keep their rooms in
different places, so that to the engine they are orthogonal, and it takes the positives for free pairs.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from certify.solvers.arrays import Factors, Reals, Sparse
from certify.solvers.compiled import kernel
from certify.solvers.specified import Partial
from certify.solvers.training.annealing import HIGHEST, LOWEST
from certify.solvers.training.cpu import CpuEngine, CpuRun
from certify.solvers.training.engine import Array
from certify.solvers.training.layout import Layout
from certify.solvers.training.thresholds import ZERO

# No private entry aims below this. From far lower, one that is needed again grows too fast and overshoots.
LEAST_ENTRY = 0.02
# Raising an entry lowers its pair's weight. This multiple of that effect damps its step, as the other end moves too.
DAMPING = 20.0
# From about 0.9 on, the entries oscillate.
MOMENTUM = 0.75


@dataclass(frozen=True, eq=False)
class Private:
    """The unit vectors. Each of the first two arrays has a row for the positives' rows and one for their columns."""

    ends: Array  # numbered as vectors
    entries: Array  # each end's, in the other end's coordinate
    own: Array  # each vector's, in its own
    speeds: tuple[Array | float, Array | float] = (0.0, 0.0)  # of the logarithms of both

    @classmethod
    def even(cls, positives: Sparse) -> "Private":
        pairs = positives.tocoo()
        ends = np.array([pairs.row, positives.shape[0] + pairs.col], dtype=np.int64)
        degrees = np.bincount(ends.ravel(), minlength=sum(positives.shape))
        return cls(ends, np.sqrt(0.5 / degrees[ends]), np.where(degrees > 0, math.sqrt(0.5), 1.0))

    @property
    def overlaps(self) -> Array:
        return np.asarray((self.entries * self.own[self.ends[::-1]]).sum(axis=0))

    def improved(self, weights: Array, rooms: Array, beta: float) -> "Private":
        """A damped Newton step, in logarithms, towards each unit vector's gradient of the weighted scores."""
        others = self.ends[::-1]
        pulls, both = weights * rooms[others], rooms[self.ends].prod(axis=0)
        wanted, shares = pulls * self.own[others], both * self.entries * self.own[others]
        wanted_own = self.sums(pulls * self.entries[::-1])
        lengths = np.sqrt(wanted_own**2 + self.sums(wanted**2)) + 1e-300
        own_shares = self.sums(weights * shares[::-1]) / (self.sums(np.tile(weights, (2, 1))) + 1e-300)

        def moved(now: Array, aim: Array, share: Array, speed: Array | float) -> Array:
            change = np.log(np.maximum(aim, LEAST_ENTRY) / now) / (1 + DAMPING * beta * share)
            return np.asarray(now * np.exp(np.clip(change + MOMENTUM * speed, -0.3, 0.3)))

        entries = moved(self.entries, wanted / lengths[self.ends], shares, self.speeds[0])
        own = moved(self.own, wanted_own / lengths, own_shares, self.speeds[1])
        lengths = np.sqrt(own**2 + self.sums(entries**2))
        entries, own = entries / lengths[self.ends], own / lengths
        return Private(self.ends, entries, own, (np.log(entries / self.entries), np.log(own / self.own)))

    def factors(self, vectors: Array, count: int) -> Factors:
        """Of the engine's vectors, of which the first `count` are rows."""
        rooms, each = rooms_of(vectors), np.arange(len(vectors))
        owners, places = np.r_[each, self.ends.ravel()], np.r_[each, self.ends[::-1].ravel()]
        sparse = csr_array((rooms[owners] * np.r_[self.own, self.entries.ravel()], (owners, places)))
        dense = vectors[:, 2:].astype(np.float64)
        return Factors(dense[:count], dense[count:], sparse[:count], sparse[count:])

    def sums(self, values: Array) -> Array:
        """For each vector, of a value at each end of each positive."""
        return np.bincount(self.ends.ravel(), values.ravel(), len(self.own))


def with_rooms(dense: Array, rooms: Array, count: int) -> Array:
    """The engine's vectors: a row's room, a column's, and the dense coordinates."""
    is_row = np.arange(len(dense)) < count
    return np.column_stack([rooms * is_row, rooms * ~is_row, dense]).astype(np.float32)


def rooms_of(vectors: Array) -> Array:
    return np.asarray(np.abs(vectors[:, 0] + vectors[:, 1]), dtype=np.float64)


class PrivateCpu(CpuEngine):
    """Its run goes on from the given private entries, and leaves its own in their place."""

    def __init__(self, positives: Sparse, dim: int, private: Private) -> None:
        super().__init__(Partial(positives.astype(np.int8), -1), ZERO, dim)
        self.private = private

    def _new_run(self, layout: Layout, start: Array) -> CpuRun:
        return _PrivateRun(self, layout, start)


class _PrivateRun(CpuRun):
    cpu: PrivateCpu

    def __init__(self, cpu: PrivateCpu, layout: Layout, start: Array) -> None:
        super().__init__(cpu, layout, start)
        self._ends = layout.places[cpu.private.ends]
        self._rows, self._columns = np.split(layout.places, [cpu.matrix.offsets.shape[0]])

    def margins(self) -> list[float]:
        (vectors,), private = self.vectors(), self.cpu.private
        scores = private.overlaps * rooms_of(vectors)[private.ends].prod(axis=0)
        _add_products(self._vectors, self._ends, scores)
        return [min(super().margins()[0], float(scores.min(initial=1)))]

    def _weigh(self, beta: float, shift: float) -> float:
        weight, private, places = super()._weigh(beta, shift), self.cpu.private, self.layout.places
        rooms, overlaps = rooms_of(self._ahead[places, :2]), private.overlaps
        scores = overlaps * rooms[private.ends].prod(axis=0)
        _add_products(self._ahead, self._ends, scores)
        weights = np.exp(np.clip(shift - beta * scores, LOWEST, HIGHEST))
        _add_pulls(self._ahead, self._ends, weights.astype(np.float32), self._pulls, self._sums)

        # Through the dense product, each side has pulled on the other's place for a room. Only the positives may.
        self._pulls[:, :2] = self._axes[:, 0, :2] = 0
        self._axes[:, 0] /= np.linalg.norm(self._axes[0, 0])
        pulls = -private.sums(weights * overlaps * rooms[private.ends[::-1]])
        for place, (own, pull) in enumerate(
            zip((self._rows, self._columns), np.split(pulls, [len(self._rows)]), strict=True)
        ):
            self._pulls[own, place] = np.copysign(1, self._ahead[own, place]) * pull
        self.cpu.private = private.improved(weights, rooms, beta)
        return weight + float(weights.sum())


@kernel
def _add_products(vectors: Reals, ends: Array, scores: Reals) -> None:
    for pair in range(len(scores)):
        u, v, product = vectors[ends[0, pair]], vectors[ends[1, pair]], np.float32(0)
        for c in range(len(u)):
            product += u[c] * v[c]
        scores[pair] += product


@kernel
def _add_pulls(vectors: Reals, ends: Array, weights: Reals, pulls: Reals, masses: Reals) -> None:
    for pair in range(len(weights)):
        for end in range(2):
            own, weight = ends[end, pair], weights[pair]
            pull, partner = pulls[own], vectors[ends[1 - end, pair]]
            masses[own] += weight
            for c in range(len(pull)):
                pull[c] -= weight * partner[c]
