"""Lemma 1, in microseconds for each query. Documents are random unit vectors around a common direction, and
each query has two positives, so every problem is feasible. The peers' set-up is left out of their time."""

import time
from ctypes import c_int

import cvxpy as cp
import daqp
import numpy as np

from benchmarks.measuring import header, median_seconds, row
from certify.solvers import families, hull, machine
from certify.solvers.arrays import Floats, Signs


def run() -> None:
    start = time.perf_counter()
    hull.nearest_points(np.eye(2), np.ones((1, 2), dtype=np.int8))
    print(f"\nCompiling the kernel, or loading it from the cache: {time.perf_counter() - start:.1f} s")
    cores = machine.cores()
    header("Documents x dimension", "Ours, 1 core", f"Ours, {cores} cores", "DAQP", "cvxpy + Clarabel", "Disagreement")
    with machine.one_blas_thread():
        for size, dim in ((240, 30), (1000, 64)):
            _compare(size, dim, cores)


def _compare(size: int, dim: int, cores: int) -> None:
    rng = np.random.default_rng(0)
    documents = rng.normal(size=(size, dim)) / np.sqrt(dim)
    documents[:, 0] = 0.7
    documents /= np.linalg.norm(documents, axis=1, keepdims=True)
    signs = (2 * families.sparse(2000, size, 2, rng=rng).toarray() - 1).astype(np.int8)

    one, many = (
        median_seconds(lambda threads=threads: hull.nearest_points(documents, signs, threads=threads)) / len(signs)
        for threads in (1, cores)
    )
    ours = hull.nearest_points(documents, signs).distances
    cells, disagreement = [], 0.0
    for peer, count in ((_daqp, 400), (_clarabel, 30)):
        seconds, margins = peer(documents, signs[:count])
        disagreement = max(disagreement, np.abs(margins - ours[:count]).max())
        cells.append(f"{seconds / count * 1e6:,.0f} ({seconds / count / one:.1f}x)")
    row(f"{size} x {dim}", f"{one * 1e6:.0f}", f"{many * 1e6:.0f} ({one / many:.2f}x)", *cells, f"{disagreement:.0e}")


def _daqp(documents: Floats, signs: Signs) -> tuple[float, Floats]:
    """min |u|^2 with S V u >= 1. H = None tells DAQP that this is a least-distance problem, its fastest case."""
    size = len(documents)
    problems = [row[:, None] * documents for row in signs]
    bounds = (np.full(size, 1e30), np.ones(size), np.zeros(size, dtype=c_int))
    margins = np.zeros(len(signs))

    def solve() -> None:
        for j, points in enumerate(problems):
            margins[j] = 1 / np.linalg.norm(daqp.solve(None, None, points, *bounds)[0])

    return median_seconds(solve), margins


def _clarabel(documents: Floats, signs: Signs) -> tuple[float, Floats]:
    """The same QP, compiled once with the signs as a parameter."""
    query, row = cp.Variable(documents.shape[1]), cp.Parameter(len(documents))
    problem = cp.Problem(cp.Minimize(cp.sum_squares(query)), [cp.multiply(row, documents @ query) >= 1])
    margins = np.zeros(len(signs))

    def solve() -> None:
        for j in range(len(signs)):
            row.value = signs[j]
            margins[j] = problem.solve(solver="CLARABEL") ** -0.5

    return median_seconds(solve, repeats=3), margins
