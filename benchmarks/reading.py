"""Reading qrels of a hundred judgements a query, drawn from 8.8 million documents, so that most ids are new.

Each figure is of a whole process that imports certify and calls `read_matrix`. The release reads the same file next,
and must get the same digests.
"""

import gzip
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.measuring import RELEASE, ROOT, Skipped, checked_out, header, row

CORPUS, DEPTH = 8_800_000, 100
DENSE_COLUMNS = 2000
ROUNDS = 3  # each tree's least time counts, since noise only adds

# The kernel's own count of the peak is not inherited from the parent, as that of getrusage is.
_READER = """
import sys, time, certify
matrix = certify.read_matrix(sys.argv[1])
print("Ended:", time.time(), open("/proc/self/status").read(), "Digests:", matrix.sha256, matrix.ids_sha256)
"""


def _judgements(size: int) -> list[list[int]]:
    rng = np.random.default_rng(0)
    return [(np.arange(size) // DEPTH).tolist(), *(rng.integers(most, size=size).tolist() for most in (CORPUS, 4))]


def _lines(head: str, line: str, path: Path, size: int) -> None:
    with path.open("w") as file:
        file.write(head)
        file.writelines(map(line.format, *_judgements(size)))


def _gzipped(path: Path, size: int) -> None:
    _lines("", "{} 0 D{} {}\n", path, size)
    path.write_bytes(gzip.compress(path.read_bytes(), 6))


def _parquet(path: Path, size: int) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    queries, documents, grades = _judgements(size)
    pq.write_table(pa.table({"qid": queries, "docid": list(map("D{}".format, documents)), "score": grades}), path)


def _dense(path: Path, size: int) -> None:
    np.savetxt(path, np.random.default_rng(0).random((size, DENSE_COLUMNS)) < 0.05, "%d", ",")


FILES: list[tuple[str, int, Callable[[Path, int], None]]] = [
    ("TREC qrels", 500_000, partial(_lines, "", "{} 0 D{} {}\n")),
    ("TREC qrels", 5_000_000, partial(_lines, "", "{} 0 D{} {}\n")),
    ("TREC qrels, gzipped", 5_000_000, _gzipped),
    ("BEIR TSV", 5_000_000, partial(_lines, "", "{}\tD{}\t{}\n")),
    ("CSV with quotes", 5_000_000, partial(_lines, '"qid","docid","rel"\n', '"{}","D{}",{}\n')),
    ("Parquet", 5_000_000, _parquet),
    ("MTEB JSONL", 1_000_000, partial(_lines, "", '{{"query-id": "{}", "corpus-id": "D{}", "score": {}}}\n')),
    (f"Dense CSV of {DENSE_COLUMNS:,} columns", 10_000, _dense),
]


def run() -> None:
    if sys.platform != "linux":
        raise Skipped("peak memory is read from /proc")
    header("Format", "Lines", "Seconds", "Peak MB", f"Seconds at {RELEASE}", f"Peak MB at {RELEASE}")
    with tempfile.TemporaryDirectory() as folder:
        path, release = Path(folder, "qrels"), checked_out(Path(folder, "release"))
        for format, size, write in FILES:
            write(path, size)
            rounds = [(_measured(path, ROOT), _measured(path, release)) for _ in range(ROUNDS)]
            now, then = map(min, zip(*rounds, strict=True))
            assert now[2] == then[2], f"{format}: the digests differ from those of the release"
            row(format, f"{size:,}", f"{now[0]:.1f}", f"{now[1]:.0f}", f"{then[0]:.1f}", f"{then[1]:.0f}")


def _measured(path: Path, tree: Path) -> tuple[float, float, str]:
    """Seconds on the clock, megabytes and digests."""
    start, environment = time.time(), os.environ | {"PYTHONPATH": str(tree)}
    output = subprocess.check_output([sys.executable, "-c", _READER, path], text=True, cwd=tree, env=environment)
    end, peak = map(float, re.findall(r"(?:Ended|VmHWM):\s+([\d.]+)", output))
    return end - start, peak * 1024 / 1e6, output.partition("Digests:")[2]
