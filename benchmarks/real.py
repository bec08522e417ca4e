"""`certify margin` on the real matrices, as a whole warm process, and then `certify verify`."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import command, header, real_file, reference, row
from certify.report.numbers import at_least, at_most

GAPS = {
    1e-6: ("karate", "yeast", "CACM", "ash219", "birds", "LIMIT-small"),
    1e-3: ("Cranfield", "NFCorpus", "BibTeX", "SciFact", "FiQA", "MS MARCO", "HotpotQA"),
    1e-2: ("SciDocs", "Cora", "MS MARCO", "HotpotQA"),
}


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command("margin", real_file("karate"), "-o", folder / "warm.npz", "--quiet")
        header("Matrix", "Gap asked", "Best margin", "Gap proved", "Seconds", "Peak MB", "File MB", "Verify, s")
        for gap, names in GAPS.items():
            for matrix in names:
                _measure(matrix, real_file(matrix), gap, folder, reference(matrix).get("margin", [0, 1]))
        command("generate", "sparse", 100_000, 50_000, 3, "-o", folder / "random.npz", "--quiet")
        _measure("Random, 100,000 x 50,000, 3 a row", folder / "random.npz", 1e-3, folder, [0, 1])


def _measure(name: str, matrix: Path, gap: float, folder: Path, known: list[float]) -> None:
    certificate = folder / "margin.cert.npz"
    process = command("margin", matrix, "--gap", gap, "-o", certificate, "--json", "--quiet")
    lower, upper = (json.loads(process.output)["margin"][end] for end in ("lower", "upper"))
    assert lower <= known[1] and known[0] <= upper, f"{name} misses the reference bracket"
    row(
        name,
        f"{gap:.0e}",
        f"{at_least(lower, 7)} to {at_most(upper, 7)}",
        f"{1 - lower / upper:.1e}",
        f"{process.seconds:.1f}",
        f"{process.megabytes:.0f}",
        f"{certificate.stat().st_size / 1e6:.2f}",
        f"{command('verify', certificate, '--matrix', matrix, '--quiet').seconds:.1f}",
    )
