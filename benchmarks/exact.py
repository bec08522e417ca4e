"""`certify rank --exact` on all k-subsets, as a whole warm process."""

import json
import tempfile
from pathlib import Path

import numpy as np

import certify
from benchmarks.measuring import command, header, row


def run() -> None:
    header("Documents", "Relevant", "Queries", "Sign rank", "In integers", "Bits", "Seconds", "To verify", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        matrix, output = Path(folder, "subsets.npz"), Path(folder, "a.cert.npz")
        for n, k in ((46, 2), (200, 3), (40, 5)):
            command("generate", "subsets", n, k, "-o", matrix, "--quiet")
            process = command("rank", matrix, "--exact", "-o", output, "--json", "--quiet")
            summary, verifying = json.loads(process.output), command("verify", output, "--quiet")
            rank, sides = summary["sign_rank"], certify.verify(output).integers()
            row(
                n,
                k,
                f"{summary['matrix']['queries']:,}",
                f"{rank['lower']} to {rank['upper']}",
                rank.get("exact", False),
                max(int(np.abs(side).max()).bit_length() for side in sides) if sides else "",
                *(f"{own:.0f}" for own in (process.seconds, verifying.seconds, process.megabytes)),
            )
