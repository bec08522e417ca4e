"""`certify rank --time-limit` as a whole warm process, and then `certify verify`."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import command, header, real_file, row
from certify.report.numbers import span

LIMITS = {
    60: ("karate", "CACM", "Cranfield", "yeast", "birds"),
    120: ("ash219", "HotpotQA", "NFCorpus", "BibTeX", "SciDocs"),
    300: ("Cora, symmetric", "wiki-Vote"),
}


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rank.cert.npz")
        command("rank", real_file("birds"), "--time-limit", 20, "-o", path, "--quiet")  # compiles
        header("Matrix", "Time limit", "Sign rank", "Proved by", "Refuted submatrix", "Seconds", "Peak MB", "Verify, s")
        for limit, names in LIMITS.items():
            for name in names:
                process = command("rank", real_file(name), "--time-limit", limit, "-o", path, "--json", "--quiet")
                found = json.loads(process.output)["sign_rank"]
                refuted = found.get("refutation")
                row(
                    name,
                    limit,
                    span(found["lower"], found["upper"]),
                    f"{found['lower_source']}, {found['upper_source']}".replace("_", " "),
                    f"{len(refuted['queries'])} x {len(refuted['documents'])}" if refuted else "",
                    f"{process.seconds:.0f}",
                    f"{process.megabytes:,.0f}",
                    f"{command('verify', path, '--quiet').seconds:.1f}",
                )
