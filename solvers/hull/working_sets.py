"""Minimum-norm points for a large corpus: each query solves on a working set, which one matrix product renews.

A block of queries is in flight, each with the state of Wolfe's method. In a round, the corpus is
read once and multiplied by their current directions; each query keeps its highest-scoring negatives,
and carries on from where it stood. When none of them enters, no other document would, and the next
query takes the place. Scores are float32 until that is too coarse to tell the candidates apart.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import compress, takewhile
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from certify.solvers.arrays import Floats, HullPoints, Indices, Reals, Signs, Sparse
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
    offer,
    refill,
)
from certify.solvers.machine import cores, one_blas_thread

# For the factorisations in flight. More queries make the product faster, but little past 100.
STATE_BYTES = 250e6
FEWEST_IN_FLIGHT, MOST_IN_FLIGHT = 16, 256
# Documents in one product: enough for its full speed, while the scores stay in the cache.
TILE = 2048
# Negatives in a working set, beyond those that are active. More save few rounds, and take longer to gather.
SPARE = 256
# Candidates between two passes over a working set.
POOL = 48
# The error of a float32 score, generously. The checker will see if this was ever too little.
BLUR = 2e-6
# Only a cycle caused by rounding gets this far.
MOST_ROUNDS = 100


class Corpus(Protocol):
    """Document i is rows(i) * scales[i], and no document is longer than `longest`."""

    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def scales(self) -> Floats: ...
    @property
    def longest(self) -> float: ...
    def rows(self, which: slice | Indices, dtype: type = ...) -> NDArray[Any]: ...


@dataclass(eq=False)
class _Query:
    row: int
    positives: Indices
    listed: Indices  # the documents that are no negatives
    search: Search
    direction: Floats
    active: int = 0
    rounds: int = 0
    precise: bool = False


def nearest_points(
    corpus: Corpus, positives: Sparse, listed: Sparse, per_query: bool, stopped: Callable[[], object]
) -> Iterator[tuple[int, HullPoints]]:
    """Each row with its answer, as it is found. A row's negatives are the documents that `listed` leaves out.

    Once `stopped` is true it must stay so, and the queries in flight are given up.
    """
    (size, dim), threads = corpus.shape, cores()
    scales = corpus.scales / corpus.longest
    beyond_float32 = not 1e-20 < scales.min() <= scales.max() < 1e20
    places = int(np.clip(STATE_BYTES / (12 * dim**2), FEWEST_IN_FLIGHT, MOST_IN_FLIGHT))
    shares = [range(start, size, threads * TILE) for start in range(0, min(size, threads * TILE), TILE)]
    flying: list[_Query] = []
    idle: list[Search] = []
    started = 0

    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        while (flying or started < positives.shape[0]) and not stopped():
            # The block starts small, so that a short time limit still sees answers.
            room = min(places, FEWEST_IN_FLIGHT + 4 * (started - len(flying))) - len(flying)
            for row in range(started, min(started + room, positives.shape[0])):
                own, skipped = (part.indices[part.indptr[row] : part.indptr[row + 1]] for part in (positives, listed))
                search = idle.pop() if idle else new_search(size, dim, per_query, POOL)
                flying.append(_Query(row, own, skipped, search, direction=scales[own] @ corpus.rows(own)))
                started += 1

            precise = beyond_float32 or any(query.precise for query in flying)
            tiles = (takewhile(lambda _: not stopped(), starts) for starts in shares)
            found = list(pool.map(partial(_screen, corpus, scales, flying, precise), tiles))
            if stopped():  # the screen may be incomplete
                return
            scores, names = (np.hstack(part) for part in zip(*found, strict=True))
            finished = list(pool.map(partial(_advance, corpus, scales, precise), flying, scores, names))
            for query in compress(flying, finished):
                yield query.row, _answer(query, size, corpus.longest)
                idle.append(query.search)
            flying = [query for query, done in zip(flying, finished, strict=True) if not done]


def _screen(
    corpus: Corpus, scales: Floats, flying: list[_Query], precise: bool, starts: Iterable[int]
) -> tuple[Floats, Indices]:
    """Each query's highest-scoring negatives among the tiles that begin at `starts`."""
    dtype = np.float64 if precise else np.float32
    directions = np.array([query.direction / (np.linalg.norm(query.direction) or 1.0) for query in flying], dtype)
    heaps = np.full((len(flying), SPARE + max(query.active for query in flying)), -np.inf)
    names = np.zeros(heaps.shape, dtype=np.int64)
    listed = np.concatenate([query.listed for query in flying])
    order = np.argsort(listed)
    listed, owners = listed[order], np.repeat(np.arange(len(flying)), [len(query.listed) for query in flying])[order]
    for start in starts:
        tile = slice(start, start + TILE)
        scores = directions @ corpus.rows(tile, dtype).T
        here = slice(*np.searchsorted(listed, [tile.start, tile.stop]))
        scores[owners[here], listed[here] - start] = -np.inf
        _keep_highest(scores, scales[tile], start, heaps, names)
    return heaps, names


def _advance(corpus: Corpus, scales: Floats, precise: bool, query: _Query, scores: Floats, names: Indices) -> bool:
    """One round for one query. True if it is finished."""
    search = query.search
    highest = np.argsort(-scores)[: SPARE + query.active]
    blurred = not precise and scores[highest[-1]] > scores[highest[0]] - BLUR
    negatives = names[highest][scores[highest] > -np.inf]
    members = np.unique(np.r_[query.positives, negatives, search.active[: query.active]])
    positives = np.searchsorted(members, query.positives)
    signs = np.full(len(members), -1, dtype=np.int8)
    signs[positives] = 1
    points = corpus.rows(members)
    points *= scales[members, None]

    if query.rounds == 0:
        query.active = begin(search, points, positives[0], query.positives[0])
    query.active, entered = _solve(search, query.active, points, signs, members, np.empty(len(members)))
    query.direction = -search.r[: search.dim]
    query.rounds += 1
    query.precise |= bool(blurred)
    at_origin = query.active == len(search.Q) or np.linalg.norm(search.r) <= ORIGIN
    return bool(at_origin or not (entered or blurred) or query.rounds == MOST_ROUNDS)


def _answer(query: _Query, size: int, longest: float) -> HullPoints:
    direction, weights = np.zeros((1, query.search.dim)), np.zeros((1, query.active))
    members = np.zeros(weights.shape, dtype=np.int64)
    distance = conclude(query.search, query.active, direction[0], members[0], weights[0])
    return hull_points(direction, members, weights, np.array([distance * longest]), size)


@kernel
def _keep_highest(scores: Reals, scales: Floats, start: int, heaps: Floats, names: Indices) -> None:
    for j in range(len(scores)):
        row, heap = scores[j], heaps[j]
        least = heap[0]
        for i in range(len(row)):
            if row[i] * scales[i] > least:
                offer(heap, names[j], len(heap), row[i] * scales[i], start + i)
                least = heap[0]


@kernel
def _solve(search: Search, k: int, points: Floats, signs: Signs, members: Indices, gains: Floats) -> tuple[int, int]:
    """Descends until no point of the working set gains. Returns the number of active points, and how many entered."""
    r, dim, total = search.r, search.dim, 0
    while total < 30 * (len(search.Q) + 10):
        tilt = r[dim + 1] if search.per_query else 0.0
        for i in range(len(points)):
            gains[i] = signs[i] * (dot(points, i, r) + tilt) + r[dim]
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
