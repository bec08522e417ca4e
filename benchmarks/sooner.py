"""Training beside the release, as whole processes at their defaults. A first run begins with no compiled kernels."""

import tempfile
from pathlib import Path

from benchmarks.measuring import RELEASE, ROOT, checked_out, embedded, header, real_file, row
from certify.report.numbers import at_least

JOBS = (
    ("The main job on LIMIT-small, first run", "run", "LIMIT-small", 20),
    ("The main job on LIMIT-small, warm", "run", "LIMIT-small", 20),
    ("`embed` on SciDocs", "embed", "SciDocs", 20),
    ("`embed` on HotpotQA", "embed", "HotpotQA", 32),
)


def run() -> None:
    header("Job", "Dimension", f"{RELEASE}: margin", "Seconds", "Now: margin", "Seconds", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        trees = (checked_out(Path(folder, "release")), ROOT)
        for title, command, name, dim in JOBS:
            (old, old_margin), (new, new_margin) = (
                embedded(command, real_file(name), "--dim", dim, PYTHONPATH=str(tree), NUMBA_CACHE_DIR=folder)
                for tree in trees
            )
            cells = (at_least(old_margin, 4), f"{old.seconds:.1f}", at_least(new_margin, 4), f"{new.seconds:.1f}")
            row(title, dim, *cells, f"{new.seconds / old.seconds:.2f}")
