"""`certify embed` on the real matrices, as a whole warm process."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import command, header, real_file, reference, row
from certify.report.numbers import at_least

REAL = ("LIMIT-small", "CACM", "birds", "Cranfield", "SciFact", "NFCorpus", "BibTeX", "SciDocs")


def run() -> None:
    header("Matrix", "Dimension", "Margin", "Reference", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        for name, dim in (*((name, 20) for name in REAL), ("HotpotQA", 32)):
            options = ("--dim", dim, "-o", Path(folder) / "embed.cert.npz", "--json", "--quiet")
            process = command("embed", real_file(name), *options)
            margin = at_least(json.loads(process.output)["embedding"]["margin"]["lower"], 4)
            known = reference(name).get(f"margin_at_dim_{dim}", "")
            row(name, dim, margin, known, f"{process.seconds:.0f}", f"{process.megabytes:.0f}")
