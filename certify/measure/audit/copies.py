"""Vectors that are equal up to rounding, and far nearer to each other than unrelated ones come by chance."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from certify.proof.arrays import Indices
from certify.proof.audit.corpus import EncodedVectors, blocks
from certify.solvers.machine import cores

# Copies differ by at most this share of their length: a cosine of 0.9999, which rounding to bfloat16 keeps.
NEAR = 0.0142
# They also differ by at most this share of the usual distance, which so many vectors show. Of all pairs, chance may
# bring only so many that near.
USUAL_SHARE, SAMPLE, BY_CHANCE = 0.1, 100, 0.01
# They are sought on so few random axes that a tree is quick. Those shorten a distance by sqrt(AXES / dim) on average,
# and once in 1e10 times by less than STRETCH times that.
AXES, STRETCH = 12, 2.5
NEIGHBOURS = 8  # of an original


def copies(vectors: EncodedVectors, originals: Indices, random: np.random.Generator) -> tuple[Indices, Indices]:
    """Returns pairs of one of the `originals` and another of the vectors that is its copy.

    A crowd of copies has too many pairs. So each original gets its nearest few, and each vector its nearest original:
    any two equal vectors, of which one is an original, are then paired with each other or with the same third.
    """
    (count, dim), pairs = vectors.shape, np.empty((2, 0), np.int64)
    if (reach := _reach(vectors, len(originals), random)) > 0:
        axes = np.linalg.qr(random.normal(size=(dim, AXES)))[0]
        shadows = np.concatenate([vectors.rows(rows) @ axes for rows in blocks(vectors.shape)])
        shadows *= vectors.scales[:, None]
        radius = reach * min(STRETCH * (AXES / dim) ** 0.5, 1.0)
        closest = KDTree(shadows[originals]).query(shadows, distance_upper_bound=radius, workers=cores())
        distances, hubs = map(np.asarray, closest)
        near = np.flatnonzero(np.isfinite(distances))
        found = KDTree(shadows[near]).query(shadows[originals], 1 + NEIGHBOURS, distance_upper_bound=radius)[1]
        nearest = np.c_[np.r_[near, count][found], originals[hubs[originals]]]
        pairs = np.c_[[originals.repeat(nearest.shape[1]), nearest.ravel()], [originals[hubs[near]], near]]
        pairs = np.unique(pairs[:, (pairs[1] < count) & (pairs[0] != pairs[1])], axis=1)

    confirmed = np.empty(pairs.shape[1], dtype=bool)
    for part in blocks((pairs.shape[1], dim)):
        first, second = map(vectors.vectors, pairs[:, part])
        confirmed[part] = np.linalg.norm(first - second, axis=1) <= np.minimum(
            NEAR * np.linalg.norm(first, axis=1), reach
        )
    return pairs[0, confirmed], pairs[1, confirmed]


def _reach(vectors: EncodedVectors, originals: int, random: np.random.Generator) -> float:
    """Returns the greatest distance between copies. It is 0 if most vectors are equal, which is the model's fault.

    Of the vectors, a share of the order of r^(dim - 1) lies within r usual distances of a given one.
    """
    count, dim = vectors.shape
    if min(count, dim) < 2 or originals == 0:
        return 0.0
    usual = np.quantile(pdist(vectors.vectors(random.choice(count, min(count, SAMPLE), replace=False))), 0.75)
    share = min(USUAL_SHARE, (BY_CHANCE / (originals * count)) ** (1 / (dim - 1)))
    return float(min(NEAR * vectors.longest, share * usual))
