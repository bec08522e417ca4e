"""What the solvers may use of this machine."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

ASSUMED_MEMORY = 8e9  # where the system does not say

_lock = threading.Lock()
_limits = ExitStack()
_holders = 0


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def memory() -> float:
    """The bytes that one solver may take: half of the machine's, or of the container's."""
    total = ASSUMED_MEMORY
    with suppress(AttributeError, ValueError, OSError):
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(ValueError, OSError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total / 2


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


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
