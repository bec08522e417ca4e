"""The main job on LIMIT-small, as whole processes. Warm times are medians of three."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import Process, command, header, real_file, row


def run() -> None:
    matrix = real_file("LIMIT-small")
    with tempfile.TemporaryDirectory() as folder:
        certificate = Path(folder) / "main.cert.npz"
        job = (matrix, "--dim", 20, "-o", certificate, "--json", "--quiet")

        def warm(*arguments: object) -> Process:
            return sorted((command(*arguments, NUMBA_CACHE_DIR=folder) for _ in range(3)), key=lambda p: p.seconds)[1]

        results = {
            "`certify MATRIX --dim 20`, first run, which compiles": command(*job, NUMBA_CACHE_DIR=folder),
            "`certify MATRIX --dim 20`, warm": (main := warm(*job)),
            "`certify verify`": warm("verify", certificate),
            "`certify --help`": warm("--help"),
        }
    header("Command", "Seconds", "Peak MB")
    for name, process in results.items():
        row(name, f"{process.seconds:.2f}", f"{process.megabytes:.0f}")
    summary = json.loads(main.output)
    for name, bracket in (
        *((key, summary[key]) for key in ("margin", "sign_rank")),
        ("d = 20", summary["embedding"]["margin"]),
    ):
        print(f"\n{name}: {bracket['lower']} to {bracket['upper']}", end="")
    print()
