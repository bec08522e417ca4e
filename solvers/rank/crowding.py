"""Chooses few columns that are unlikely to have vectors in dimension d.

The dependency among d + 1 columns has one of 2^d sign patterns, and each pattern that a row shows on them is ruled
out. Were the sets independent, the sum over them of -log(the share that is left) would count against all choices of
signs. The search raises the sum of its squares, which favours the sets that leave next to no choice.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import chain, combinations

import numpy as np
from numpy.typing import NDArray

from certify.solvers.arrays import Floats, Indices, Signs
from certify.solvers.compiled import kernel

SWEEPS = 3


@cache
def subsets(size: int, members: int) -> Indices:
    flat = np.fromiter(chain.from_iterable(combinations(range(size), members)), np.int64)
    return flat.reshape(math.comb(size, members), members)


def in_base_three(signs: Signs) -> Indices:
    """An integer for each row of at most 39 signs. Opposite rows get opposite ones."""
    return np.asarray(signs @ 3 ** np.arange(signs.shape[1]))


def growing(signs: Signs, dim: int, first: int, rng: np.random.Generator) -> Iterator[tuple[Indices, float]]:
    """From the column `first`, sets of every size from d + 2, and the entries that were visited to find each."""
    chosen, work = [first], 0.0
    ties = 1 + 1e-6 * (np.minimum((signs > 0).sum(axis=0), (signs < 0).sum(axis=0)) / len(signs))
    ties *= 1 + 1e-9 * rng.random(len(ties))

    def gains(others: list[int]) -> Floats:
        nonlocal work
        _, first, labels = np.unique(in_base_three(signs[:, others]), return_index=True, return_inverse=True)
        groups = np.ascontiguousarray(signs[first][:, others])
        sets, found = subsets(len(others), members := min(dim, len(others))), np.zeros(signs.shape[1])
        worth = np.log1p(-np.arange(2**members + 1) / (2**members + 0.5)) ** 2
        shown, seen = (np.zeros((2 * size, len(found)), np.uint8) for size in (len(groups), 2 ** (members - 1)))
        _gains(signs, labels, groups, sets, worth, shown, seen, np.zeros(len(found), np.int16), found)
        work += 2 * signs.size + len(sets) * (len(groups) + 2**members + 30) * (len(found) + 100) + 2e3 * len(signs)
        found[others] = -1
        return np.asarray(found * ties)

    while len(chosen) < signs.shape[1]:
        chosen.append(int(gains(chosen).argmax()))
        if len(chosen) < dim + 2:
            continue
        for _ in range(SWEEPS):
            before = set(chosen)
            for column in list(chosen):
                others = [other for other in chosen if other != column]
                chosen = [*others, int(gains(others).argmax())]
            if set(chosen) == before:
                break
        yield np.sort(chosen), work
        work = 0.0


@kernel
def _gains(
    signs: Signs,
    labels: Indices,
    groups: Signs,
    sets: Indices,
    worth: Floats,
    shown: NDArray[np.uint8],
    seen: NDArray[np.uint8],
    patterns: NDArray[np.int16],
    gains: Floats,
) -> None:
    """For each column, the worth of its patterns with each of the sets. A group is the rows that are alike so far."""
    size = signs.shape[1]
    for j in range(len(signs)):
        negative, positive, row = shown[2 * labels[j]], shown[2 * labels[j] + 1], signs[j]
        for i in range(size):
            negative[i] |= row[i] < 0
        for i in range(size):
            positive[i] |= row[i] > 0
    for members in sets:
        for group in range(len(groups)):
            lead, code, specified = groups[group, members[0]], 0, True
            for member in members:
                code, specified = 2 * code + (groups[group, member] != lead), specified and groups[group, member] != 0
            for sign in range(2 if specified else 0):
                source, target = shown[2 * group + sign], seen[2 * code + (sign ^ (lead > 0))]
                for i in range(size):
                    target[i] |= source[i]
        for pattern in seen:
            for i in range(size):
                patterns[i] += pattern[i]
                pattern[i] = 0
        for i in range(size):
            gains[i] += worth[patterns[i]]
            patterns[i] = 0
