"""`certify margin` to a gap of 1e-3 beside the release, as whole warm processes, and the size of its certificate."""

import json
import tempfile
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, save_npz

import certify
from benchmarks.measuring import RELEASE, ROOT, checked_out, command, header, real_file, row

NAMES = ("SciDocs", "Climate-FEVER", "Cora", "wiki-Vote")


def ratings(users: int, items: int, share: float = 0.05) -> csr_array:
    """Returns the highest of some noisy scores, from tastes of low rank, active users and popular items."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(users, 8)) @ rng.normal(size=(8, items)) / 8**0.5 + 0.9 * rng.normal(size=(users, 1))
    scores = scores + 1.3 * rng.normal(size=items) + 0.8 * rng.logistic(size=(users, items))
    return csr_array(scores > np.quantile(scores, 1 - share))


def shuffled(name: str, seed: int) -> csr_array:
    rng, ones = np.random.default_rng(seed), certify.read_matrix(real_file(name)).positives
    return csr_array(ones[rng.permutation(ones.shape[0])][:, rng.permutation(ones.shape[1])])


def run() -> None:
    header("Matrix", f"{RELEASE}: gap", "Seconds", "MB", "Now: gap", "Seconds", "MB", "Ratio of seconds")
    with tempfile.TemporaryDirectory() as folder:

        def solved(file: Path, tree: Path) -> tuple[float, list[str]]:
            output = Path(folder, "a.cert.npz")
            options = ("--time-limit", 300, "-o", output, "--json", "--quiet")
            process = command("margin", file, *options, PYTHONPATH=str(tree))
            margin, size = json.loads(process.output)["margin"], output.stat().st_size
            output.unlink()
            gap = 1 - margin["lower"] / margin["upper"]
            return process.seconds, [f"{gap:.1e}", f"{process.seconds:.1f}", f"{size / 1e6:.1f}"]

        files = {name: real_file(name) for name in NAMES}
        for name, ones in (("Cora, shuffled", shuffled("Cora", 1)), ("Ratings, 1,000 x 2,000", ratings(1000, 2000))):
            files[name] = Path(folder, f"{len(files)}.npz")
            save_npz(files[name], ones.astype(np.int8))
        trees = (checked_out(Path(folder, "release")), ROOT)
        for tree in trees:
            solved(real_file("Cranfield"), tree)  # compiles
        for name, file in files.items():
            (old, before), (new, now) = (solved(file, tree) for tree in trees)
            row(name, *before, *now, f"{new / old:.2f}")
