"""`certify audit` on a synthetic corpus: float32 vectors of 384 dimensions that crowd in a cone and in clusters of
about 100, in a memory-mapped .npy. A query has 1 to 20 positives. The strays among them come from anywhere, which is
harder, and the others from one cluster. The model's vector for a query is that cluster's centre, with as much noise as
a document. Times are for the whole command, with checking and measuring. It runs beside the release, and beside one
exact search of the same queries by FAISS."""

import csv
import json
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap
from scipy.sparse import csr_array, save_npz

from benchmarks.measuring import RELEASE, ROOT, Process, Skipped, checked_out, command, header, median_seconds, row

DIM = 384
CLUSTER = 100
QUERIES = 1000
STRAYS = 0.25
# A rival and this tree take turns so many times. Each figure is the least, since noise only adds.
ROUNDS = 3

# Documents, the share of strays, whether the model's queries are given, and options.
CASES = (
    (100_000, 0.25, False, ()),
    (100_000, 0.25, True, ("--threshold", "zero")),
    (100_000, 1.0, True, ()),
    (100_000, 0.25, True, ("--goal", "first")),
    (100_000, 0.25, True, ("--goal", "top-k")),
)


def run() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_case(folder, 5000, 100, 0.0)
        audited(folder, True)  # compiles the kernels
        _options(folder)
        _beside_release(folder)
        _beside_faiss(folder)


def _options(folder: Path) -> None:
    header("Documents", "Strays", "Options", *_FIGURES)
    for size, stray, with_queries, options in CASES:
        write_case(folder, size, QUERIES, stray)
        shown = " ".join(options) if with_queries else "no --queries"
        row(f"{size:,}", f"{stray:.0%}", shown, *_figures(folder, audited(folder, with_queries, *options)))


def _beside_release(folder: Path) -> None:
    release, size = checked_out(folder / "release"), 100_000
    write_case(folder, 5000, 100, 0.0)
    audited(folder, True, tree=release)
    write_case(folder, size, QUERIES, STRAYS)
    theirs, ours = zip(
        *((audited(folder, True, tree=release), audited(folder, True)) for _ in range(ROUNDS)), strict=True
    )
    old, new = (min(runs, key=lambda own: own.seconds) for runs in (theirs, ours))
    header("Documents", *_FIGURES, f"Seconds of {RELEASE}", "Ratio")
    row(f"{size:,}", *_figures(folder, new), f"{old.seconds:.1f}", f"{new.seconds / old.seconds:.2f}")


def _beside_faiss(folder: Path) -> None:
    if not find_spec("faiss"):
        raise Skipped("FAISS is not installed")
    size = 1_000_000
    write_case(folder, size, QUERIES, STRAYS)
    searches, audits = zip(*((_flat_search(folder), audited(folder, True)) for _ in range(ROUNDS)), strict=True)
    search, audit = min(searches), min(audits, key=lambda own: own.seconds)
    header("Documents", *_FIGURES, "Seconds of FAISS's flat search", "Ratio")
    row(f"{size:,}", *_figures(folder, audit), f"{search:.1f}", f"{audit.seconds / search:.1f}")


def _flat_search(folder: Path) -> float:
    """Returns the seconds for the top 10 by cosine, without those for loading the vectors and building the index."""
    import faiss

    documents, queries, index = (
        np.load(folder / "documents.npy"),
        np.load(folder / "queries.npy"),
        faiss.IndexFlatIP(DIM),
    )
    faiss.normalize_L2(documents)
    index.add(documents)
    return median_seconds(lambda: index.search(queries, 10), 1)


def audited(folder: Path, with_queries: bool, *options: str, tree: Path = ROOT) -> Process:
    files = ["--documents", folder / "documents.npy", *["--queries", folder / "queries.npy"] * with_queries]
    outputs = ["-o", folder / "cert.npz", "--table", folder / "table.csv", "--json", "-q"]
    for earlier in ("cert.npz", "table.csv"):
        (folder / earlier).unlink(missing_ok=True)
    return command("audit", folder / "matrix.npz", *files, *options, *outputs, PYTHONPATH=str(tree))


_FIGURES = ("Reachable", "Turns", "Widest, degrees", "Seconds", "To verify", "MB beyond the vectors")


def _figures(folder: Path, audit: Process) -> tuple[object, ...]:
    """The folder holds that audit's outputs."""
    documents, found = folder / "documents.npy", json.loads(audit.output)["audits"][0]
    check = command("verify", folder / "cert.npz", "--documents", documents, "--quiet", PYTHONPATH=str(ROOT))
    turns = (found["turns"]["solved"], f"{_widest(folder / 'table.csv'):.1g}") if "turns" in found else ("", "")
    beyond = audit.megabytes - documents.stat().st_size / 1e6
    return found["reachable"], *turns, f"{audit.seconds:.1f}", f"{check.seconds:.1f}", f"{beyond:,.0f}"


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
