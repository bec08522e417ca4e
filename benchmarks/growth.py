"""Each stage of `certify curve --dims 4,8 --time-limit 10` with a long side of a million, and its growth from 100,000.

The figures are seconds. A search that uses its share of the limit does not grow. The wait is the longest time for
which the search would not have noticed SIGTERM.
"""

import json
import resource
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array, save_npz

from benchmarks.measuring import command, header, real_file, row
from certify.formats import read
from certify.measure.info import profile
from certify.options import Options
from certify.proof.certificate import verify_file
from certify.questions.answer import answer
from certify.questions.budget import Budget
from certify.questions.reduction import merge_duplicates
from certify.report.numbers import at_least, at_most
from certify.report.presentation import Style
from certify.saving import write_certificate

Result = TypeVar("Result")

LONG, LIMIT = 1_000_000, 10.0
# Each has a shape, in which 0 is the long side, the shares of its positives and of its free pairs, and a rule.
CASES = {
    "One row": ((1, 0), 0.5, 0.0, "zero"),
    "All ones, tall": ((0, 3), 1.0, 0.0, "zero"),
    "All zeros, square": ((0, 0), 0.0, 0.0, "per-query"),
    "5 rows": ((5, 0), 0.4, 0.0, "per-query"),
    "3 columns, partial": ((0, 3), 0.3, 0.3, "global"),
    "30 rows": ((30, 0), 0.3, 0.0, "zero"),
    "20 columns, partial": ((0, 20), 0.2, 0.2, "per-query"),
}
STAGES = ("Read", "Merge", "Sign rank", "Best margin", "Curve", "Write", "Print", "Verify", "Info", "Wait")
PEAK = "Peak MB"


class _Flag(threading.Event):
    """An interrupt that never comes, and keeps the times at which it was looked for."""

    def __init__(self) -> None:
        super().__init__()
        self.looks = [time.perf_counter()]

    def is_set(self) -> bool:
        self.looks.append(time.perf_counter())
        return False


def _pairs(shape: tuple[int, int], low: float, high: float) -> csr_array:
    """The pairs whose random number lies in this range. Every call draws the same numbers."""
    if low == high:
        return csr_array(shape, dtype=np.int8)
    numbers = np.random.default_rng(0).integers(100, size=shape, dtype=np.int8)
    return csr_array((100 * low <= numbers) & (numbers < 100 * high), dtype=np.int8)


def _measured(case: str, long: int, limit: float) -> dict[str, float]:
    (height, width), positive, free, rule = CASES[case]
    shape, figures = (height or long, width or long), defaultdict[str, float](float)

    def timed(stage: str, work: Callable[[], Result]) -> Result:
        start = time.perf_counter()
        result = work()
        figures[stage] = time.perf_counter() - start
        return result

    with tempfile.TemporaryDirectory() as folder:
        source, ignored, output = (Path(folder, name) for name in ("a.npz", "b.npz", "a.cert.npz"))
        save_npz(source, _pairs(shape, 0, positive), compressed=False)
        save_npz(ignored, _pairs(shape, positive, positive + free), compressed=False)
        reading = timed("Read", lambda: read(source, ignore=ignored if free else None))
        timed("Merge", lambda: merge_duplicates(reading.matrix, rule))
        options, flag = Options(dims=(4, 8), rule=rule, time_limit=limit, device="cpu"), _Flag()
        certificate = answer("curve", reading, options, replace(Budget.of(limit), interrupted=flag))
        timed("Write", lambda: write_certificate(output, certificate))
        timed("Print", lambda: Style(theory=False, latex=False).text(certificate))
        timed("Verify", lambda: verify_file(output))
        timed("Info", lambda: profile(reading))
    for stage in certificate.record["stages"]:
        name = "Sign rank" if "rank" in stage["name"] else "Best margin" if "margin" in stage["name"] else "Curve"
        figures[name] += stage["seconds"]
    figures["Wait"] = float(np.diff(flag.looks).max())
    figures[PEAK] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return figures


def _cells(case: str) -> list[str]:
    _measured(case, 100, limit=1.0)  # loads the kernels
    small, large = (_measured(case, long, LIMIT) for long in (LONG // 10, LONG))
    # Below a few milliseconds a ratio is noise, and a stage that the limit cuts short may shrink.
    ratios = {
        stage: f" ({large[stage] / small[stage]:.0f}x)" if large[stage] >= small[stage] > 0.005 else ""
        for stage in STAGES
    }
    return [*(f"{large[stage]:.2f}{ratios[stage]}" for stage in STAGES), f"{small[PEAK]:,.0f} to {large[PEAK]:,.0f}"]


def _in_a_corpus(size: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "a.cert.npz")
        options = ("--corpus-size", size, "--threshold", "per-query", "-o", output, "--json", "--quiet")
        process = command("margin", real_file("Cranfield"), *options)
        margin, megabytes = json.loads(process.output)["margin"], output.stat().st_size / 1e6
    bracket = f"{at_least(margin['lower'], 4)} to {at_most(margin['upper'], 4)}"
    row(f"{size:,}", bracket, f"{process.seconds:.1f}", f"{process.megabytes:,.0f}", f"{megabytes:.0f}")


def run() -> None:
    header("Matrix", "Rule", *STAGES, PEAK)
    with ProcessPoolExecutor(max_workers=1, max_tasks_per_child=1) as fresh:  # each has a peak of its own
        for case, cells in zip(CASES, fresh.map(_cells, CASES), strict=True):
            row(case, CASES[case][-1], *cells)
    header("Cranfield's documents", "Best margin, per-query", "Seconds", PEAK, "Certificate MB")
    for size in (10**5, 10**7):
        _in_a_corpus(size)
