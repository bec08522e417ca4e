"""The state that the stages of one command share."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from enum import IntEnum, auto
from typing import Any, TypeAlias

import numpy as np

from certify.errors import CertificateRejected
from certify.parallel.workers import Workers
from certify.proof.claims import Evidence
from certify.proof.matrix import Matrix
from certify.proof.results import Bracket
from certify.proof.witness import Finding, Quantity, Witness
from certify.proof.witnesses.margin.embedding import Embedding
from certify.questions.checkpoint import Checkpoint
from certify.questions.clock import Clock, Stop
from certify.questions.conclusion import tightest
from certify.questions.embeddings import Embedded, Embeddings
from certify.questions.initial import Initial
from certify.questions.options import Options
from certify.questions.reduction import merge_duplicates

# Called with the name of the stage and a few words on how it stands.
Progress: TypeAlias = Callable[[str, str], None]

WORKERS = "workers"  # the stage that waits for them


class Role(IntEnum):
    """A certificate keeps the best witness for each role, in this order, and then the embeddings."""

    DUAL = auto()
    SPECTRAL_DUAL = auto()
    LOWER_RANK = auto()
    UPPER_RANK = auto()
    RANKING = auto()
    VC_SET = auto()
    VOLUME = auto()
    CAPS = auto()
    SHATTERED_PACKING = auto()
    AS_TRAINED = auto()


@dataclass
class Stage:
    """What the certificate records of one stage."""

    name: str
    method: str = ""
    stop: Stop = Stop.STALLED
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0

    @classmethod
    def of(cls, record: dict[str, Any]) -> "Stage":
        name, method, stop, notes, seconds = (record[part.name] for part in fields(cls))
        return cls(str(name), str(method), Stop(stop), [str(note) for note in notes], round(1000 * seconds) / 1000)

    def record(self) -> dict[str, Any]:
        return vars(self) | {"stop": str(self.stop), "seconds": round(self.seconds, 3)}


class Job:
    def __init__(self, matrix: Matrix, options: Options, clock: Clock, progress: Progress | None) -> None:
        self.matrix, self.options, self.clock = matrix, options, clock
        self.merged = merge_duplicates(matrix)
        self.findings: dict[Role, Finding] = {}
        self.embeddings = Embeddings()
        self.stages: list[Stage] = []
        self.initial: Initial | None = None
        self.checkpoint: Checkpoint | None = None
        self.workers: Workers | None = None
        self.workers_device = options.device
        self._progress = progress

    @property
    def evidence(self) -> Evidence:
        held = dict.fromkeys(self.findings[role] for role in sorted(self.findings))  # one witness may fill two roles
        return Evidence(self.matrix, [*held, *self.embeddings.findings()])

    def bracket(self, quantity: Quantity) -> Bracket[Any]:
        return tightest(self.evidence.ranking_bounds() if quantity == "ranking" else self.evidence.bounds(quantity))

    def margin_in(self, dim: int) -> Bracket[float]:
        return tightest(self.evidence.margin_bounds_in(dim))

    def rng(self, *purpose: int) -> np.random.Generator:
        """A stream of its own for each purpose, so that one stage's draws do not depend on another's."""
        return np.random.default_rng([self.options.seed, *purpose])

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

    def offer(self, role: Role, witness: Witness) -> None:
        """Checks the witness, and keeps it if its bound beats that of the one in the role. An order may fill two."""
        if finding := self.check(witness):
            ranks = any(bound.quantity == "ranking" for bound in finding.bounds)
            for own, place in [(role, 0), (Role.RANKING, -1)][: 1 + ranks]:
                held = self.findings.get(own)
                if not (held and held.bounds[place].implies(finding.bounds[place].value)):
                    self.findings[own] = finding

    def offer_embedding(self, embedding: Embedding) -> None:
        """Checks it, and keeps it unless another does as well in as few dimensions."""
        if finding := self.check(embedding):
            self.embeddings.add(Embedded(embedding, finding))
