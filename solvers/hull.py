"""Lemma 1: for each query, the point of least norm in the hull of its signed documents.

With a_i = (s_i V_i, 1) and b = (0, ..., 0, 1), the problem is the non-negative least squares
min |b - sum w_i a_i| over w >= 0. Its residual is r = (-x, |r|^2), where x points to the nearest
point. So x is the best query, and w / sum w proves that there is none better.

The method is Wolfe's, which here is Lawson and Hanson's. The active points are kept as a QR
factorisation, and r by projection, never from w: it stays accurate relative to its own length, so
margins of 1e-12 come out right. A point that depends on the active ones has a_i.r = 0 and never
enters, which takes care of duplicates. Pricing every document is the dearest step, so it only
refills a small pool of candidates, and the iterations run on the pool.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from certify.solvers.arrays import Floats, HullPoints, Indices, Signs
from certify.solvers.compiled import kernel
from certify.solvers.machine import cores

# A point enters if it gains this much, relative to |r|: a few times the rounding error of a score.
TOLERANCE = 2e-15
# At this |r| the origin is in the hull, as far as float64 can tell.
ORIGIN = 4e-16
# Vectors are padded with zeros to a multiple of this, so that no loop over them has a scalar tail.
LANES = 16
# Each thread takes this many runs of queries, so that a slow run does not leave the others idle.
RUNS_PER_THREAD = 8


class _Workspace(NamedTuple):
    Q: Floats  # orthonormal rows
    R: Floats  # active point k is R[k, :k+1] @ Q[:k+1]
    r: Floats
    scratch: Floats
    gains: Floats
    pool: Floats
    pooled: Indices  # the document behind each row of the pool
    heap: Floats


def _workspace(size: int, dim: int) -> _Workspace:
    most, width = min(size, dim + 1), -(-(dim + 1) // LANES) * LANES
    # A larger pool makes each iteration dearer and refills rarer. Half the root of the documents balances the two.
    candidates = 4 * min(max(round(math.sqrt(size) / 8), 2), 16)
    shapes = [(most, width), (most, most), (width,), (most,), (size,), (candidates, width)]
    Q, R, r, scratch, gains, pool = map(_aligned, shapes)
    return _Workspace(Q, R, r, scratch, gains, pool, _aligned((candidates,)).view(np.int64), _aligned((candidates,)))


def _aligned(shape: tuple[int, ...]) -> Floats:
    """Zeros on cache lines of their own: no vector load straddles two lines, and no two threads share one."""
    size = math.prod(shape)
    memory = np.zeros(size + 16)
    start = -memory.ctypes.data % 64 // 8
    return memory[start : start + size].reshape(shape)


def nearest_points(
    documents: Floats, signs: Signs, guesses: Floats | None = None, threads: int | None = None
) -> HullPoints:
    """Solves one problem for each row of `signs`, where a 0 leaves that document out.

    `guesses` are directions near the answers. They only pick the first candidates.
    """
    count, (size, dim) = len(signs), documents.shape
    scale = float(np.linalg.norm(documents, axis=1).max()) or 1.0
    points = np.ascontiguousarray(documents / scale, dtype=np.float64)
    signs = np.ascontiguousarray(signs, dtype=np.int8)
    directions = np.zeros((count, dim)) if guesses is None else np.array(guesses, dtype=np.float64, order="C")
    members = np.zeros((count, min(size, dim + 1)), dtype=np.int64)
    weights = np.zeros(members.shape)
    distances = np.zeros(count)
    by_coordinate = _aligned((dim, size))
    by_coordinate[:] = points.T

    def solve(run: slice) -> None:
        results = (directions[run], members[run], weights[run], distances[run])
        _solve_run(points, by_coordinate, signs[run], *results, _workspace(size, dim))

    threads = threads or cores()
    if threads == 1:
        solve(slice(None))
    else:
        step = max(1, -(-count // (threads * RUNS_PER_THREAD)))
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(solve, (slice(start, start + step) for start in range(0, count, step))))

    used = weights > 0
    starts = np.r_[0, np.cumsum(used.sum(axis=1))]
    sparse_weights = csr_array((weights[used], members[used], starts), shape=(count, size))
    sparse_weights.sort_indices()
    return HullPoints(directions, sparse_weights, distances * scale)


@kernel
def _solve_run(
    points: Floats,
    by_coordinate: Floats,
    signs: Signs,
    directions: Floats,
    members: Indices,
    weights: Floats,
    distances: Floats,
    workspace: _Workspace,
) -> None:
    Q, R, r, scratch, gains, pool, pooled, heap = workspace
    capacity, dim = len(Q), points.shape[1]

    for j in range(len(signs)):
        w, active = weights[j], members[j]
        for c in range(dim):
            r[c] = -directions[j, c]
        r[dim] = 1.0
        _price(by_coordinate, signs[j], r, gains)
        filled = _refill(points, signs[j], gains, -np.inf, pool, pooled, heap)
        _zero(r, dim)

        k, length = 0, 1.0
        entries_left = 30 * (capacity + 10)  # only a cycle caused by rounding gets this far
        while filled > 0 and length > ORIGIN:
            entered = False
            while filled > 0 and k < capacity and length > ORIGIN and entries_left > 0:
                best, gain = _best_in_pool(pool, filled, r)
                if gain <= TOLERANCE * length:
                    break
                if _enter(pool, best, Q, R, k, r):
                    active[k], w[k] = pooled[best], 0.0
                    k = _settle(Q, R, k + 1, dim, r, w, active, scratch)
                    entered = True
                    entries_left -= 1
                    length = _clean(Q, k, r, length, scratch)
                filled -= 1
                pooled[best] = pooled[filled]
                for c in range(len(r)):
                    pool[best, c] = pool[filled, c]
            if not entered:
                break
            length = _clean(Q, k, r, np.inf, scratch)
            _price(by_coordinate, signs[j], r, gains)
            for p in range(k):
                gains[active[p]] = -np.inf
            filled = _refill(points, signs[j], gains, TOLERANCE * length, pool, pooled, heap)

        total, norm = 0.0, _length(r, dim)
        for p in range(k):
            total += w[p]
        distances[j] = norm / total if k else np.inf
        for p in range(capacity):
            w[p] = w[p] / total if p < k else 0.0
        for c in range(dim):
            directions[j, c] = -r[c] / norm if norm > 1e-100 else 1.0 * (c == 0)


@kernel
def _dot(rows: Floats, k: int, vector: Floats) -> float:
    total = 0.0
    for c in range(rows.shape[1]):
        total += rows[k, c] * vector[c]
    return total


@kernel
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


@kernel
def _price(by_coordinate: Floats, signs: Signs, r: Floats, gains: Floats) -> None:
    """gains[i] = a_i.r for every document, four coordinates to a pass."""
    dim, size = by_coordinate.shape
    _zero(gains, size)
    for c in range(0, dim - 3, 4):
        v0, v1, v2, v3 = by_coordinate[c], by_coordinate[c + 1], by_coordinate[c + 2], by_coordinate[c + 3]
        r0, r1, r2, r3 = r[c], r[c + 1], r[c + 2], r[c + 3]
        for i in range(size):
            gains[i] += r0 * v0[i] + r1 * v1[i] + r2 * v2[i] + r3 * v3[i]
    for c in range(dim - dim % 4, dim):
        v0, r0 = by_coordinate[c], r[c]
        for i in range(size):
            gains[i] += r0 * v0[i]
    last = r[dim]
    for i in range(size):
        gains[i] = signs[i] * gains[i] + last if signs[i] else -np.inf


@kernel
def _refill(
    points: Floats, signs: Signs, gains: Floats, least: float, pool: Floats, pooled: Indices, heap: Floats
) -> int:
    """Fills the pool with the points of largest gain above `least`, through a min-heap."""
    filled = 0
    for i in range(len(gains)):
        gain = gains[i]
        if gain <= least:
            continue
        if filled < len(pool):
            at = filled
            filled += 1
            while at > 0 and heap[(at - 1) // 2] > gain:
                heap[at], pooled[at] = heap[(at - 1) // 2], pooled[(at - 1) // 2]
                at = (at - 1) // 2
        else:
            at = 0
            while 2 * at + 1 < len(pool):
                child = 2 * at + 1
                child += child + 1 < len(pool) and heap[child + 1] < heap[child]
                if heap[child] >= gain:
                    break
                heap[at], pooled[at] = heap[child], pooled[child]
                at = child
        heap[at], pooled[at] = gain, i
        if filled == len(pool):
            least = heap[0]
    dim = points.shape[1]
    for p in range(filled):
        point, sign = points[pooled[p]], signs[pooled[p]]
        for c in range(dim):
            pool[p, c] = sign * point[c]
        pool[p, dim] = 1.0
    return filled


@kernel
def _enter(pool: Floats, p: int, Q: Floats, R: Floats, k: int, r: Floats) -> bool:
    """Extends the factorisation by pool[p] and projects r. False if the point adds nothing."""
    q, width = Q[k], len(r)
    for c in range(width):
        q[c] = pool[p, c]
    _zero(R[k], k)
    after = _dot(Q, k, q)
    for _ in range(3):  # Gram-Schmidt, again whenever cancellation has cost digits
        before = after
        _project_out(Q, k, q, R[k])
        after = _dot(Q, k, q)
        if after > 0.01 * before:
            break
    length = math.sqrt(after)
    if length < TOLERANCE / 2:
        return False
    R[k, k] = length
    for c in range(width):
        q[c] /= length
    along = _dot(Q, k, r)
    for c in range(width):
        r[c] -= along * q[c]
    return True


@kernel
def _project_out(Q: Floats, k: int, v: Floats, coefficients: Floats) -> None:
    """Removes from v its parts along Q[:k], four rows to a pass, and adds their sizes to `coefficients`."""
    width = len(v)
    for p in range(0, k - 3, 4):
        t0 = t1 = t2 = t3 = 0.0
        for c in range(width):
            t0 += Q[p, c] * v[c]
            t1 += Q[p + 1, c] * v[c]
            t2 += Q[p + 2, c] * v[c]
            t3 += Q[p + 3, c] * v[c]
        for c in range(width):
            v[c] -= t0 * Q[p, c] + t1 * Q[p + 1, c] + t2 * Q[p + 2, c] + t3 * Q[p + 3, c]
        coefficients[p] += t0
        coefficients[p + 1] += t1
        coefficients[p + 2] += t2
        coefficients[p + 3] += t3
    for p in range(k - k % 4, k):
        t0 = _dot(Q, p, v)
        for c in range(width):
            v[c] -= t0 * Q[p, c]
        coefficients[p] += t0


@kernel
def _clean(Q: Floats, k: int, r: Floats, before: float, scratch: Floats) -> float:
    """|r|, after making r orthogonal to Q[:k] again if it has shrunk enough to need that."""
    if _length(r, len(r)) < 0.1 * before:
        _project_out(Q, k, r, scratch)
    return _length(r, len(r))


@kernel
def _settle(Q: Floats, R: Floats, k: int, last: int, r: Floats, w: Floats, active: Indices, trial: Floats) -> int:
    """Moves w towards the least-squares weights, dropping each point that reaches zero on the way."""
    while True:
        for p in range(k):
            trial[p] = Q[p, last]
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
        _leave(Q, R, k, leaving, w, active)
        along = Q[k, last]  # the direction that the active points no longer span goes back into r
        for c in range(len(r)):
            r[c] += along * Q[k, c]


@kernel
def _leave(Q: Floats, R: Floats, k: int, leaving: int, w: Floats, active: Indices) -> None:
    """Deletes one of k + 1 points, and makes R triangular again by Givens rotations."""
    for p in range(leaving, k):
        w[p], active[p] = w[p + 1], active[p + 1]
        for c in range(p + 2):
            R[p, c] = R[p + 1, c]
    for p in range(leaving, k):
        radius = math.sqrt(R[p, p] ** 2 + R[p, p + 1] ** 2)
        cos, sin = R[p, p] / radius, R[p, p + 1] / radius
        for c in range(p, k):
            R[c, p], R[c, p + 1] = cos * R[c, p] + sin * R[c, p + 1], cos * R[c, p + 1] - sin * R[c, p]
        upper, lower = Q[p], Q[p + 1]
        for c in range(len(upper)):
            upper[c], lower[c] = cos * upper[c] + sin * lower[c], cos * lower[c] - sin * upper[c]


@kernel
def _length(vector: Floats, count: int) -> float:
    total = 0.0
    for c in range(count):
        total += vector[c] * vector[c]
    return math.sqrt(total)


@kernel
def _zero(vector: Floats, count: int) -> None:
    for c in range(count):
        vector[c] = 0.0
