"""The questions, as functions. Each returns a checked `Certificate`.

`matrix` is an array, a scipy.sparse matrix, a torch tensor, a qrels dict, a networkx graph, a `Matrix`
or a path. `time_limit` is in seconds for the whole call. `progress`, if given, is called with the name
of the current stage and a few words on how it stands. `ignore` lists pairs that constrain nothing.
`executor` distributes the training: a `concurrent.futures.Executor`, a Dask client, or a Dask scheduler's address.
"""

import os
from collections.abc import Iterable
from typing import Any

from certify.api.certificate import Certificate, delivered
from certify.errors import InputError
from certify.formats import read
from certify.options import GAP, Options
from certify.questions.answer import Start, answer
from certify.questions.budget import Budget, Progress


def run(
    matrix: object,
    dim: int | None = None,
    *,
    gap: float = GAP,
    threshold: str = "zero",
    solver: str = "auto",
    device: str = "auto",
    method: str = "auto",
    spectral: bool = False,
    exact: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
    progress: Progress | None = None,
    ignore: object = None,
    steps: int | None = None,
    quantize: str | None = None,
    init: object = None,
    packed: bool | None = None,
    bit_order: str | None = None,
    by_position: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    executor: object = None,
) -> Certificate:
    """The best margin, the sign rank and, with `dim`, an embedding in that dimension as `embed` finds it."""
    return _ask("run", locals())


def best_margin(
    matrix: object,
    gap: float = GAP,
    *,
    threshold: str = "zero",
    solver: str = "auto",
    spectral: bool = False,
    device: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
    progress: Progress | None = None,
    ignore: object = None,
) -> Certificate:
    """The best margin in any dimension, to a relative `gap`. `spectral` adds the bound of Theorem 1.2."""
    return _ask("margin", locals())


def sign_rank(
    matrix: object,
    *,
    exact: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
    progress: Progress | None = None,
    ignore: object = None,
) -> Certificate:
    """The least dimension that allows a positive margin."""
    return _ask("rank", locals())


def embed(
    matrix: object,
    dim: int,
    *,
    gap: float | None = None,
    threshold: str = "zero",
    solver: str = "auto",
    device: str = "auto",
    method: str = "auto",
    exact: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
    progress: Progress | None = None,
    ignore: object = None,
    steps: int | None = None,
    quantize: str | None = None,
    init: object = None,
    packed: bool | None = None,
    bit_order: str | None = None,
    by_position: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    executor: object = None,
) -> Certificate:
    """An embedding in dimension `dim`, and a margin that none can pass.

    Training starts from the vectors `init`, keeps its state in the file `checkpoint`, and can `resume` from it.
    Without a `gap`, the upper bound is found to 1e-3, or roughly where the SDP is slow and `dim` is below its size.
    """
    if dim is None:
        raise InputError("embed needs a dimension")
    return _ask("embed", locals())


def curve(
    matrix: object,
    dims: Iterable[int] | None = None,
    *,
    target_margin: float | None = None,
    keep: float | None = None,
    gap: float = GAP,
    threshold: str = "zero",
    solver: str = "auto",
    device: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
    progress: Progress | None = None,
    ignore: object = None,
    executor: object = None,
) -> Certificate:
    """The margin in each of `dims`, and the dimension needed for `target_margin` or to `keep` a share of the best."""
    if not isinstance(dims, Iterable | None):
        raise InputError(f"the dimensions must be a list, not {dims!r}")
    return _ask("curve", locals())


def _ask(command: str, given: dict[str, Any]) -> Certificate:
    """`given` holds the arguments of a function above, so a keyword in its signature is all that an option needs."""
    options, reading = Options.of(command, given), read(given["matrix"], ignore=given["ignore"])
    start = Start(given.get("init"), given.get("checkpoint"), given.get("resume", False))
    budget = Budget.of(options.time_limit, given["progress"])
    return delivered(answer(command, reading, options, budget, start, given.get("executor")))
