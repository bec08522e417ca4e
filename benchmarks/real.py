"""`certify margin` on the real matrices, as a whole warm process, and then `certify verify`."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import command, header, real_file, reference, row
from certify.report.numbers import at_least, at_most

GAPS = {
    1e-6: ("karate", "yeast", "CACM", "ash219", "birds", "LIMIT-small"),
    1e-3: (
        "Cranfield",
        "NFCorpus",
        "BibTeX",
        "SciFact",
        "FiQA",
        "MS MARCO",
        "HotpotQA",
        "SciDocs",
        "Climate-FEVER",
        "Cora",
    ),
}
COLUMNS = ("Best margin", "Gap proved", "Seconds", "Peak MB", "File MB", "Verify, s")


def run() -> None:
    measured(real_file("Cranfield"))  # compiles
    header("Matrix", "Gap asked", *COLUMNS)
    for gap, names in GAPS.items():
        for name in names:
            row(name, f"{gap:.0e}", *measured(real_file(name), "--gap", gap, known=reference(name).get("margin")))


def measured(matrix: Path, *options: object, known: list[float] | None = None) -> tuple[str, ...]:
    """The cells under COLUMNS."""
    with tempfile.TemporaryDirectory() as folder:
        certificate = Path(folder, "margin.cert.npz")
        process = command("margin", matrix, *options, "-o", certificate, "--json", "--quiet")
        lower, upper = (json.loads(process.output)["margin"][end] for end in ("lower", "upper"))
        assert not known or (lower <= known[1] and known[0] <= upper), f"{matrix.name} misses the reference bracket"
        return (
            f"{at_least(lower, 7)} to {at_most(upper, 7)}",
            f"{1 - lower / upper:.1e}",
            f"{process.seconds:.1f}",
            f"{process.megabytes:,.0f}",
            f"{certificate.stat().st_size / 1e6:.2f}",
            f"{command('verify', certificate, '--matrix', matrix, '--quiet').seconds:.1f}",
        )
