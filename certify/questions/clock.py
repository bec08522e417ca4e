"""When a stage must stop: at its share of the time, or on Ctrl-C."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum

# Without a time limit, stages stop when they stall, and within this in all.
DEFAULT_SECONDS = 600.0


class Stop(StrEnum):
    CONVERGED = "converged"
    STALLED = "stalled"
    TOO_LARGE = "too large"
    TIME_LIMIT = "time limit"
    INTERRUPTED = "interrupted"


class Clock:
    def __init__(self, seconds: float | None) -> None:
        self._start = time.monotonic()
        self.deadline = self._start + (seconds or DEFAULT_SECONDS)
        self.interrupted = False

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def remaining(self) -> float:
        return max(self.deadline - time.monotonic(), 0.0)

    @property
    def stop(self) -> Stop | None:
        """Why the work must end now, if it must."""
        if self.interrupted:
            return Stop.INTERRUPTED
        return None if self.remaining > 0 else Stop.TIME_LIMIT

    @contextmanager
    def share(self, part: float) -> Iterator[None]:
        """Brings the deadline forward to this part of the remaining time."""
        whole = self.deadline
        self.deadline -= (1 - part) * self.remaining
        try:
            yield
        finally:
            self.deadline = whole

    @contextmanager
    def deferring_interrupt(self) -> Iterator[None]:
        """The first Ctrl-C lets the work end between two steps, and the second ends it at once.

        A program's own handler is left alone.
        """
        ours = threading.current_thread() is threading.main_thread()
        if not ours or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return

        def note(*_: object) -> None:
            self.interrupted = True
            signal.signal(signal.SIGINT, signal.default_int_handler)

        signal.signal(signal.SIGINT, note)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
