"""The work of `command`, `peers` and `hull`, beside the release. The two take turns, so that a change in the
machine's speed falls on both alike. Each figure is the least of the rounds, since noise only adds."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import RELEASE, ROOT, checked_out, command, header, real_file, row

ROUNDS = 11

# Runs under either tree, so it uses only what both have.
_IN_PROCESS = """
import json, sys, timeit
import numpy as np
import certify
from certify.solvers import hull, machine

def least(work):
    return min(timeit.repeat(work, number=1, repeat=9))

seconds = {}
for name, path in json.loads(sys.argv[1]).items():
    matrix = certify.read_matrix(path)
    seconds[f"`best_margin`, {name}"] = least(lambda: certify.best_margin(matrix))
for size, dim in ((240, 30), (1000, 64)):
    documents = np.random.default_rng(0).normal(size=(size, dim)) / np.sqrt(dim)
    documents[:, 0] = 0.7
    documents /= np.linalg.norm(documents, axis=1, keepdims=True)
    signs = (2 * certify.generate("sparse", 2000, size, 2).toarray() - 1).astype(np.int8)
    with machine.one_blas_thread():
        seconds[f"2,000 minimum-norm points, {size:,} x {dim}"] = least(lambda: hull.nearest_points(documents, signs))
print(json.dumps(seconds))
"""


def run() -> None:
    with tempfile.TemporaryDirectory() as folder:
        trees = (checked_out(Path(folder, "release")), ROOT)
        rounds = {tree: list[dict[str, float]]() for tree in trees}
        for turn in range(1 + ROUNDS):  # the first compiles
            for tree in trees[:: 1 if turn % 2 else -1]:
                rounds[tree] += [_measure(tree, Path(folder, "main.cert.npz"))] * bool(turn)
    header("Seconds", RELEASE, "Now", "Ratio")
    for name in rounds[ROOT][0]:
        old, new = (min(seconds[name] for seconds in rounds[tree]) for tree in trees)
        row(name, f"{old:.3f}", f"{new:.3f}", f"{new / old:.2f}")


def _measure(tree: Path, certificate: Path) -> dict[str, float]:
    commands = {
        "`certify MATRIX --dim 20`": (real_file("LIMIT-small"), "--dim", 20, "-o", certificate, "--quiet"),
        "`certify verify`": ("verify", certificate),
        "`certify --help`": ("--help",),
    }
    seconds = {name: command(*arguments, PYTHONPATH=str(tree)).seconds for name, arguments in commands.items()}
    files = json.dumps({name: str(real_file(name)) for name in ("yeast", "CACM", "ash219", "karate")})
    return seconds | json.loads(subprocess.check_output([sys.executable, "-c", _IN_PROCESS, files], cwd=tree))
