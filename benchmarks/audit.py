"""`certify audit` on a synthetic corpus: float32 vectors of 384 dimensions that crowd in a cone and in clusters of
about 100, in a memory-mapped .npy. A query has 1 to 20 positives. The strays among them come from anywhere, which is
harder, and the others from one cluster. The model's vector for a query is that cluster's centre, with as much noise as
a document. Times are for the whole command, with checking and measuring."""

import csv
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap
from scipy.sparse import csr_array, save_npz

from benchmarks.measuring import Process, command, header, row

DIM = 384
CLUSTER = 100
QUERIES = 1000

# Documents, the share of strays, whether the model's queries are given, and options.
CASES = (
    (100_000, 0.25, False, ()),
    (100_000, 0.25, True, ()),
    (100_000, 0.25, True, ("--threshold", "zero")),
    (100_000, 1.0, True, ()),
    (100_000, 0.25, True, ("--goal", "first")),
    (100_000, 0.25, True, ("--goal", "top-k")),
    (1_000_000, 0.25, True, ()),
)


def run() -> None:
    header(
        "Documents",
        "Strays",
        "Options",
        "Reachable",
        "Turns",
        "Widest, degrees",
        "Seconds",
        "To verify",
        "MB beyond the vectors",
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_case(folder, 5000, 2, 0.0)
        audited(folder, True)  # compiles the kernels
        for size, stray, with_queries, options in CASES:
            documents = write_case(folder, size, QUERIES, stray)
            audit, found = audited(folder, with_queries, *options)
            check = command("verify", folder / "cert.npz", "--documents", documents, "--quiet")
            turns = (found["turns"]["solved"], f"{_widest(folder / 'table.csv'):.1g}") if with_queries else ("", "")
            figures = (audit.seconds, check.seconds, audit.megabytes - documents.stat().st_size / 1e6)
            shown = " ".join(options) if with_queries else "no --queries"
            row(
                f"{size:,}",
                f"{stray:.0%}",
                shown,
                found["reachable"],
                *turns,
                *(f"{figure:,.0f}" for figure in figures),
            )


def audited(folder: Path, with_queries: bool, *options: str) -> tuple[Process, dict[str, Any]]:
    files = ["--documents", folder / "documents.npy", *["--queries", folder / "queries.npy"] * with_queries]
    outputs = ["-o", folder / "cert.npz", "--table", folder / "table.csv", "--json", "-q"]
    process = command("audit", folder / "matrix.npz", *files, *options, *outputs)
    return process, json.loads(process.output)["audits"][0]


def _widest(table: Path) -> float:
    with table.open() as file:
        return max(float(line["turn_upper"]) - float(line["turn_lower"]) for line in csv.DictReader(file))


def write_case(folder: Path, size: int, count: int, stray: float) -> Path:
    """Returns the documents' file. Unrelated ones have a cosine near 0.2, and those of one cluster near 0.6."""
    rng = np.random.default_rng(0)
    spectrum = np.arange(1, DIM + 1) ** -0.25
    spectrum = (spectrum / np.linalg.norm(spectrum)).astype(np.float32)

    def noise(rows: int) -> np.ndarray:
        return rng.standard_normal((rows, DIM), dtype=np.float32) * spectrum

    centres = 0.7 * noise(1) + noise(size // CLUSTER)
    cluster = rng.integers(len(centres), size=size)
    vectors = open_memmap(folder / "documents.npy", "w+", np.float32, (size, DIM))
    for start in range(0, size, 10_000):
        part = cluster[start : start + 10_000]
        vectors[start : start + 10_000] = centres[part] + noise(len(part))
    vectors.flush()

    pairs, homes = set(), rng.integers(len(centres), size=count)
    np.save(folder / "queries.npy", centres[homes] + noise(count))
    for query, home in enumerate(homes):
        near = np.flatnonzero(cluster == home)
        for document in rng.choice(near, rng.integers(1, 21), replace=False):
            pairs.add((query, rng.integers(size) if rng.random() < stray else document))
    save_npz(folder / "matrix.npz", csr_array((np.ones(len(pairs), np.int8), np.array([*pairs]).T), (count, size)))
    return folder / "documents.npy"
