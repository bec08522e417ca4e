"""Reading qrels of a hundred judgements a query, drawn from 8.8 million documents, so that most ids are new.

Each row is a whole process, on one thread, that imports certify and calls `read_matrix`.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import Skipped, header, row

SIZES = (500_000, 5_000_000)
CORPUS, DEPTH = 8_800_000, 100
LINES = {"TREC qrels": "{} 0 D{} {}\n", "BEIR TSV": "{}\tD{}\t{}\n"}

# The kernel's own count of the peak is not inherited from the parent, as that of getrusage is.
_READER = """
import sys, time, certify
print("Documents:", certify.read_matrix(sys.argv[1]).shape[1], "Seconds:", time.process_time())
print(open("/proc/self/status").read())
"""


def run() -> None:
    if sys.platform != "linux":
        raise Skipped("peak memory is read from /proc")
    header("Format", "Lines", "Documents", "CPU seconds", "Peak MB", "Time over that of a tenth")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "qrels"
        for format, line in LINES.items():
            previous = None
            for size in SIZES:
                _write(path, line, size)
                documents, seconds, megabytes = _measured(path)
                growth = f"{seconds / previous:.1f}" if previous else ""
                row(format, f"{size:,}", f"{documents:,}", f"{seconds:.1f}", f"{megabytes:.0f}", growth)
                previous = seconds


def _write(path: Path, line: str, size: int) -> None:
    rng = np.random.default_rng(0)
    columns = np.arange(size) // DEPTH, rng.integers(CORPUS, size=size), rng.integers(4, size=size)
    with path.open("w") as file:
        file.writelines(map(line.format, *(column.tolist() for column in columns)))


def _measured(path: Path) -> tuple[int, float, float]:
    output = subprocess.run([sys.executable, "-c", _READER, path], capture_output=True, text=True, check=True).stdout
    documents, seconds, peak = map(float, re.findall(r"(?:Documents|Seconds|VmHWM):\s+([\d.]+)", output))
    return int(documents), seconds, peak * 1024 / 1e6
