"""A trainer that outlives its back end: the next one goes on from its state, as if from a checkpoint."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np

from certify.questions.backends import Backends, Relay, Result
from certify.solvers.backend import CPU, Backend, Work
from certify.solvers.training.engine import Array, Seen, State, Trainer

# A GPU that has failed may give nothing back. So its state is copied, after this multiple of the last copy's time.
COPY_SPACING = 50


class Relayed:
    """A `Trainer`."""

    def __init__(self, backends: Backends, work: Work, build: Callable[[Backend], Trainer]) -> None:
        def resumed(backend: Backend) -> tuple[Trainer, Iterator[None]]:
            trainer = build(backend)
            if self._copy is not None:
                trainer.restore(self._copy)
            return trainer, trainer.run()

        def rescue(failed: tuple[Trainer, Iterator[None]]) -> None:
            with suppress(Exception):
                self._copy_from(failed[0])

        self._relay, self._due = Relay(backends, work, resumed, rescue), 0.0
        self._copy: State | None = None
        self._relay(lambda _: None)

    @property
    def backend(self) -> str:
        return self._relay.built[0].backend if self._relay.built else CPU.name

    @property
    def status(self) -> str:
        return self._relay.built[0].status if self._relay.built else "given up"

    @property
    def converged(self) -> bool:
        return self._ask(lambda trainer: trainer.converged)

    @property
    def wants_time(self) -> bool:
        return self._ask(lambda trainer: trainer.wants_time)

    @property
    def seen(self) -> Seen | None:
        return self._relay.built[0].seen if self._relay.built else None

    def run(self) -> Iterator[None]:
        while self._relay(lambda built: next(built[1], True) is None):
            if self._relay.backend is not CPU and time.monotonic() >= self._due:
                self._ask(self._copy_from)
            yield

    def result(self) -> Array | None:
        """If even the CPU has no room for a trainer, the best vectors that were copied."""
        with suppress(MemoryError):
            return self._ask(lambda trainer: trainer.result())
        return (self._copy or {}).get("best")

    def state(self) -> State:
        return self._ask(lambda trainer: trainer.state())

    def restore(self, state: State) -> None:
        """A state that does not fit fails on the CPU too, whose error is raised."""
        self._ask(lambda trainer: trainer.restore(state))
        self._copy = state

    def _ask(self, task: Callable[[Trainer], Result]) -> Result:
        return self._relay(lambda built: task(built[0]))

    def _copy_from(self, trainer: Trainer) -> None:
        began, state = time.monotonic(), trainer.state()
        if not all(np.isfinite(array).all() for array in state.values()):
            raise ArithmeticError("its vectors are not finite")
        self._copy, self._due = state, began + COPY_SPACING * (time.monotonic() - began)
