"""`certify margin` to a gap of 1e-3 beside the release, as whole warm processes."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import RELEASE, ROOT, checked_out, command, header, real_file, row

NAMES = ("SciDocs", "Climate-FEVER", "Cora")


def run() -> None:
    header("Matrix", f"{RELEASE}: gap", "Seconds", "Now: gap", "Seconds", "Ratio")
    with tempfile.TemporaryDirectory() as folder:

        def solved(name: str, tree: Path) -> tuple[float, float]:
            output = ("-o", Path(folder, "a.cert.npz"), "--json", "--quiet")
            process = command("margin", real_file(name), *output, PYTHONPATH=str(tree))
            margin = json.loads(process.output)["margin"]
            return 1 - margin["lower"] / margin["upper"], process.seconds

        trees = (checked_out(Path(folder, "release")), ROOT)
        for tree in trees:
            solved("Cranfield", tree)  # compiles
        for name in NAMES:
            (old_gap, old), (new_gap, new) = (solved(name, tree) for tree in trees)
            row(name, f"{old_gap:.1e}", f"{old:.1f}", f"{new_gap:.1e}", f"{new:.1f}", f"{new / old:.2f}")
