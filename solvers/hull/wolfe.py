"""Wolfe's method for the point of least norm in a hull, on a small pool of candidates.

With a_i = (s_i V_i, 1) and b = (0, ..., 0, 1), the problem is the non-negative least squares
min |b - sum w_i a_i| over w >= 0. Its residual is r = (-x, |r|^2), where x points to the nearest
point. So x is the best query, and w / sum w proves that there is none better.

The active points are kept as a QR factorisation, and r by projection, never from w: it stays
accurate relative to its own length, so margins of 1e-12 come out right. A point that depends on the
active ones has a_i.r = 0 and never enters, which takes care of duplicates.

With a threshold of its own, a query's positives and negatives must weigh the same. The points get
one more coordinate, s_i, and the sum must vanish along that axis c. A multiplier t turns this into
the same problem for the target b - t c, whose residual is that of b minus t times that of c. The
threshold is then -t / |x|, so t is as small as r and nothing cancels.

The same method turns a target q. With a_i = (s_i V_i, e) and b = (-q, 1), the residual is (-u, 1 - e sum w)
for u = q + sum w_i s_i V_i, and no point gains once u has a margin of e (1 - e sum w). So for e = 0, u is
the projection of q on the cone of queries that serve, and a tiny e moves it just inside. The hull's
problem is the case q = 0, e = 1. With e + s_i t in place of e, the margin is taken from a given threshold t.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from certify.solvers.arrays import Floats, HullPoints, Indices, Reals, Signs, aligned
from certify.solvers.compiled import inner, kernel
from certify.solvers.hull.updated_qr import add_row, append, delete, dot, norm, project_out, zero
from certify.solvers.scan import offer

# A point enters if it gains this much, relative to |r|: a few times the rounding error of a score.
TOLERANCE = 2e-15
# At this |r| the origin is in the hull, as far as float64 can tell.
ORIGIN = 4e-16
# A pool is stale once its best point gains only this share of what its first did: the rest would soon leave again.
STALE = 0.2
# Vectors are padded with zeros to a multiple of this, so that no loop over them has a scalar tail.
LANES = 16


class Search(NamedTuple):
    """One query's state. It keeps no reference to the candidates, so they may change between descents."""

    dim: int
    per_query: bool
    Q: Floats
    R: Floats
    r: Floats
    r_b: Floats  # the same array as r at threshold zero
    r_c: Floats
    along: Floats  # the parts of b along the rows of Q
    height: Floats  # e, and that t
    weights: Floats
    active: Indices  # the document behind each active point
    scratch: Floats
    pool: Floats
    pooled: Indices  # the document behind each row of the pool
    heap: Floats


