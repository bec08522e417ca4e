"""The minimum-norm point, in microseconds a query. Documents are random unit vectors around a common direction, and
each query has two positives, so every problem is feasible. The peers' set-up is left out of their time."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_int
from functools import partial

import cvxpy as cp
import daqp
import numpy as np

from benchmarks.measuring import header, median_seconds, row
from certify.solvers import families, hull, machine
from certify.solvers.arrays import Floats, Signs, signs_of

ROUNDS = 25


def run() -> None:
    start = time.perf_counter()
    hull.nearest_points(np.eye(2), np.ones((1, 2), dtype=np.int8))
    print(f"\nCompiling the kernel, or loading it from the cache: {time.perf_counter() - start:.1f} s")
    cores = machine.cores()
    header("Documents x dimension", "Ours, 1 core", f"Ours, {cores} cores", "DAQP", "cvxpy + Clarabel", "Disagreement")
    with machine.one_blas_thread():
        for size, dim in ((240, 30), (1000, 64)):
            _compare(size, dim, cores)
        print(f"\nFor scale, independent matrix products gain {_gain_of_threads(cores):.2f}x from {cores} cores.")


def _gain_of_threads(cores: int) -> float:
    """What the machine gives to work that shares nothing: virtual cores are often less than whole ones."""
    matrix = np.ones((200, 200))

    def products(threads: int) -> None:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda _: [np.dot(matrix, matrix).size for _ in range(200)], range(cores)))

    times = [[median_seconds(partial(products, threads), 1) for threads in (1, cores)] for _ in range(ROUNDS)]
    return float(np.divide(*np.median(times, axis=0)))


def _compare(size: int, dim: int, cores: int) -> None:
    rng = np.random.default_rng(0)
    documents = rng.normal(size=(size, dim)) / np.sqrt(dim)
    documents[:, 0] = 0.7
    documents /= np.linalg.norm(documents, axis=1, keepdims=True)
    signs = signs_of(families.sparse(2000, size, 2, rng=rng))

    # The contestants take turns, so that a change in the machine's speed falls on all alike.
    solvers = [
        (partial(_ours, documents, signs, 1), len(signs)),
        (partial(_ours, documents, signs, cores), len(signs)),
        (_daqp(documents, signs[:400]), 400),
        (_clarabel(documents, signs[:10]), 10),
    ]
    answers = [solve() for solve, _ in solvers]
    disagreement = max(np.abs(answer - answers[0][: len(answer)]).max() for answer in answers)
    rounds = [[median_seconds(solve, 1) / count * 1e6 for solve, count in solvers] for _ in range(ROUNDS)]
    one, many, *peers = np.median(rounds, axis=0)
    cells = [f"{peer:,.0f} ({peer / one:.1f}x)" for peer in peers]
    row(f"{size} x {dim}", f"{one:.0f}", f"{many:.0f} ({one / many:.2f}x)", *cells, f"{disagreement:.0e}")


def _ours(documents: Floats, signs: Signs, threads: int) -> Floats:
    return hull.nearest_points(documents, signs, threads=threads).distances


def _daqp(documents: Floats, signs: Signs) -> Callable[[], Floats]:
    """min |u|^2 with S V u >= 1. H = None tells DAQP that this is a least-distance problem, its fastest case."""
    size = len(documents)
    problems = [row[:, None] * documents for row in signs]
    bounds = (np.full(size, 1e30), np.ones(size), np.zeros(size, dtype=c_int))
    margins = np.zeros(len(signs))

    def solve() -> Floats:
        for j, points in enumerate(problems):
            margins[j] = 1 / np.linalg.norm(daqp.solve(None, None, points, *bounds)[0])
        return margins

    return solve


def _clarabel(documents: Floats, signs: Signs) -> Callable[[], Floats]:
    """The same QP, compiled once with the signs as a parameter."""
    query, row = cp.Variable(documents.shape[1]), cp.Parameter(len(documents))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(query)), [cp.multiply(row, documents @ query) >= 1])
    margins = np.zeros(len(signs))

    def solve() -> Floats:
        for j in range(len(signs)):
            row.value = signs[j]
            margins[j] = problem.solve(solver="CLARABEL") ** -0.5
        return margins

    return solve
