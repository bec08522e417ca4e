"""`certify.embed` on the paper's random k-subsets of 100 documents, beside its authors' margin wherever they have one.

A cell gets the limits 3, 15 and 60 s in turn, until it is won. FULL=1 gives each 60 s at once."""

import csv
import os
import statistics
from itertools import groupby

from scipy.sparse import csr_array, load_npz

import certify
from benchmarks.measuring import data_file, header, row
from certify.report.numbers import at_least

LIMITS = (60,) if os.environ.get("FULL") else (3, 15, 60)


def run() -> None:
    with data_file("published-sampled-margins.csv").open() as file:
        lines = list(csv.DictReader(file))
    certify.embed(certify.generate("subsets", 8, 2), 6)  # loads and compiles

    ratios = []
    header("k", "Queries", *(f"d = {dim}" for dim in sorted({int(line["d"]) for line in lines})))
    for (k, count), group in groupby(lines, lambda line: (line["k"], int(line["queries"]))):
        matrix, cells = csr_array(load_npz(data_file(f"sampled-k{k}.npz")))[:count], []
        for line in group:
            if theirs := float(line["sigmoid"]):
                ours, limit = _first_win(matrix, int(line["d"]), theirs)
                ratios.append(ours / theirs)
            cells.append(f"{at_least(ours, 3)} ({ours / theirs - 1:+.0%}, {limit} s)" if theirs else "")
        row(k, f"{count:,}", *cells)
    won = sum(ratio > 1 for ratio in ratios)
    print(f"\nWon {won} of {len(ratios)}; the geometric mean is {statistics.geometric_mean(ratios):.3f}.")


def _first_win(matrix: object, dim: int, target: float) -> tuple[float, int]:
    for limit in LIMITS:
        if (margin := certify.embed(matrix, dim, time_limit=limit).embedding.margin.lower) > target:
            break
    return margin, limit
