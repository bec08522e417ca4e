"""Timing, tables and the real matrices."""

import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
RELEASE = os.environ.get("RELEASE", "02d62e7")

# Each real matrix's file, and its key in reference.json where that differs.
FILES = {
    "karate": ("karate.npz", "karate.mtx"),
    "yeast": ("yeast.npz", "yeast_train.txt"),
    "CACM": ("qrels.cacm.txt", None),
    "ash219": ("ash219.npz", "ash219.mtx"),
    "birds": ("birds.npz", "island_bird_presence_absence.csv"),
    "LIMIT-small": ("limit-small.npz", "limit-small.qrels.jsonl"),
    "Cranfield": ("cranqrel", None),
    "NFCorpus": ("qrels.beir-v1.0.0-nfcorpus.test.txt", None),
    "BibTeX": ("bibtex.npz", "bibtex.mat"),
    "SciFact": ("qrels.beir-v1.0.0-scifact.test.txt", None),
    "FiQA": ("qrels.beir-v1.0.0-fiqa.test.txt", None),
    "SciDocs": ("qrels.beir-v1.0.0-scidocs.test.txt", None),
    "Climate-FEVER": ("qrels.beir-v1.0.0-climate-fever.test.txt", None),
    "wiki-Vote": ("wiki-Vote.txt", None),
    "Gowalla": ("gowalla.npz", None),
    "Cora": ("cora.npz", None),
    "Cora, symmetric": ("cora-symmetric.npz", None),
    "DL19": ("qrels.dl19-passage.txt", None),
    "MS MARCO": ("qrels.msmarco-passage.dev-subset.txt", None),
    "HotpotQA": ("qrels.beir-v1.0.0-hotpotqa.test.txt", None),
}


class Skipped(Exception):
    pass


def real_file(name: str) -> Path:
    return data_file(FILES[name][0])


def data_file(name: str) -> Path:
    if not DATA.is_dir():
        raise Skipped("the real matrices are not in ../shared/data")
    return DATA / name


def reference(name: str) -> dict[str, list[float]]:
    return dict(json.loads((DATA / "reference.json").read_text()).get(FILES[name][1] or FILES[name][0], {}))


def uneven(count: int, size: int, positives: int) -> csr_array:
    """About so many random positives, with the heavy-tailed degrees of a real graph."""
    rng = np.random.default_rng(0)
    ends = []
    for side in (count, size):
        weights = rng.lognormal(sigma=1.2, size=side)
        degrees = 1 + rng.multinomial(positives - side, weights / weights.sum())
        ends.append(rng.permutation(np.repeat(np.arange(side), degrees)))
    return csr_array((np.ones(positives, dtype=bool), tuple(ends)), shape=(count, size)).astype(np.int8)


def clustered(count: int, size: int, positives: int, communities: int = 100) -> csr_array:
    """Like `uneven`, but popularity follows a power law, and a row picks three in four from its own community."""
    rng = np.random.default_rng(0)
    activity, popularity = rng.lognormal(sigma=1.0, size=count), 1 / (20.0 + np.arange(size)) ** 0.9
    rows = np.repeat(np.arange(count), 1 + rng.multinomial(positives - count, activity / activity.sum()))
    columns = rng.choice(size, positives, p=popularity / popularity.sum())
    homes, shelves = rng.integers(communities, size=count), rng.integers(communities, size=size)
    at_home = rng.random(positives) < 0.75
    for community in range(communities):
        own, shelf = at_home & (homes[rows] == community), np.flatnonzero(shelves == community)
        columns[own] = rng.choice(shelf, own.sum(), p=popularity[shelf] / popularity[shelf].sum())
    return csr_array((np.ones(positives, dtype=bool), (rows, columns)), shape=(count, size)).astype(np.int8)


def checked_out(folder: Path) -> Path:
    """The release's tree, for `PYTHONPATH`."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        raise Skipped(f"this checkout does not have the commit {RELEASE}")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


def median_seconds(work: Callable[[], object], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


@dataclass(frozen=True)
class Process:
    seconds: float
    megabytes: float  # peak resident memory
    output: str


# A process inherits its parent's peak memory, so the one that is measured is started by a small one.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(*arguments: object, **environment: str) -> Process:
    """`certify` in a process of its own, as a user runs it."""
    line = [sys.executable, "-c", _LAUNCHER, sys.executable, "-m", "certify", *map(str, arguments)]
    env = os.environ | environment
    result = subprocess.run(line, env=env, cwd=tempfile.gettempdir(), stdout=subprocess.PIPE, text=True, check=True)
    output, _, usage = result.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, usage.split())
    return Process(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6, output)


def embedded(command_name: str, matrix: Path, *options: object, **environment: str) -> tuple[Process, float]:
    """A command that embeds, and its margin."""
    with tempfile.TemporaryDirectory() as folder:
        output = ("-o", Path(folder, "a.cert.npz"), "--json", "--quiet")
        process = command(command_name, matrix, *options, *output, **environment)
    return process, json.loads(process.output)["embedding"]["margin"]["lower"]


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
