"""Minimum-norm points for a large corpus: each query solves on a working set, which one matrix product renews.

A block of queries is in flight, each with the state of Wolfe's method. In a round, the corpus is
read once and multiplied by their current directions; each query keeps its highest-scoring negatives,
and carries on from where it stood. It is finished when no other document can score as high as one
of those, and the next query takes the place. Scores are rough until that no longer tells the candidates apart.
"""

import math
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Protocol

import numpy as np

from certify.solvers.arrays import Floats, HullPoints, Indices, Reals, Signs, Sparse, Targets, unit_rows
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
from certify.solvers.paged import paged_zeros
from certify.solvers.scan import BLURS, Rows, Scanner, Stopped, beyond_float32

# For the factorisations in flight. More queries make the product faster, but little past 100.
STATE_BYTES = 250e6
FEWEST_IN_FLIGHT, MOST_IN_FLIGHT = 16, 256
# Negatives in a working set, beyond those that are active. More save rounds, whose cost grows with the corpus, and take
# longer to gather and to price. The root of the number of documents balances the two, within these limits.
FEWEST_SPARE, SPARE = 256, 640
# Candidates between two passes over a working set.
POOL = 48
# Only a cycle caused by rounding gets this far.
MOST_ROUNDS = 100
PRECISIONS = list(BLURS)


class Corpus(Rows, Protocol):
    """Document i is rows(i) * scales[i], and no document is longer than `longest`."""

    @property
    def scales(self) -> Floats: ...
    @property
    def longest(self) -> float: ...
    @property
    def exact_type(self) -> type: ...


@dataclass(eq=False)
class _Query:
    row: int
    positives: Indices
    listed: Indices  # the documents that are no negatives
    target: Floats
    height: float
    search: Search
    direction: Floats  # a unit vector
    precision: type  # of its next scan
    active: int = 0
    rounds: int = 0


def nearest_points(
    corpus: Corpus,
    scanner: Scanner,
    positives: Sparse,
    listed: Sparse,
    per_query: bool,
    targets: Targets | None,
    stopped: Stopped,
) -> Iterator[tuple[Indices, HullPoints]]:
    """Rows with their answers, as they are found. A row's negatives are the documents that `listed` leaves out.

    Distances are shares of the longest document. Once `stopped` is true it must stay so,
    and the queries in flight are given up.
    """
    (size, dim), scales = corpus.shape, corpus.scales / corpus.longest
    scan = scanner(corpus, scales)
    needed = Counter[type]([np.float64 if beyond_float32(scales) else np.float16])  # by those finished
    places = int(np.clip(STATE_BYTES / (12 * dim**2), FEWEST_IN_FLIGHT, MOST_IN_FLIGHT))
    spare = min(max(math.isqrt(size), FEWEST_SPARE), SPARE)
    flying: list[_Query] = []
    idle: list[Search] = []
    started = 0

    with one_blas_thread(), ThreadPoolExecutor(cores()) as pool:
        while (flying or started < positives.shape[0]) and not stopped():
            # The block starts small, so that a short time limit still sees answers.
            room = min(places, FEWEST_IN_FLIGHT + 4 * (started - len(flying))) - len(flying)
            for row in range(started, min(started + room, positives.shape[0])):
                own, skipped = (part.indices[part.indptr[row] : part.indptr[row + 1]] for part in (positives, listed))
                search = idle.pop() if idle else new_search(size, dim, per_query, POOL, paged_zeros)
                aim = targets[row : row + 1] if targets else Targets.origin(1, dim)
                guess = unit_rows(aim.vectors[0] + unit_rows(scales[own] @ corpus.rows(own)))
                flying.append(_Query(row, own, skipped, aim.vectors[0], aim.margins[0], search, guess, _usual(needed)))
                started += 1

            # A scan for a few queries is dear, so those that need another precision than most wait for company.
            precision = _usual(Counter(query.precision for query in flying))
            block = [query for query in flying if query.precision is precision]
            directions: Reals = np.array([query.direction for query in block], dtype=precision)
            depth = spare + max(query.active for query in block)
            scores, names = scan.highest(directions, [query.listed for query in block], depth, stopped)
            if stopped():  # the scan may be incomplete
                return
            verdicts = pool.map(partial(_advance, corpus, scales, spare), block, scores, names)
            if finished := list(compress(block, list(verdicts))):
                yield np.array([query.row for query in finished]), _answers(finished, corpus.shape)
            flying = [query for query in flying if query not in finished]
            idle += [query.search for query in finished]
            needed[precision] += len(finished)


