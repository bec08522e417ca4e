"""`certify margin --time-limit` on large connected matrices, as a whole warm process, and then `certify verify`."""

import tempfile
from pathlib import Path

from benchmarks.measuring import command, header, real_file, row
from benchmarks.real import COLUMNS, measured

LIMITS = (("wiki-Vote", 10), ("wiki-Vote", 40), ("wiki-Vote", 120), ("Gowalla", 60), ("Gowalla", 600))


def run() -> None:
    measured(real_file("wiki-Vote"), "--time-limit", 20)  # compiles
    header("Matrix", "Time limit", *COLUMNS)
    for name, limit in LIMITS:
        row(name, limit, *measured(real_file(name), "--time-limit", limit))
    with tempfile.TemporaryDirectory() as folder:
        command("generate", "sparse", 100_000, 50_000, 3, "-o", matrix := Path(folder, "random.npz"), "--quiet")
        row("Random, 100,000 x 50,000, 3 a row", 300, *measured(matrix, "--time-limit", 300))
