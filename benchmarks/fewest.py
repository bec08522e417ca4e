"""The upper bound of `certify rank`, and whether `certify embed` finds vectors one dimension lower in the same time."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import command, embedded, header, real_file, row
from certify.report.numbers import at_least

LIMITS = (
    ("NFCorpus", 10),
    ("BibTeX", 10),
    ("SciDocs", 10),
    ("Cora, symmetric", 20),
    ("wiki-Vote", 30),
    ("Gowalla", 120),
)


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rank.cert.npz")
        command("rank", real_file("birds"), "--time-limit", 20, "-o", path, "--quiet")  # compiles
        header("Matrix", "Time limit", "`rank`: at most", "`embed`: margin in one fewer")
        for name, limit in LIMITS:
            process = command("rank", real_file(name), "--time-limit", limit, "-o", path, "--json", "--quiet")
            upper = json.loads(process.output)["sign_rank"]["upper"]
            _, margin = embedded("embed", real_file(name), "--dim", upper - 1, "--time-limit", limit)
            row(name, limit, upper, at_least(margin, 3) if margin else "none")
