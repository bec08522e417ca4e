"""`certify embed` on large connected matrices, within a time limit, as a whole warm process."""

from benchmarks.measuring import data_file, embedded, header, row
from certify.report.numbers import at_least

JOBS = (("wiki-Vote.txt", 64, 120), ("gowalla.npz", 128, 300), ("gowalla.npz", 384, 300))


def run() -> None:
    header("Matrix", "Dimension", "Time limit", "Margin", "Seconds", "Peak MB")
    for name, dim, limit in JOBS:
        process, margin = embedded("embed", data_file(name), "--dim", dim, "--time-limit", limit)
        row(name, dim, limit, at_least(margin, 3), f"{process.seconds:.0f}", f"{process.megabytes:,.0f}")
