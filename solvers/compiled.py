"""The one way in which our kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered and fused, so that loops vectorise. Infinities keep their meaning.
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    # Kernels allocate nothing. Then no view or call counts references, which threads would fight over.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


def kernel(function: Function) -> Function:
    """Compiles on first use, keeps the result on disk, and releases the GIL while it runs."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder for the cache can be written
        return cast(Function, numba.njit(**_OPTIONS)(function))


def inner(function: Function) -> Function:
    """A kernel that only other kernels call. Without a wrapper for Python it compiles much sooner."""
    return cast(Function, register_jitable(**_OPTIONS)(function))