def _usual(precisions: Counter[type]) -> type:
    return precisions.most_common(1)[0][0]


def _advance(corpus: Corpus, scales: Floats, spare: int, query: _Query, scores: Floats, names: Indices) -> bool:
    """One round for one query. True if it is finished.

    No negative outside the working set scored above `others`, and a score changes by no more than the direction does.
    If one inside still scores higher than that allows, then none outside gains, since none inside does.
    """
    search, scanned = query.search, query.direction
    highest = np.argsort(-scores)[: spare + query.active]
    others = scores[highest[-1]] + BLURS[query.precision]
    negatives = names[highest][scores[highest] > -np.inf]
    members = np.sort(np.concatenate([query.positives, negatives, search.active[: query.active]]))
    members = members[np.append(True, members[1:] > members[:-1])]  # np.unique hashes, and is ten times as slow
    signs = np.full(len(members), -1, dtype=np.int8)
    signs[np.searchsorted(members, query.positives)] = 1
    working = (corpus.rows(members, corpus.exact_type), scales[members], signs)

    if first := query.rounds == 0:
        own = query.positives
        points = corpus.rows(own) * scales[own, None]
        query.active = begin(search, points, signs[signs > 0], query.target, query.height, 0.0)
        search.active[: query.active] = own[search.active[: query.active]]
    query.active, entered = _solve(search, query.active, *working, members, np.empty(len(members)))
    query.direction = unit_rows(-search.r[: search.dim])
    query.rounds += 1
    before, after = _highest_negative(*working, scanned), _highest_negative(*working, query.direction)
    if blurred := before <= others and query.precision is not PRECISIONS[-1]:
        query.precision = PRECISIONS[PRECISIONS.index(query.precision) + 1]
    clear = after > others + np.linalg.norm(query.direction - scanned)
    at_origin = query.active == len(search.Q) or np.linalg.norm(search.r[: search.dim]) <= ORIGIN
    return bool(clear or at_origin or not (first or entered or blurred) or query.rounds == MOST_ROUNDS)


def _answers(queries: list[_Query], shape: tuple[int, int]) -> HullPoints:
    directions = np.zeros((len(queries), shape[1]))
    weights = np.zeros((len(queries), max(query.active for query in queries)))
    members = np.zeros(weights.shape, dtype=np.int64)
    distances = [
        conclude(own.search, own.active, directions[j], members[j], weights[j]) for j, own in enumerate(queries)
    ]
    return hull_points(directions, members, weights, np.array(distances), shape[0])


@kernel
def _highest_negative(rows: Reals, scales: Floats, signs: Signs, direction: Floats) -> float:
    highest = -np.inf
    for i in range(len(rows)):
        if signs[i] < 0:
            highest = max(highest, dot(rows, i, direction) * scales[i])
    return highest


@kernel
def _solve(
    search: Search, k: int, rows: Reals, scales: Floats, signs: Signs, members: Indices, gains: Floats
) -> tuple[int, int]:
    """Descends until no point of the working set gains. Returns the number of active points, and how many entered."""
    r, dim, total = search.r, search.dim, 0
    while total < 30 * (len(search.Q) + 10):
        tilt = r[dim + 1] if search.per_query else 0.0
        for i in range(len(rows)):
            gains[i] = signs[i] * (dot(rows, i, r) * scales[i] + tilt) + search.height[0] * r[dim]
        for p in range(k):
            gains[np.searchsorted(members, search.active[p])] = -np.inf
        filled = refill(search, rows, signs, gains, TOLERANCE * norm(r, len(r)))
        for p in range(filled):
            for c in range(dim):
                search.pool[p, c] *= scales[search.pooled[p]]
            search.pooled[p] = members[search.pooled[p]]
        k, entered = descend(search, k, filled)
        if not entered:
            break
        total += entered
    return k, total
