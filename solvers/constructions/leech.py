"""Spherical codes from the Leech lattice: those of its 196,560 shortest vectors that lie in an affine subspace.

Their squared length is 32, and no two have a product above 16. So in a subspace at the squared distance c from the
origin, the cosines are at most (16 - c) / (32 - c). Through the origin, these are the laminated lattices and E8.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations, product

import numpy as np

from certify.solvers.arrays import Floats, Indices, Reals, unit_rows
from certify.solvers.constructions.codes import golay

# The sections that are kept in each dimension, and the kinds of normal with which each is cut again.
BEAM, NORMALS = 4, 5
FEWEST_DIMENSIONS = 7


@dataclass(frozen=True, eq=False)
class _Section:
    members: Indices
    normals: Floats  # orthonormal rows
    distance: float  # squared

    @property
    def cosine(self) -> float:
        return (16 - self.distance) / (32 - self.distance)


@cache
def shortest_vectors() -> Reals:
    words = np.c_[golay(), golay().sum(axis=1) % 2]
    odd = (1 - 2 * words)[:, None] * (1 - 4 * np.eye(24, dtype=np.int8))
    octads = np.nonzero(words[words.sum(axis=1) == 8])[1].reshape(-1, 8)
    even = np.array([signs for signs in product((2, -2), repeat=8) if np.prod(signs) > 0])
    pairs, fours = np.array(list(combinations(range(24), 2))), np.array(list(product((4, -4), repeat=2)))
    spread = (
        np.einsum("sk,pkc->psc", values, np.eye(24)[places]) for places, values in ((octads, even), (pairs, fours))
    )
    return np.vstack([part.reshape(-1, 24) for part in (odd, *spread)], dtype=np.float32)


def section(count: int, dim: int) -> Floats | None:
    """At least `count` unit rows in at most `dim` coordinates, with the least cosines that a beam search finds."""
    if dim < FEWEST_DIMENSIONS or count > len(vectors := shortest_vectors()):
        return None
    beam, best = [_Section(np.arange(len(vectors)), np.zeros((0, 24)), 0.0)], None
    for left in range(24, FEWEST_DIMENSIONS - 1, -1):
        if left <= dim and beam and (best is None or beam[0].cosine < best.cosine - 1e-9):
            best = beam[0]
        beam = _front([cut for whole in beam for cut in _cuts(whole, count)])
    if best is None:
        return None
    basis = np.linalg.svd(best.normals.T @ best.normals)[0][:, len(best.normals) :]
    return unit_rows(vectors[best.members] @ basis)


def _cuts(whole: _Section, count: int) -> list[_Section]:
    """A lattice vector with a short part in the subspace cuts it into few layers, which are therefore full."""
    vectors, cuts = shortest_vectors(), []
    along = vectors @ whole.normals.T.astype(np.float32)
    kinds = np.rint(100 * (32 - np.einsum("vn,vn->v", along, along))).astype(np.int64)
    present = np.flatnonzero(np.bincount(kinds)[2:]) + 2
    normals = vectors[[int((kinds == kind).argmax()) for kind in present[:NORMALS]]]
    if not len(whole.normals):  # the next shell, of squared length 48, has the layer of 11,178 points
        normals = np.vstack([normals, normals[0] - vectors[(vectors @ normals[0] == 8).argmax()]])
    for normal, products in zip(normals, normals @ vectors[whole.members].T, strict=True):
        direction = unit_rows(normal - whole.normals @ normal @ whole.normals)
        layers = np.rint(products / 8).astype(np.int64) + 8
        for layer in np.flatnonzero(np.bincount(layers) >= count):
            members = whole.members[layers == layer]
            distance = whole.distance + float(vectors[members[0]] @ direction) ** 2
            cuts.append(_Section(members, np.vstack([whole.normals, direction]), round(distance, 6)))
    return cuts


def _front(sections: list[_Section]) -> list[_Section]:
    """Some of those that no other beats in both cosine and size, the least cosine first."""
    front: list[_Section] = []
    for own in sorted(sections, key=lambda own: (own.cosine, -len(own.members))):
        if not front or len(own.members) > len(front[-1].members):
            front.append(own)
    return front if len(front) <= BEAM else [front[round(k)] for k in np.linspace(0, len(front) - 1, BEAM)]
