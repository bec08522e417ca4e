"""`certify audit` on a synthetic corpus: float32 vectors of 384 dimensions that crowd in a cone and in clusters of
about 100, in a memory-mapped .npy. A query has 1 to 20 positives. The strays among them come from anywhere, which is
harder, and the others from one cluster. Times are for the whole command, checking included."""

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

# Documents, the share of strays, and the rule.
CASES = (
    (100_000, 0.25, "per-query"),
    (100_000, 0.25, "zero"),
    (100_000, 1.0, "per-query"),
    (1_000_000, 0.25, "per-query"),
)


def run() -> None:
    header("Documents", "Strays", "Rule", "Reachable", "Undecided", "Seconds", "To verify", "Peak MB", "Vectors MB")
    with tempfile.TemporaryDirectory() as name:
        folder, certificate = Path(name), Path(name) / "cert.npz"
        _audit(*write_case(folder, 5000, 2, 0.0), certificate, "zero")  # compiles the kernels
        for size, stray, rule in CASES:
            matrix, documents = write_case(folder, size, QUERIES, stray)
            audit, found = _audit(matrix, documents, certificate, rule)
            check = command("verify", certificate, "--documents", documents, "--quiet")
            counts = (f"{found['reachable']:,} of {QUERIES:,}", found["undecided"])
            figures = (audit.seconds, check.seconds, audit.megabytes, documents.stat().st_size / 1e6)
            row(f"{size:,}", f"{stray:.0%}", rule, *counts, *(f"{figure:,.0f}" for figure in figures))


def _audit(matrix: Path, documents: Path, certificate: Path, rule: str) -> tuple[Process, dict[str, Any]]:
    process = command("audit", matrix, "--documents", documents, "--threshold", rule, "-o", certificate, "--json", "-q")
    return process, json.loads(process.output)["audits"][0]


def write_case(folder: Path, size: int, count: int, stray: float) -> tuple[Path, Path]:
    """Unrelated documents have a cosine near 0.2, and those of one cluster near 0.6."""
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

    pairs = set()
    for query in range(count):
        near = np.flatnonzero(cluster == rng.integers(len(centres)))
        for document in rng.choice(near, rng.integers(1, 21), replace=False):
            pairs.add((query, rng.integers(size) if rng.random() < stray else document))
    save_npz(folder / "matrix.npz", csr_array((np.ones(len(pairs), np.int8), np.array([*pairs]).T), (count, size)))
    return folder / "matrix.npz", folder / "documents.npy"
