"""`certify.embed` at its defaults beside the release, in warm processes that take turns. SEEDS=1 takes one seed.

Margins are geometric means over the seeds, and seconds are means."""

import json
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean, geometric_mean

from benchmarks.measuring import RELEASE, ROOT, checked_out, header, row
from benchmarks.suite import GENERATED, REAL, SEEDS, WARMING, Case
from certify.report.numbers import at_least

# Runs under either tree, and answers each line that names a file and a seed.
_SERVER = """
import pickle, sys, time
import certify

for line in sys.stdin:
    path, seed = line.split()
    matrix, dim, threshold = pickle.load(open(path, "rb"))
    began = time.perf_counter()
    margin = certify.embed(matrix, dim, threshold=threshold, seed=int(seed)).embedding.margin.lower
    print([margin, time.perf_counter() - began], flush=True)
"""


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        start = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        line, trees = [sys.executable, "-c", _SERVER], (checked_out(Path(folder, "release")), ROOT)
        with subprocess.Popen(line, cwd=trees[0], **start) as old, subprocess.Popen(line, cwd=ROOT, **start) as new:

            def scored(case: Case, seeds: range) -> list[tuple[float, float]]:
                (path := Path(folder, "case")).write_bytes(pickle.dumps((case.matrix(), case.dim, case.threshold)))
                runs = [[_ask(server, f"{path} {seed}") for server in (old, new)] for seed in seeds]
                return [_means(own) for own in zip(*runs, strict=True)]

            for case in WARMING:
                scored(case, range(1))
            for title, cases in (("Generated", GENERATED), ("Real", REAL)):
                _table(title, [(case, *scored(case, SEEDS)) for case in cases])


def _ask(server: subprocess.Popen[str], line: str) -> list[float]:
    assert server.stdin and server.stdout
    print(line, file=server.stdin, flush=True)
    return list(json.loads(server.stdout.readline()))


def _means(runs: tuple[list[float], ...]) -> tuple[float, float]:
    return geometric_mean(margin for margin, _ in runs), fmean(seconds for _, seconds in runs)


def _table(title: str, results: list[tuple]) -> None:
    header(title, "Dimension", "Margin", f"Over {RELEASE}", "Seconds", f"Over {RELEASE}")
    for case, (old, old_seconds), (new, seconds) in results:
        row(
            case.title, case.dim, at_least(new, 4), f"{new / old:.3f}", f"{seconds:.1f}", f"{seconds / old_seconds:.2f}"
        )
    ratios = [new[0] / old[0] for _, old, new in results]
    time = sum(new[1] for *_, new in results) / sum(old[1] for _, old, _ in results)
    print(f"\nMargins: {geometric_mean(ratios):.3f} in geometric mean, {min(ratios):.3f} at least. Time: {time:.2f}.")
