"""Minimum-norm points for a large corpus: each query solves on a working set, which one matrix product renews.

A block of queries is in flight, each with the state of Wolfe's method. In a round, the corpus is
read once and multiplied by their current directions; each query keeps its highest-scoring negatives,
and carries on from where it stood. When none of them enters, no other document would, and the next
query takes the place. Scores are float32 until that is too coarse to tell the candidates apart.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Protocol

import numpy as np

from certify.solvers.arrays import Floats, HullPoints, Indices, Signs, Sparse, Targets, unit_rows
from certify.solvers.compiled import kernel
from certify.solvers.hull.updated_qr import dot, norm
from certify.solvers.hull.wolfe import (
    ORIGIN,
    TOLERANCE,
    Search,
    begin,
    conclude,
    descend,
    hull_points,
    new_search,
    refill,
)
from certify.solvers.machine import cores, one_blas_thread
from certify.solvers.scan import Rows, Scanner, Stopped, beyond_float32

# For the factorisations in flight. More queries make the product faster, but little past 100.
STATE_BYTES = 250e6
FEWEST_IN_FLIGHT, MOST_IN_FLIGHT = 16, 256
# Negatives in a working set, beyond those that are active. More save few rounds, and take longer to gather.
SPARE = 256
# Candidates between two passes over a working set.
POOL = 48
# The error of a float32 score, generously. The checker will see if this was ever too little.
BLUR = 2e-6
# Only a cycle caused by rounding gets this far.
MOST_ROUNDS = 100


class Corpus(Rows, Protocol):
    """Document i is rows(i) * scales[i], and no document is longer than `longest`."""

    @property
    def scales(self) -> Floats: ...
    @property
    def longest(self) -> float: ...


@dataclass(eq=False)
class _Query:
    row: int
    positives: Indices
    listed: Indices  # the documents that are no negatives
    target: Floats
    height: float
    search: Search
    direction: Floats
    active: int = 0
    rounds: int = 0
    precise: bool = False


def nearest_points(
    corpus: Corpus,
    scanner: Scanner,
    positives: Sparse,
    listed: Sparse,
    per_query: bool,
    targets: Targets | None,
    stopped: Stopped,
) -> Iterator[tuple[int, HullPoints]]:
    """Each row with its answer, as it is found. A row's negatives are the documents that `listed` leaves out.

    Distances are shares of the longest document. Once `stopped` is true it must stay so,
    and the queries in flight are given up.
    """
    (size, dim), scales = corpus.shape, corpus.scales / corpus.longest
    scan, always_precise = scanner(corpus, scales), beyond_float32(scales)
    places = int(np.clip(STATE_BYTES / (12 * dim**2), FEWEST_IN_FLIGHT, MOST_IN_FLIGHT))
    flying: list[_Query] = []
    idle: list[Search] = []
    started = 0

    with one_blas_thread(), ThreadPoolExecutor(cores()) as pool:
        while (flying or started < positives.shape[0]) and not stopped():
            # The block starts small, so that a short time limit still sees answers.
            room = min(places, FEWEST_IN_FLIGHT + 4 * (started - len(flying))) - len(flying)
            for row in range(started, min(started + room, positives.shape[0])):
                own, skipped = (part.indices[part.indptr[row] : part.indptr[row + 1]] for part in (positives, listed))
                search = idle.pop() if idle else new_search(size, dim, per_query, POOL)
                aim = targets[row : row + 1] if targets else Targets.origin(1, dim)
                guess = aim.vectors[0] + unit_rows(scales[own] @ corpus.rows(own))
                flying.append(_Query(row, own, skipped, aim.vectors[0], aim.margins[0], search, guess))
                started += 1

            precise = always_precise or any(query.precise for query in flying)
            directions = unit_rows(np.array([query.direction for query in flying])).astype("f8" if precise else "f4")
            depth = SPARE + max(query.active for query in flying)
            scores, names = scan.highest(directions, [query.listed for query in flying], depth, stopped)
            if stopped():  # the scan may be incomplete
                return
            finished = list(pool.map(partial(_advance, corpus, scales, precise), flying, scores, names))
            for query in compress(flying, finished):
                yield query.row, _answer(query, size)
                idle.append(query.search)
            flying = [query for query, done in zip(flying, finished, strict=True) if not done]


def _advance(corpus: Corpus, scales: Floats, precise: bool, query: _Query, scores: Floats, names: Indices) -> bool:
    """One round for one query. True if it is finished."""
    search = query.search
    highest = np.argsort(-scores)[: SPARE + query.active]
    blurred = not precise and scores[highest[-1]] > scores[highest[0]] - BLUR
    negatives = names[highest][scores[highest] > -np.inf]
    members = np.unique(np.r_[query.positives, negatives, search.active[: query.active]])
    signs = np.full(len(members), -1, dtype=np.int8)
    signs[np.searchsorted(members, query.positives)] = 1
    points = corpus.rows(members)
    points *= scales[members, None]

    if first := query.rounds == 0:
        query.active = begin(search, points, signs, query.target, query.height, 0.0)
        search.active[: query.active] = members[search.active[: query.active]]
    query.active, entered = _solve(search, query.active, points, signs, members, np.empty(len(members)))
    query.direction = -search.r[: search.dim]
    query.rounds += 1
    query.precise |= bool(blurred)
    at_origin = query.active == len(search.Q) or np.linalg.norm(query.direction) <= ORIGIN
    return bool(at_origin or not (first or entered or blurred) or query.rounds == MOST_ROUNDS)


def _answer(query: _Query, size: int) -> HullPoints:
    direction, weights = np.zeros((1, query.search.dim)), np.zeros((1, query.active))
    members = np.zeros(weights.shape, dtype=np.int64)
    distance = conclude(query.search, query.active, direction[0], members[0], weights[0])
    return hull_points(direction, members, weights, np.array([distance]), size)


@kernel
def _solve(search: Search, k: int, points: Floats, signs: Signs, members: Indices, gains: Floats) -> tuple[int, int]:
    """Descends until no point of the working set gains. Returns the number of active points, and how many entered."""
    r, dim, total = search.r, search.dim, 0
    while total < 30 * (len(search.Q) + 10):
        tilt = r[dim + 1] if search.per_query else 0.0
        for i in range(len(points)):
            gains[i] = signs[i] * (dot(points, i, r) + tilt) + search.height[0] * r[dim]
        for p in range(k):
            gains[np.searchsorted(members, search.active[p])] = -np.inf
        filled = refill(search, points, signs, gains, TOLERANCE * norm(r, len(r)))
        for p in range(filled):
            search.pooled[p] = members[search.pooled[p]]
        k, entered = descend(search, k, filled)
        if not entered:
            break
        total += entered
    return k, total
