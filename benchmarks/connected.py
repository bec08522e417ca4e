"""`certify margin --time-limit` on large connected matrices, as a whole warm process, and then `certify verify`."""

import os
import tempfile
from functools import partial
from pathlib import Path

from scipy.sparse import save_npz

import certify
from benchmarks.measuring import clustered, header, real_file, row, uneven
from benchmarks.real import COLUMNS, measured

GENERATED = {
    "Uneven, 30,000 a side, 10 a row": partial(uneven, 30_000, 30_000, 300_000),
    "Clustered, 30,000 a side, 10 a row": partial(clustered, 30_000, 30_000, 300_000),
    "Random, 100,000 x 50,000, 3 a row": partial(certify.generate, "sparse", 100_000, 50_000, 3),
}
JOBS = (
    *(("wiki-Vote", "zero", limit) for limit in (10, 40, 120)),
    ("wiki-Vote", "per-query", 180),
    *(("Gowalla", "zero", limit) for limit in (60, 300)),
    ("Gowalla", "per-query", 360),
    *((name, "zero", limit) for name, limit in zip(GENERATED, (600, 600, 60), strict=True)),
)


def run() -> None:
    """`ONLY=per-query` or `ONLY=30,000` keeps the rows that have this text in their name or their rule."""
    for rule in ("zero", "per-query"):  # compiles
        measured(real_file("wiki-Vote"), "--threshold", rule, "--time-limit", 30)
    header("Matrix", "Threshold", "Time limit", *COLUMNS)
    for name, rule, limit in JOBS:
        if os.environ.get("ONLY", "") in f"{name} {rule} {limit}":
            with tempfile.TemporaryDirectory() as folder:
                matrix = Path(folder, "generated.npz") if name in GENERATED else real_file(name)
                if name in GENERATED:
                    save_npz(matrix, GENERATED[name]())
                row(name, rule, limit, *measured(matrix, "--threshold", rule, "--time-limit", limit))
