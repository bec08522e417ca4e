"""`certify margin --save-core`, as a whole warm process: the hardest 30 queries with all documents, and the plain core.

Each margin is an upper bound, from certifying the written file. Cranfield's hardest 30 must have at most 0.262.
The random 30 are the median of five draws, and the heaviest 30 are those of the whole matrix's dual.
"""

import statistics
import tempfile
from pathlib import Path

import numpy as np

import certify
from benchmarks.measuring import command, header, real_file, row
from certify.proof.arrays import Indices
from certify.report.numbers import at_most

QUERIES, DRAWS = 30, 5
NAMES = ("Cranfield", "CACM", "LIMIT-small", "yeast", "birds", "BibTeX", "NFCorpus", "SciFact")


def margin_of(matrix: certify.Matrix, rows: Indices) -> float:
    return certify.best_margin(matrix.with_rows(rows)).margin.upper


def saved(name: str, *options: object) -> tuple[certify.Certificate, float]:
    """Returns the certificate of the core that the command wrote, and the command's seconds."""
    with tempfile.TemporaryDirectory() as folder:
        files = ("-o", Path(folder, "a.cert.npz"), "--save-core", core := Path(folder, "core.npz"))
        seconds = command("margin", real_file(name), *files, *options, "--quiet").seconds
        return certify.best_margin(core), seconds


def run() -> None:
    saved(NAMES[0])  # compiles
    header("Matrix", "Random 30", "Heaviest 30", "Hardest 30", "Seconds", "All", "Core", "Its shape", "Seconds")
    for name in NAMES:
        whole, rng = certify.best_margin(real_file(name)), np.random.default_rng(0)
        matrix, count = whole.matrix, whole.matrix.shape[0]
        draws = [margin_of(matrix, rng.choice(count, QUERIES, replace=False)) for _ in range(DRAWS)]
        places = {matrix.query_id(place): place for place in range(count)}
        heaviest = np.array([places[query] for query, _ in whole.margin.hard_core.queries[:QUERIES]])
        (hardest, searching), (core, shrinking) = saved(name, "--core-queries", QUERIES), saved(name)
        margins = (statistics.median(draws), margin_of(matrix, heaviest), hardest.margin.upper)
        row(
            name,
            *(at_most(margin, 4) for margin in margins),
            f"{searching:.1f}",
            at_most(whole.margin.upper, 4),
            at_most(core.margin.upper, 4),
            "{:,} x {:,} of {:,} x {:,}".format(*core.matrix.shape, *matrix.shape),
            f"{shrinking:.1f}",
        )
