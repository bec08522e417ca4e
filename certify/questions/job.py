"""The state that the stages of one command share."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any, TypeAlias

from certify.errors import CertificateRejected
from certify.proof.claims import Evidence
from certify.proof.matrix import Matrix
from certify.proof.witness import Finding, Witness
from certify.questions.clock import Clock, Stop
from certify.questions.options import Options
from certify.questions.reduction import merge_duplicates

# Called with the name of the stage and a few words on how it stands.
Progress: TypeAlias = Callable[[str, str], None]


class Role(IntEnum):
    """A certificate keeps the best witness for each role, in this order."""

    BEST_EMBEDDING = auto()
    DUAL = auto()
    SPECTRAL_DUAL = auto()
    SHATTERED_SET = auto()
    ORDER = auto()
    EMBEDDING_IN_DIMENSION = auto()
    HULL_WEIGHTS = auto()


@dataclass
class Stage:
    """What the certificate records of one stage."""

    name: str
    method: str = ""
    stop: Stop = Stop.STALLED
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0

    def record(self) -> dict[str, Any]:
        return vars(self) | {"stop": str(self.stop), "seconds": round(self.seconds, 3)}


class Job:
    def __init__(self, matrix: Matrix, options: Options, clock: Clock, progress: Progress | None) -> None:
        self.matrix, self.options, self.clock = matrix, options, clock
        self.merged = merge_duplicates(matrix)
        self.findings: dict[Role, Finding] = {}
        self.stages: list[Stage] = []
        self._progress = progress

    @property
    def evidence(self) -> Evidence:
        return Evidence(self.matrix, [self.findings[role] for role in sorted(self.findings)])

    @contextmanager
    def stage(self, name: str, share: float = 1.0) -> Iterator[Stage]:
        """A stage that may take `share` of the remaining time. If memory runs out, it keeps what it has."""
        stage, start = Stage(name), time.monotonic()
        self.stages.append(stage)
        self.report("starting")
        try:
            with self.clock.share(share):
                yield stage
        except MemoryError:
            stage.stop = Stop.TOO_LARGE
            stage.notes.append("memory ran out")
        stage.seconds = time.monotonic() - start

    def report(self, state: str) -> None:
        if self._progress:
            self._progress(self.stages[-1].name, state)

    def check(self, witness: Witness) -> Finding | None:
        """What the witness proves. A solver's faulty witness proves nothing, and the record says so."""
        try:
            return witness.check(self.matrix)
        except CertificateRejected as error:
            self.stages[-1].notes.append(f"the checker refused a proposed {witness.kind}: {error}")
            return None

    def offer(self, role: Role, witness: Witness) -> bool:
        """Checks the witness, and keeps it if its bound beats that of the one in the role."""
        finding, held = self.check(witness), self.findings.get(role)
        if finding is None or (held and held.bounds[0].implies(finding.bounds[0].value)):
            return False
        self.findings[role] = finding
        return True
