"""`certify margin --unjudged ignore --gap 1e-2`, as a whole warm process."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import command, header, real_file, row
from certify.report.numbers import at_least, at_most


def run() -> None:
    header("Matrix", "Specified pairs", "Best margin", "Gap proved", "Seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        options = ("--unjudged", "ignore", "--gap", 1e-2, "-o", Path(folder) / "a.npz", "--json", "--quiet")
        command("margin", real_file("SciDocs"), *options)  # compiles
        for name in ("SciDocs", "DL19"):
            process = command("margin", real_file(name), *options)
            matrix, margin = (json.loads(process.output)[section] for section in ("matrix", "margin"))
            row(
                name,
                f"{matrix['queries'] * matrix['documents'] - matrix['free']:,}",
                f"{at_least(margin['lower'])} to {at_most(margin['upper'])}",
                f"{1 - margin['lower'] / margin['upper']:.1e}",
                f"{process.seconds:.1f}",
                f"{process.megabytes:.0f}",
            )
