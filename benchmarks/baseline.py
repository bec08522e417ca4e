"""The default trainer beside the paper's sigmoid trainer on the CPU.

The baseline's margin is the paper's figure: as trained, at the best threshold. Ours is certified at threshold zero.
A cell has its seconds over ours."""

import math
import re
import statistics
import time
from itertools import product

import numpy as np

import certify
from benchmarks.measuring import header, row
from certify.options import STEPS

DIM = 20
SHORTER = (300, 1_000, 3_000, 10_000, 30_000)  # schedules, beside the paper's 100,000 steps


def run() -> None:
    certify.embed(certify.generate("subsets", 30, 2), DIM, time_limit=5, device="cpu")  # loads and compiles
    header("All pairs of", "Seed", "Its margin", "To its last step", "To that margin", "To 99% of it")
    for n, seed in product((40, 60), range(3)):
        _compare(n, seed)


def _compare(n: int, seed: int) -> None:
    """The baseline's margin varies with the seed, and our time to reach it far more."""
    matrix = certify.generate("subsets", n, 2)
    whole = _baseline(matrix, STEPS, seed)
    final, close = whole[-1][0], 0.99 * whole[-1][0]
    points = [*whole, *(point for steps in SHORTER for point in _baseline(matrix, steps, seed))]
    ours = {target: statistics.median(_ours(matrix, target, seed) for _ in range(5)) for target in (final, close)}
    cells = []
    for target, among in ((final, whole[-1:]), (final, points), (close, points)):
        theirs = min(seconds for margin, seconds in among if margin >= target)
        cells.append(f"{theirs:.1f} / {ours[target]:.2f} = {theirs / ours[target]:.0f}x")
    row(n, seed, f"{final:.4f}", *cells)


def _baseline(matrix: object, steps: int, seed: int) -> list[tuple[float, float]]:
    """Its best margin so far and its seconds of training. It measures 100 times in a schedule."""
    reports = []

    def note(stage: str, state: str) -> None:
        reports.append((time.perf_counter(), stage, state))

    certify.embed(matrix, DIM, method="sigmoid", steps=steps, seed=seed, device="cpu", progress=note)
    start = next(when for when, stage, _ in reports if stage == "training")
    found = ((when, re.fullmatch(r"step .*, margin (\S+) .*", state)) for when, _, state in reports)
    return [(float(match[1]), when - start) for when, match in found if match]


def _ours(matrix: object, target: float, seed: int) -> float:
    """The whole call, with the checker, under the first of ever longer time limits that reaches the target."""
    for limit in 0.05 * 1.5 ** np.arange(16):
        start = time.perf_counter()
        if certify.embed(matrix, DIM, time_limit=limit, seed=seed, device="cpu").embedding.margin.lower >= target:
            return time.perf_counter() - start
    return math.inf
