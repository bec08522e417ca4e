"""`certify info` on qrels of a hundred judgements a query, drawn from 8.8 million documents, as whole processes.

The time covers starting, reading, merging duplicates and both digests.
"""

import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measuring import command, header, row

SIZES = (500_000, 5_000_000)
CORPUS, DEPTH = 8_800_000, 100
LINES = {
    "TREC qrels": "{} 0 D{} {}\n",
    "BEIR TSV": "{}\tD{}\t{}\n",
    "MTEB JSONL": '{{"query-id": "{}", "corpus-id": "D{}", "score": {}}}\n',
}


def run() -> None:
    header("Format", "Lines", "Documents", "Seconds", "Peak MB", "Time over that of a tenth")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "qrels"
        for format, line in LINES.items():
            previous = None
            for size in SIZES:
                _write(path, line, size)
                process = command("info", path, "--json", "--quiet")
                documents = json.loads(process.output)["matrix"]["documents"]
                growth = f"{process.seconds / previous:.1f}" if previous else ""
                row(format, f"{size:,}", f"{documents:,}", f"{process.seconds:.1f}", f"{process.megabytes:.0f}", growth)
                previous = process.seconds


def _write(path: Path, line: str, size: int) -> None:
    rng = np.random.default_rng(0)
    columns = np.arange(size) // DEPTH, rng.integers(CORPUS, size=size), rng.integers(4, size=size)
    with path.open("w") as file:
        file.writelines(map(line.format, *(column.tolist() for column in columns)))
