"""Points on a sphere that lie unusually far apart, as places for documents.

Descent from a random start does not find such arrangements, and they allow a far wider margin where every
document competes with every other. All come from the binary Golay code: 276 equiangular lines in dimension
23, the Higman-Sims graph in 22, the Nordstrom-Robinson code in 16, and their sections. A section is the points at
one angle from a given point. It has one dimension fewer, and smaller cosines.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from certify.solvers.arrays import Floats, Indices, unit_rows

# Smaller arrangements are found by descent.
FEWEST_POINTS = 20


@cache
def spherical_codes() -> tuple[Floats, ...]:
    """Unit rows, in as many coordinates as they span."""
    found: dict[tuple[int, ...], Floats] = {}
    waiting = [_equiangular(), _higman_sims(), *_nordstrom_robinson()]
    while waiting:
        code = _in_own_span(waiting.pop(0))
        if (key := (*code.shape, round(1e6 * largest_cosine(code)))) not in found:
            found[key] = code
            waiting.extend(_sections(code))
    return tuple(found.values())


def largest_cosine(points: Floats) -> float:
    return float((points @ points.T - 2 * np.eye(len(points))).max())


@cache
def golay() -> Indices:
    """The 4,096 words of length 23, spanned by the shifts of 1 + x^2 + x^4 + x^5 + x^6 + x^10 + x^11."""
    generator = np.isin(np.arange(23), (0, 2, 4, 5, 6, 10, 11))
    shifts = np.array([np.roll(generator, k) for k in range(12)], dtype=np.int64)
    return np.asarray((np.arange(4096)[:, None] >> np.arange(12) & 1) @ shifts % 2)


def _equiangular() -> Floats:
    """Both ends of 276 lines with cosines of 1/5: one for each coordinate and each word of weight 7."""
    words = golay()
    heptads = words[words.sum(axis=1) == 7]
    points = np.vstack([np.c_[np.full(23, 2.0), 2 * np.eye(23)], np.c_[np.ones(253), heptads]])
    axis = np.r_[5.0, np.ones(23)] / np.sqrt(48)
    points -= np.outer(points @ axis, axis)
    return np.vstack([points, -points])


def _higman_sims() -> Floats:
    """100 points with cosines up to 1/11: a pole, 22 coordinates, and the words of weight 7 through the other one."""
    words = golay()
    hexads = words[(words.sum(axis=1) == 7) & (words[:, 0] == 1), 1:]
    points = np.vstack([np.zeros((1, 22)), 1 - 4 * np.eye(22), 2 * hexads])
    points = np.c_[np.sqrt(2) * np.repeat([4, 1, 2], [1, 22, 77]), points]
    return np.asarray(points - points.mean(axis=0))


def _nordstrom_robinson() -> tuple[Floats, Floats]:
    """Both ends of nine orthonormal bases with cosines of 1/4: the axes, and 256 words of length 16.

    Those are the extended Golay words that, on one word of weight 8, vanish or are 1 in its first and one other place.
    The 64 of them that start with two zeros are a second arrangement.
    """
    words = golay()
    words = np.c_[words, words.sum(axis=1) % 2]
    octad = words[words.sum(axis=1) == 8][0] == 1
    inside = words[:, octad]
    kept = words[inside.sum(axis=1) == 2 * inside[:, 0]][:, ~octad]
    return np.vstack([2.0 * kept - 1, np.eye(16), -np.eye(16)]), 2.0 * kept[~kept[:, :2].any(axis=1), 2:] - 1


def _sections(code: Floats) -> Iterator[Floats]:
    cosines = code @ code[0]
    rounded = np.round(cosines, 6)
    for value in np.unique(rounded):
        if (members := rounded == value).sum() >= FEWEST_POINTS:
            yield code[members] - np.outer(cosines[members], code[0])


def _in_own_span(points: Floats) -> Floats:
    left, values, _ = np.linalg.svd(points, full_matrices=False)
    return unit_rows((left * values)[:, values > 1e-8])
