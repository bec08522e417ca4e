"""`certify.embed` at its defaults on all pairs of n documents, beside the paper's sigmoid margin."""

import csv
import statistics
import time

import certify
from benchmarks.measuring import data_file, header, row
from certify.report.numbers import at_least


def run() -> None:
    beside_the_paper("zero", least=1)


def beside_the_paper(threshold: str, least: int) -> None:
    with data_file("published-margins.csv").open() as file:
        published = {(int(line["n"]), int(line["d"])): float(line["sigmoid"]) for line in csv.DictReader(file)}
    published = {(n, dim): margin for (n, dim), margin in published.items() if dim >= least}
    sizes, dims = (sorted(set(side)) for side in zip(*published, strict=True))
    certify.embed(certify.generate("subsets", 8, 2), 6, threshold=threshold)  # loads and compiles

    ratios, missed = [], []
    header("n", *(f"d = {dim}" for dim in dims), "Slowest, s")
    for n in sizes:
        matrix, cells, slowest = certify.generate("subsets", n, 2), [], 0.0
        for dim in dims:
            start, theirs = time.perf_counter(), published[n, dim]
            ours = certify.embed(matrix, dim, threshold=threshold).embedding.margin.lower
            slowest = max(slowest, time.perf_counter() - start)
            cells.append(at_least(ours, 3) + (f" ({ours / theirs - 1:+.0%})" if theirs else ""))
            ratios += [ours / theirs] if dim >= 15 else []
            missed += [] if ours >= theirs and ours > 0 else [(n, dim)]
        row(n, *cells, f"{slowest:.0f}")
    print(f"\nFrom d = 15 the geometric mean of {len(ratios)} ratios is {statistics.geometric_mean(ratios):.3f}.")
    print(f"Cells missed: {missed or 'none'} of {len(published)}.")