def new_search(
    size: int, dim: int, per_query: bool, candidates: int, zeros: Callable[[tuple[int, ...]], Floats] = aligned
) -> Search:
    """For `size` documents. The pool holds `candidates`, a multiple of four. `zeros` makes the large arrays."""
    coordinates = dim + 1 + per_query
    most, width = min(size, coordinates), -(-coordinates // LANES) * LANES
    Q, R, pool = map(zeros, [(most, width), (most, most), (candidates, width)])
    r, r_b, r_c = aligned((3, width))
    along, height, weights, scratch, heap = (aligned((count,)) for count in (most, 2, most, most, candidates))
    active, pooled = (aligned((count,)).view(np.int64) for count in (most, candidates))
    residuals = (r, r_b if per_query else r, r_c)
    return Search(dim, per_query, Q, R, *residuals, along, height, weights, active, scratch, pool, pooled, heap)


def hull_points(directions: Floats, members: Indices, weights: Floats, distances: Floats, size: int) -> HullPoints:
    """From the rows that `conclude` wrote."""
    used = weights > 0
    starts = np.r_[0, np.cumsum(used.sum(axis=1))]
    sparse_weights = csr_array((weights[used], members[used], starts), shape=(len(weights), size))
    sparse_weights.sum_duplicates()
    return HullPoints(directions, sparse_weights, distances)


@kernel
def begin(search: Search, points: Floats, signs: Signs, target: Floats, height: float, threshold: float) -> int:
    """Starts afresh, and returns the number of active points. The balance starts from the target's lowest positive."""
    dim, r_b, r_c = search.dim, search.r_b, search.r_c
    zero(r_b, len(r_b))
    for c in range(dim):
        r_b[c] = -target[c]
    r_b[dim], search.height[0], search.height[1] = 1.0, height, threshold
    if not search.per_query:
        return 0
    zero(r_c, len(r_c))
    r_c[dim + 1] = 1.0
    positive, lowest = 0, np.inf
    for i in range(len(signs)):
        if signs[i] > 0 and dot(points, i, target) < lowest:
            positive, lowest = i, dot(points, i, target)
    _load(search, 0, points[positive], 1)
    _enter(search, 0, 0)
    search.active[0] = positive
    _balance(search)
    return 1


@inner
def refill(search: Search, points: Reals, signs: Signs, gains: Floats, least: float) -> int:
    """Fills the pool with the points of largest gain above `least`."""
    heap, pooled, filled = search.heap, search.pooled, 0
    for i in range(len(gains)):
        if gains[i] > least:
            filled = offer(heap, pooled, filled, gains[i], i)
            if filled == len(heap):
                least = heap[0]
    for p in range(filled):
        _load(search, p, points[pooled[p]], signs[pooled[p]])
    return filled


@inner
def descend(search: Search, k: int, filled: int) -> tuple[int, int]:
    """Lets points enter until the pool is stale. Returns the number of active points, and how many entered."""
    Q, r, pool, pooled = search.Q, search.r, search.pool, search.pooled
    entered, enough, length = 0, 0.0, norm(r, len(r))
    while filled > 0 and k < len(Q) and length > ORIGIN:
        best, gain = _best_in_pool(pool, filled, r)
        if gain <= max(TOLERANCE * length, enough):
            break
        if _enter(search, k, best):
            search.active[k] = pooled[best]
            k = _settle(search, k + 1)
            _balance(search)
            entered += 1
            enough = max(enough, STALE * gain)
            before, length = length, norm(r, len(r))
            if length < 0.1 * before:
                length = _clean(search, k)
        filled -= 1
        pooled[best] = pooled[filled]
        for c in range(len(r)):
            pool[best, c] = pool[filled, c]
    if entered:
        _clean(search, k)
    return k, entered


@kernel
def conclude(search: Search, k: int, direction: Floats, members: Indices, weights: Floats) -> float:
    """Writes both witnesses. Returns the norm of the nearest point, or of the turned target: -1 if none serves."""
    total, length = 0.0, norm(search.r, search.dim)
    for p in range(k):
        total += search.weights[p]
    for p in range(k):
        members[p], weights[p] = search.active[p], search.weights[p] / total
    for c in range(search.dim):
        direction[c] = -search.r[c] / length if length > 1e-100 else 1.0 * (c == 0)
    if search.height[0] < 1:
        return length if search.r[search.dim] > 0.5 else -1.0
    return length / total if total > 0 else np.inf


@inner
def _load(search: Search, p: int, point: Floats, sign: int) -> None:
    row, dim = search.pool[p], search.dim
    for c in range(dim):
        row[c] = sign * point[c]
    row[dim] = search.height[0] + sign * search.height[1]
    if search.per_query:
        row[dim + 1] = sign


@inner
def _best_in_pool(pool: Floats, filled: int, r: Floats) -> tuple[int, float]:
    """Four rows to a pass. The pool's size is a multiple of four, and rows past `filled` are ignored."""
    best, gain = 0, -np.inf
    for p in range(0, filled, 4):
        t0 = t1 = t2 = t3 = 0.0
        for c in range(len(r)):
            t0 += pool[p, c] * r[c]
            t1 += pool[p + 1, c] * r[c]
            t2 += pool[p + 2, c] * r[c]
            t3 += pool[p + 3, c] * r[c]
        for offset, candidate in enumerate((t0, t1, t2, t3)):
            if candidate > gain and p + offset < filled:
                best, gain = p + offset, candidate
    return best, gain


@inner
def _enter(search: Search, k: int, p: int) -> bool:
    """Makes pool[p] the active point k, with no weight yet. False if it adds nothing."""
    Q = search.Q
    if not append(Q, search.R, k, search.pool, p):
        return False
    search.weights[k], search.along[k] = 0.0, dot(Q, k, search.r_b)
    add_row(search.r_b, -search.along[k], Q, k)
    if search.per_query:
        add_row(search.r_c, -dot(Q, k, search.r_c), Q, k)
    return True


@inner
def _settle(search: Search, k: int) -> int:
    """Moves the weights towards the least-squares ones, dropping each point that reaches zero on the way."""
    Q, R, along, w, trial, side = search.Q, search.R, search.along, search.weights, search.scratch, search.dim + 1
    while True:
        for p in range(k):
            trial[p] = along[p]
        if search.per_query:
            t = _multiplier(search)
            for p in range(k):
                trial[p] -= t * Q[p, side]
        step, leaving = 1.0, -1
        for p in range(k - 1, -1, -1):
            value = trial[p] / R[p, p]
            for c in range(p):
                trial[c] -= value * R[p, c]
            trial[p] = value
            if value <= 0.0:
                reach = w[p] / (w[p] - value) if w[p] > 0.0 else 0.0
                if reach <= step:
                    step, leaving = reach, p
        for p in range(k):
            w[p] += step * (trial[p] - w[p])
        if leaving < 0:
            return k
        k -= 1
        for p in range(leaving, k):
            w[p], search.active[p] = w[p + 1], search.active[p + 1]
        delete(Q, R, along, k, leaving)
        add_row(search.r_b, along[k], Q, k)  # what the active points no longer span goes back into the residuals
        if search.per_query:
            add_row(search.r_c, Q[k, side], Q, k)


@inner
def _multiplier(search: Search) -> float:
    """The t at which the projection of b - t c has no part along c."""
    c = search.dim + 1
    return float(search.r_b[c] / (search.r_c[c] - 1.0))


@inner
def _balance(search: Search) -> None:
    if search.per_query:
        r, r_b, r_c, t = search.r, search.r_b, search.r_c, _multiplier(search)
        for c in range(len(r)):
            r[c] = r_b[c] - t * r_c[c]


@inner
def _clean(search: Search, k: int) -> float:
    """|r|, after making it orthogonal to the active points again."""
    project_out(search.Q, k, search.r_b, search.along)
    if search.per_query:
        project_out(search.Q, k, search.r_c, search.scratch)
        _balance(search)
    return norm(search.r, len(search.r))
