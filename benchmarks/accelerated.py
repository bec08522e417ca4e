"""The ADMM in scipy and in torch, both on the CPU, for a generated matrix of wiki-Vote's size and uneven degrees."""

from scipy.sparse import csr_array

from benchmarks.measuring import header, median_seconds, row, uneven
from certify.gpu.sdp import TorchArithmetic
from certify.solvers.arrays import signs_of
from certify.solvers.margin.arithmetic import HOST, Arithmetic
from certify.solvers.margin.dense import Dense
from certify.solvers.margin.driver import first_aim

WIKI_VOTE = 4_741, 2_379, 102_000  # queries, documents and positives, once it is merged


def run() -> None:
    header("Arithmetic", "Seconds for a step on 4,741 x 2,379")
    for name, arithmetic in {"scipy": HOST, "torch": TorchArithmetic("cpu")}.items():
        row(name, f"{admm_step_seconds(uneven(*WIKI_VOTE), arithmetic):.3f}")


def admm_step_seconds(matrix: csr_array, arithmetic: Arithmetic) -> float:
    admm = Dense.of(signs_of(matrix), arithmetic).start(first_aim(1e-3))
    median_seconds(admm.step, repeats=6)
    return median_seconds(admm.step)
