"""A certified gap of 1e-3, beside other solvers on the same merged matrix. Our time is the median of five warm calls of
`certify.best_margin`, with merging and checking. A peer's is that of one solve, at the first of ever finer tolerances
whose answer supports that gap. CSDP (Debian's coinor-csdp) and SDPLR run if they are on the path."""

import os
import shutil
import statistics
import subprocess
import time
import warnings
from collections.abc import Callable
from functools import partial

import certify
from benchmarks.measuring import header, median_seconds, real_file, row
from benchmarks.programs import PROGRAMS
from certify.questions.reduction import for_solvers, merge_duplicates
from certify.solvers import machine
from certify.solvers.margin import conic
from certify.solvers.margin.proposal import Proposal
from certify.solvers.specified import Partial

GAP, TOLERANCES = 1e-3, (4e-4, 1e-4, 1e-5, 1e-6, 1e-7)
PEER_SECONDS = 1800 if os.environ.get("FULL") else 60
HEADLINE = ("yeast", "CACM", "ash219", "birds")
PEERS = (*PROGRAMS, "scs", "clarabel")


def run() -> None:
    certify.best_margin(real_file("karate"))  # compiles
    print(f"\nSeconds, and their ratio to ours. A peer gets {PEER_SECONDS} s for each matrix; FULL=1 gives it more.")
    header("Matrix", "Merged", "Ours", *PEERS)
    leads = {}
    for name in ("karate", *HEADLINE):
        matrix = certify.read_matrix(real_file(name))
        merged = for_solvers(merge_duplicates(matrix).matrix)
        assert certify.best_margin(matrix).margin.gap <= GAP
        ours = median_seconds(partial(certify.best_margin, matrix))
        results = [_race(peer, merged, ours) for peer in PEERS]
        leads[name] = min(seconds for seconds, _ in results) / ours
        row(name, "{} x {}".format(*merged.offsets.shape), f"{ours:.4f}", *(cell for _, cell in results))
    mean = statistics.geometric_mean(leads[name] for name in HEADLINE)
    print(f"\nThe lead over the fastest peer on {', '.join(HEADLINE)} is at least {mean:,.0f}x in geometric mean.")


def _race(peer: str, matrix: Partial, ours: float) -> tuple[float, str]:
    """The seconds that it takes, or that were not enough, and the table's cell."""
    order, solve = sum(matrix.offsets.shape), _solver(peer)
    if peer in PROGRAMS and not shutil.which(peer):
        return float("inf"), "not installed"
    needed = (
        PROGRAMS[peer].memory(order + matrix.specified) if peer in PROGRAMS else conic.BACK_ENDS[peer].memory(order)
    )
    if needed > machine.memory():
        return float("inf"), f"needs {needed / 1e9:.0f} GB"
    left, longest = float(PEER_SECONDS), 0.0
    for tolerance in TOLERANCES:
        try:
            seconds, found = solve(matrix, tolerance, left)
        except subprocess.CalledProcessError as error:
            return float("inf"), f"failed with status {error.returncode}"
        if found.gap <= GAP:
            return seconds, f"{seconds:.2f} ({seconds / ours:,.0f}x)"
        longest = max(longest, seconds)
        if (left := left - seconds) < longest:
            break
    return longest, f"over {longest:.0f} ({longest / ours:,.0f}x)"


def _solver(peer: str) -> Callable[[Partial, float, float], tuple[float, Proposal]]:
    def through_cvxpy(matrix: Partial, tolerance: float, limit: float) -> tuple[float, Proposal]:
        programme, settings = conic.MarginProgramme(matrix.signs()), conic.BACK_ENDS[peer].settings(tolerance, limit)
        if peer == "clarabel":
            settings |= dict.fromkeys(("tol_gap_abs", "tol_gap_rel", "tol_feas"), tolerance)
        began = time.perf_counter()
        with warnings.catch_warnings(action="ignore"):  # "may be inaccurate": its witnesses tell by how much
            programme.problem.solve(solver=peer.upper(), **settings)
        return time.perf_counter() - began, programme.proposal()

    return PROGRAMS[peer].solve if peer in PROGRAMS else through_cvxpy
