"""Lets threads inside a kernel wait for each other without sleeping, since waking one takes as long as a small step."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import binding
from numba import types
from numba.extending import intrinsic

from certify.solvers.compiled import inner
from certify.solvers.training.engine import Array

# A waiting thread offers its core to others, in case the one that it waits for has none.
_OFFER = ctypes.CDLL("kernel32").SwitchToThread if sys.platform == "win32" else ctypes.CDLL(None).sched_yield
binding.add_symbol("certify_offer_core", ctypes.cast(_OFFER, ctypes.c_void_p).value)
_offer_core = types.ExternalFunction("certify_offer_core", types.int32())

RELEASED = 2**62  # a count of arrivals at which nobody waits any more


@contextmanager
def releasing(arrivals: Array) -> Iterator[None]:
    """If a thread fails, or cannot be started, the others must not wait for it."""
    try:
        yield
    except BaseException:
        arrivals[0] = RELEASED
        raise


@intrinsic
def _added(_: Any, counter: Any, amount: Any) -> Any:
    """Adds to the array's first entry atomically, and returns what it was. This also publishes earlier writes."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        first = context.make_array(counter)(context, builder, arguments[0]).data
        return builder.atomic_rmw("add", first, arguments[1], "seq_cst")

    return types.int64(counter, types.int64), build


@inner
def meet(arrivals: Array, expected: int) -> None:
    """Counts this thread's arrival, and returns when there have been so many."""
    arrived = _added(arrivals, 1) + 1
    while arrived < expected:
        _offer_core()
        arrived = _added(arrivals, 0)
