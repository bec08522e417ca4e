"""The main job under a time limit, on random matrices with 3 positives a row. Every certificate is then verified."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import command, header, row
from certify.report.numbers import at_least

JOBS = (
    (5_000, 4096, 10),
    (50_000, 768, 10),
    (500_000, 4096, 10),
    (5_000, 768, 60),
    (50_000, 4096, 60),
    (500_000, 768, 60),
)


def run() -> None:
    header("Side", "Dimension", "Time limit", "Promised", "Seconds", "Margin in that dimension", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        matrix, certificate = Path(folder, "matrix.npz"), Path(folder, "limited.cert.npz")
        for side, dim, limit in JOBS:
            command("generate", "sparse", side, side, 3, "-o", matrix, "--quiet")
            process = command(matrix, "--dim", dim, "--time-limit", limit, "-o", certificate, "--quiet")
            result = json.loads(command("verify", certificate, "--json").output)["embedding"]
            margin = at_least(result["margin"]["lower"], 3) if result["vectors"] else f"{result['verdict']}, no vectors"
            cells = (f"{1.2 * limit + 5:.0f}", f"{process.seconds:.1f}", margin, f"{process.megabytes:,.0f}")
            row(f"{side:,}", dim, limit, *cells)
