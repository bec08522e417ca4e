"""A certified gap of 1e-3, beside cvxpy at each solver's defaults on the same merged matrix. Our time is the
median of five warm calls of `certify.best_margin`, with merging and checking. A peer's is one call of `solve`."""

import statistics
import time
from functools import partial

import certify
from benchmarks.measuring import header, median_seconds, real_file, row
from certify.questions.reduction import merge_duplicates
from certify.solvers import machine
from certify.solvers.arrays import Signs
from certify.solvers.margin import conic

PEER_SECONDS = 300
LIMITS = {"scs": {"time_limit_secs": PEER_SECONDS}, "clarabel": {"time_limit": PEER_SECONDS}}
HEADLINE = ("yeast", "CACM", "ash219")


def run() -> None:
    start = time.perf_counter()
    certify.best_margin(real_file("karate"))
    print(f"\nThe first call, which compiles the kernels or loads them: {time.perf_counter() - start:.1f} s")
    header("Matrix", "Merged", "Ours, s", "Peer", "Peer, s", "Ratio", "Peer's status and value", "Gap of its witnesses")
    ratios = {}
    sources = {name: real_file(name) for name in (*HEADLINE, "karate")}
    for name, source in (sources | {"random, 3 a row": certify.generate("sparse", 70, 30, 3)}).items():
        matrix = certify.read_matrix(source)
        signs = merge_duplicates(matrix).matrix.signs()
        assert certify.best_margin(matrix).margin.gap <= 1e-3
        ours = median_seconds(partial(certify.best_margin, matrix))
        for solver in LIMITS:
            seconds, *verdict = _peer(signs, solver)
            ratios[name, solver] = seconds / ours
            timing = (f"{seconds:.1f}", f"{seconds / ours:,.0f}x") if seconds else ("-", "-")
            row(name, "{} x {}".format(*signs.shape), f"{ours:.3f}", solver, *timing, *verdict)
    mean = statistics.geometric_mean(ratios[name, "scs"] for name in HEADLINE)
    print(f"\nGeometric mean of the ratios to SCS on {', '.join(HEADLINE)}: {mean:,.0f}x")


def _peer(signs: Signs, solver: str) -> tuple[float, str, str]:
    if (needed := conic.BACK_ENDS[solver].memory(sum(signs.shape))) > machine.memory():
        return 0.0, f"not run: needs about {needed / 1e9:.0f} GB", "-"
    programme = conic.MarginProgramme(signs)
    start = time.perf_counter()
    programme.problem.solve(solver=solver.upper(), **LIMITS[solver])
    seconds = time.perf_counter() - start
    return seconds, f"{programme.problem.status}, {programme.problem.value:.5f}", f"{programme.proposal().gap:.0e}"
