"""Vectors that are equal up to rounding, and far nearer to each other than unrelated ones come by chance."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from certify.proof.arrays import Floats, Indices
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


def copies(vectors: EncodedVectors, originals: Indices, random: np.random.Generator) -> dict[int, Indices]:
    """Returns the crowd of each vector that is in one: an original with all its copies, in order.

    Crowds do not overlap. A vector joins that of the first original which it is a copy of.
    """
    dim, crowds = vectors.shape[1], dict[int, Indices]()
    if (reach := _reach(vectors, len(originals), random)) == 0:
        return crowds
    axes, stretch = np.linalg.qr(random.normal(size=(dim, AXES)))[0], min(STRETCH * (AXES / dim) ** 0.5, 1.0)
    shadows = np.concatenate([vectors.rows(rows) @ axes for rows in blocks(vectors.shape)])
    shadows *= vectors.scales[:, None]
    originals = np.sort(originals[np.unique(shadows[originals], axis=0, return_index=True)[1]])
    distances = KDTree(shadows[originals]).query(shadows, distance_upper_bound=stretch * reach, workers=cores())[0]
    near = np.flatnonzero(np.isfinite(distances))

    tree, taken = KDTree(shadows[near]), np.zeros(len(shadows), dtype=bool)
    lengths = np.ones(len(originals)) if vectors.cosine else vectors.lengths[originals]
    reaches = np.minimum(NEAR * lengths, reach)
    is_accompanied = np.isfinite(tree.query(shadows[originals], [2], distance_upper_bound=stretch * reach)[0]).ravel()
    for original, own_reach in zip(originals[is_accompanied], reaches[is_accompanied], strict=True):
        if taken[original]:
            continue
        others = near[tree.query_ball_point(shadows[original], stretch * own_reach, return_sorted=True)]
        crowd = others[~taken[others] & (_distances(vectors, original, others) <= own_reach)]
        if len(crowd) > 1:
            taken[crowd] = True
            crowds |= dict.fromkeys(crowd.tolist(), crowd)
    return crowds


def _distances(vectors: EncodedVectors, one: int, others: Indices) -> Floats:
    own, parts = vectors.vectors(slice(one, one + 1)), blocks((len(others), vectors.shape[1]))
    return np.concatenate([np.linalg.norm(vectors.vectors(others[part]) - own, axis=1) for part in parts])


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
