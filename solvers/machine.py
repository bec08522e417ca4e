"""What the solvers may use of this machine."""

import os
import threading
import timeit
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ASSUMED_MEMORY = 8e9  # where the system does not say
WORKERS = "CERTIFY_WORKERS"  # the variable that tells a worker how many share the machine's memory
THREADS_FROM = 140  # below this shorter side, a second BLAS thread gains nothing

_lock = threading.Lock()
_limits = ExitStack()
_holders = 0


def cores() -> int:
    """Those that this process may run on, within the container's quota and within OMP_NUM_THREADS."""
    present = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(present, _quota() or present, _number_in("OMP_NUM_THREADS") or present)


@cache
def memory() -> float:
    """The bytes that one solver may take: half of the machine's or the container's, and less among workers."""
    total = ASSUMED_MEMORY
    with suppress(AttributeError, ValueError, OSError):
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(ValueError, OSError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total / (1 + (_number_in(WORKERS) or 1))


class Rates(NamedTuple):
    """In a second, in float64."""

    product: float  # operations of a matrix product, on all cores
    scores: float  # that such a product gives in few dimensions, where their number alone sets its time
    entries: float  # that numpy passes over


USUAL_RATES = Rates(6e10, 6e8, 4e9)


@cache
def rates() -> Rates:
    """As measured now, in about a fifth of a second."""
    wide, narrow, tile = np.ones((2, 1024, 384)), np.ones((2, 1024, 8)), np.ones((1024, 1024))
    works = (lambda: wide[0] @ wide[1].T, lambda: (narrow[0] @ narrow[1].T).max(axis=0), lambda: tile.max(axis=0))
    product, scores, entries = (tile.size / float(np.median(timeit.repeat(work, number=1, repeat=9))) for work in works)
    return Rates(2 * 384 * product, scores, entries)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For small matrices, where threads cost more than they give, and far more on a busy machine.

    The setting belongs to the process, so the last caller to leave restores it.
    """
    global _holders
    with _lock:
        if _holders == 0:
            _limits.enter_context(_controller().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if _holders == 0:
                _limits.close()


def blas_threads_for(side: int) -> AbstractContextManager[None]:
    """For the products and eigenproblems of a matrix with this shorter side."""
    return one_blas_thread() if side < THREADS_FROM else nullcontext()


@cache
def _quota() -> int | None:
    with suppress(ValueError, OSError):
        allowed, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return -(-allowed // period)
    return None


def _number_in(variable: str) -> int | None:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else None


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
