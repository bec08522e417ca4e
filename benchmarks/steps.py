"""The cost of a training step on the CPU: dense, beside one large matrix product, and on lists."""

import math
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, load_npz

import certify
from benchmarks.measuring import data_file, header, median_seconds, row
from certify.questions.reduction import for_solvers
from certify.solvers.backend import CPU
from certify.solvers.constructions import starts
from certify.solvers.training.annealing import BURST, Annealing
from certify.solvers.training.engine import Engine
from certify.solvers.training.neighbours import least_beta
from certify.solvers.training.schedule import SCHEDULE

SHAPES = ((3_000, 200, 31), (30_000, 200, 31), (1_000, 1_500, 20), (7_000, 8_000, 32), (10_000, 10_000, 128))
SUSTAINED = 1.0  # seconds


def run() -> None:
    header("Queries", "Documents", "Dimension", "Dense step, ms", "Share of the product rate")
    for count, size, dim in SHAPES:
        matrix = certify.generate("sparse", count, size, 3)
        burst = max(int(BURST / (6 * count * size * dim)), 1)  # steps, as the search takes them at once
        step = _dense_step(matrix, dim, burst)
        step()
        seconds, rate = np.median([(_seconds(step) / burst, _product_rate()) for _ in range(5)], axis=0)
        share = 6 * count * size * dim / seconds / rate
        row(f"{count:,}", f"{size:,}", dim, f"{1e3 * seconds:.1f}", f"{share:.0%}")

    header("Side, 3 positives a row, d = 64", "Step between renewals, ms", "Against a tenth of the side")
    before = None
    for side in (5_000, 50_000):
        seconds = statistics.median(_anneal(certify.generate("sparse", side, side, 3), 64, 100)[1])
        row(f"{side:,}", f"{1e3 * seconds:.1f}", f"{seconds / before:.1f}x" if before else "")
        before = seconds

    matrix = csr_array(load_npz(data_file("gowalla.npz")))
    dense, (whole, between, renewals, margin) = median_seconds(_dense_step(matrix, 128), 3), _anneal(matrix, 128)
    header("Gowalla, d = 128", "Dense step, s", "Step on lists", "With renewals", "Renewals", "Ratio", "Margin")
    cells = (f"{seconds:.3f}" for seconds in (dense, statistics.median(between), whole))
    row(f"{SCHEDULE.fewest_steps} steps", *cells, renewals, f"{dense / whole:.1f}x", f"{margin:.4f}")


def _start(matrix: Any, dim: int) -> Any:
    return starts.random(matrix, dim, np.random.default_rng(0)).astype(np.float32)


def _engine(matrix: Any, dim: int) -> Engine:
    return CPU.trainer(for_solvers(certify.read_matrix(matrix)), "zero", dim, lambda: None)


def _dense_step(matrix: Any, dim: int, steps: int = 1) -> Callable[[], object]:
    run = _engine(matrix, dim).one(_start(matrix, dim))
    return partial(run.advance, np.full((steps, 1), 20.0), np.full(steps, 0.9))


def _anneal(matrix: Any, dim: int, steps: int = SCHEDULE.fewest_steps) -> tuple[float, list[float], int, float]:
    """The seconds of the mean step, those of each step between renewals, the renewals, and the margin."""
    engine, start = _engine(matrix, dim), _start(matrix, dim)
    run = Annealing(engine, [start], np.array([[least_beta(engine, start), SCHEDULE.last(0)]]), lists_only=True)
    lists, times, between = run.neighbours, [], []
    for _ in range(steps):
        began, before = time.perf_counter(), lists and lists.renewals
        run.step(1 / steps)
        times.append(time.perf_counter() - began)
        between += times[-1:] * (not lists or (lists.renewals == before and lists.length is not None))
    return statistics.mean(times), between or times, lists.renewals if lists else 0, run.descent.margins()[0]


def _product_rate() -> float:
    """Operations in a second, in float32."""
    square = np.ones((2048, 2048), dtype=np.float32)
    return 2 * len(square) ** 3 / _seconds(lambda: float((square @ square)[0, 0]))


def _seconds(work: Callable[[], object]) -> float:
    """The median of calls that go on for a while, as training does."""
    time.sleep(0.3)  # until BLAS's threads have stopped spinning
    return median_seconds(work, repeats=math.ceil(SUSTAINED / median_seconds(work, repeats=1)))
