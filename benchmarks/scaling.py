"""One ADMM step on random matrices with 100 columns and 5 positives in each row, on one core."""

import numpy as np

from benchmarks.measuring import header, median_seconds, row
from certify.solvers import families, machine
from certify.solvers.arrays import signs_of
from certify.solvers.margin.dense import Dense
from certify.solvers.margin.driver import first_aim


def run() -> None:
    header("Rows", "Milliseconds", "Against a tenth of the rows")
    last = None
    for rows in (2_000, 20_000, 200_000):
        admm = Dense.of(signs_of(families.sparse(rows, 100, 5, rng=np.random.default_rng(0)))).start(first_aim(1e-3))
        with machine.one_blas_thread():
            median_seconds(admm.step, repeats=12)  # fills the history
            seconds = median_seconds(admm.step, repeats=11)
        row(f"{rows:,}", f"{seconds * 1e3:,.1f}", f"{seconds / last:.1f}x" if last else "")
        last = seconds
