"""`certify embed` on large connected matrices, within a time limit, as a whole warm process.

Then the main job on a random matrix under five seeds. ONLY=wiki or ONLY=Random keeps the rows with that text."""

import os
import tempfile
from pathlib import Path

from benchmarks.measuring import command, data_file, embedded, header, row
from certify.report.numbers import at_least

JOBS = (("wiki-Vote.txt", 64, 120), ("gowalla.npz", 128, 300))
RANDOM = "Random, 5,000 a side, 3 a row"


def run() -> None:
    header("Matrix", "Dimension", "Time limit", "Margin", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        command("generate", "sparse", 5000, 5000, 3, "-o", random := Path(folder, "random.npz"), "--quiet")
        jobs = [(name, "embed", data_file(name), dim, limit, 0) for name, dim, limit in JOBS]
        jobs += [(f"{RANDOM}, seed {seed}", "run", random, 768, 60, seed) for seed in range(5)]
        for name, job, matrix, dim, limit, seed in jobs:
            if os.environ.get("ONLY", "") in name:
                process, margin = embedded(job, matrix, "--dim", dim, "--time-limit", limit, "--seed", seed)
                row(name, dim, limit, at_least(margin, 3), f"{process.seconds:.0f}", f"{process.megabytes:,.0f}")
