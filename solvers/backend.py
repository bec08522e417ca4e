"""What the solvers ask of a device, and the CPU's answer. Those of a GPU are in `certify.gpu.backend`."""

import math
from enum import Enum, auto
from typing import TYPE_CHECKING, Protocol

from certify.solvers.arrays import Floats
from certify.solvers.specified import Partial
from certify.solvers.training.engine import Engine, Watch

if TYPE_CHECKING:
    from certify.solvers.margin.arithmetic import Arithmetic
    from certify.solvers.margin.costs import Shape
    from certify.solvers.scan import Rows, Scan


class Work(Enum):
    ANNEALING = auto()
    BASELINE = auto()  # the paper's trainers, which are written in torch
    SDP = auto()
    SCAN = auto()


class Backend(Protocol):
    """Any method may raise any error, and so may what it returns. The work then goes to the next back end."""

    name: str  # for the record
    device: str  # as torch calls it
    takes: frozenset[Work]

    def obstacle(self, vectors: int, dim: int) -> str:
        """Why so many vectors cannot be trained here, if the memory of a card is too small for them."""

    def trainer(self, matrix: Partial, rule: str, dim: int, watch: Watch, seconds: float = math.inf) -> Engine:
        """An engine that can be trusted, with its rates, for a stage that has so many seconds left."""

    def arithmetic(self, shape: "Shape") -> "Arithmetic":
        """For the ADMM. It is the CPU's where that is faster, or where the matrix does not fit the card."""

    def scan(self, corpus: "Rows", scales: Floats) -> "Scan": ...


class Cpu:
    """Its kernels load when they are asked for, since numba takes a while to."""

    name = device = "cpu"
    takes = frozenset(Work)

    def obstacle(self, vectors: int, dim: int) -> str:
        return ""  # the host's memory is planned together with the checker's

    def trainer(self, matrix: Partial, rule: str, dim: int, watch: Watch, seconds: float = math.inf) -> Engine:
        from certify.solvers.training.cpu import CpuEngine

        return CpuEngine(matrix, rule, dim, watch)

    def arithmetic(self, shape: "Shape") -> "Arithmetic":
        from certify.solvers.margin.arithmetic import HOST

        return HOST

    def scan(self, corpus: "Rows", scales: Floats) -> "Scan":
        from certify.solvers.scan import ThreadedScan

        return ThreadedScan(corpus, scales)


CPU: Backend = Cpu()
