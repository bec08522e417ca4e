"""`certify.best_margin` under each rule for the threshold, in a warm process, beside closed forms and Clarabel.

Clarabel gets the textbook SDP through cvxpy, with the thresholds as variables. It is trusted to 1e-6.
"""

from functools import partial

import cvxpy as cp
import numpy as np

import certify
from benchmarks.measuring import header, median_seconds, real_file, row
from certify.proof.thresholds import RULES
from certify.report.numbers import at_least, at_most


def by_clarabel(signs: np.ndarray, rule: str) -> float:
    gram, margin, (rows, columns) = cp.Variable((sum(signs.shape),) * 2, PSD=True), cp.Variable(), np.nonzero(signs)
    shifts = {"zero": 0, "global": cp.Variable(), "per-query": cp.Variable(len(signs))[rows]}[rule]
    scores = cp.multiply(signs[rows, columns], gram[rows, len(signs) + columns] - shifts)
    problem = cp.Problem(cp.Maximize(margin), [cp.diag(gram) == 1, scores >= margin, margin <= 1])
    return float(problem.solve(solver="CLARABEL"))


def small_signs(seed: int) -> np.ndarray:
    """Up to 12 a side, and of any density. Every other has free pairs."""
    rng = np.random.default_rng(seed)
    signs = np.where(rng.random(rng.integers(2, 13, 2)) < rng.uniform(0.1, 0.9), 1, -1)
    signs *= rng.random(signs.shape) >= seed % 2 * rng.uniform(0.1, 0.6)
    signs[0, :2] = 1, -1
    return signs


def run() -> None:
    for rule in RULES:  # loads and compiles
        certify.best_margin(certify.generate("sparse", 200, 150, 7), threshold=rule)
        certify.best_margin(small_signs(1), threshold=rule, gap=1e-6)

    header("Identity", "Rule", "Holds n / (2n - 2)", "Gap")
    for n in (2, 3, 10, 100, 2000):
        for rule in RULES[1:]:
            margin = certify.best_margin(certify.generate("identity", n), threshold=rule, gap=1e-6).margin
            row(f"{n:,}", rule, margin.lower <= n / (2 * n - 2) <= margin.upper, f"{margin.gap:.0e}")

    header("Rule", "Brackets that overlap Clarabel", "Widest gap")
    for rule in RULES:
        found = [(certify.best_margin(signs, threshold=rule).margin, signs) for signs in map(small_signs, range(100))]
        agree = sum(ours.lower - 1e-6 <= by_clarabel(signs, rule) <= ours.upper + 1e-6 for ours, signs in found)
        row(rule, f"{agree} of {len(found)}", f"{max(ours.gap for ours, _ in found):.1e}")

    header("Matrix", "Rule", "Best margin", "Gap", "Seconds", "Over zero's")
    for name in ("CACM", "Cranfield", "NFCorpus", "SciFact", "FiQA", "HotpotQA"):
        matrix, times = certify.read_matrix(real_file(name)), []
        for rule in RULES:
            solve = partial(certify.best_margin, matrix, threshold=rule, time_limit=60)
            margin = (certificate := solve()).margin
            first = sum(stage["seconds"] for stage in certificate.record["stages"])
            times.append(median_seconds(solve, 3) if first < 10 else first)
            bracket = f"{at_least(margin.lower)} to {at_most(margin.upper)}"
            row(name, rule, bracket, f"{margin.gap:.1e}", f"{times[-1]:.2f}", f"{times[-1] / times[0]:.1f}")
