"""The questions, as functions. Each returns a checked `Certificate`.

`matrix` is an array, a scipy.sparse matrix, a torch tensor, a qrels dict, a networkx graph, a `Matrix`
or a path. `time_limit` is in seconds for the whole call. `progress`, if given, is called with the name
of the current stage and a few words on how it stands. `ignore` lists pairs that constrain nothing.
`executor` spreads the training: a `concurrent.futures.Executor`, a Dask client, or a Dask scheduler's address.
"""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import certify
from certify.api.certificate import Certificate, Interrupted
from certify.errors import InputError, SolverUnavailable
from certify.formats import Reading, read
from certify.parallel.workers import Workers, connected
from certify.proof.certificate import confirm
from certify.questions import stages
from certify.questions.checkpoint import Checkpoint
from certify.questions.clock import Clock
from certify.questions.initial import read_initial
from certify.questions.job import Job, Progress
from certify.questions.options import BASELINES, GAP, MOST_POINTS, Options
from certify.storage import ensure_writable

MAIN = ("margin", "sign_rank")
CURVE = (*MAIN, "curve")


@dataclass(frozen=True)
class Start:
    """Where training starts, and where it keeps its state."""

    init: object = None
    checkpoint: str | os.PathLike[str] | None = None
    resume: bool = False


def run(
    matrix: object,
    dim: int | None = None,
    *,
    gap: float = GAP,
    solver: str = "auto",
    device: str = "auto",
    method: str = "auto",
    spectral: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
    progress: Progress | None = None,
    ignore: object = None,
    steps: int | None = None,
    quantize: str | None = None,
    init: object = None,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    executor: object = None,
) -> Certificate:
    """The best margin, the sign rank and, with `dim`, an embedding in that dimension as `embed` finds it."""
    options = Options(dim, gap, solver, device, method, spectral, seed, time_limit, steps, quantize)
    return answer(read(matrix, ignore=ignore), MAIN, options, progress, None, Start(init, checkpoint, resume), executor)


def best_margin(
    matrix: object,
    gap: float = GAP,
    *,
    solver: str = "auto",
    spectral: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
    progress: Progress | None = None,
    ignore: object = None,
) -> Certificate:
    """The best margin in any dimension, to a relative `gap`. `spectral` adds the bound of Theorem 1.2."""
    options = Options(gap=gap, solver=solver, spectral=spectral, seed=seed, time_limit=time_limit)
    return answer(read(matrix, ignore=ignore), ("margin",), options, progress)


def sign_rank(
    matrix: object,
    *,
    seed: int = 0,
    time_limit: float | None = None,
    progress: Progress | None = None,
    ignore: object = None,
) -> Certificate:
    """The least dimension that allows a positive margin."""
    return answer(read(matrix, ignore=ignore), ("sign_rank",), Options(seed=seed, time_limit=time_limit), progress)


def embed(
    matrix: object,
    dim: int,
    *,
    gap: float = GAP,
    solver: str = "auto",
    device: str = "auto",
    method: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
    progress: Progress | None = None,
    ignore: object = None,
    steps: int | None = None,
    quantize: str | None = None,
    init: object = None,
    checkpoint: str | os.PathLike[str] | None = None,
    resume: bool = False,
    executor: object = None,
) -> Certificate:
    """An embedding in dimension `dim`, and a margin that none can pass.

    Training starts from the vectors `init`, keeps its state in the file `checkpoint`, and can `resume` from it.
    """
    if dim is None:
        raise InputError("embed needs a dimension")
    options = Options(dim, gap, solver, device, method, False, seed, time_limit, steps, quantize)
    return answer(read(matrix, ignore=ignore), (), options, progress, None, Start(init, checkpoint, resume), executor)


def curve(
    matrix: object,
    dims: Iterable[int] | None = None,
    *,
    target_margin: float | None = None,
    keep: float | None = None,
    gap: float = GAP,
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
    listed = () if dims is None else tuple(islice(dims, 100 * MOST_POINTS))
    options = Options(
        None, gap, solver, device, "auto", False, seed, time_limit, None, None, listed, target_margin, keep
    )
    return answer(read(matrix, ignore=ignore), CURVE, options, progress, executor=executor)


def answer(
    reading: Reading,
    sections: Collection[str],
    options: Options,
    progress: Progress | None,
    clock: Clock | None = None,
    start: Start | None = None,
    executor: object = None,
) -> Certificate:
    """A certificate with these sections, and with `embedding` if the options hold a dimension."""
    clock = clock or Clock(options.time_limit)
    if executor is not None and (options.method != "auto" or not (options.dim or "curve" in sections)):
        raise InputError("workers take restarts and the dimensions of a curve: they need a dimension and --method auto")
    ensure_available(here := options_here(options, executor))
    with connected(executor) as workers, clock.deferring_interrupt():
        job = Job(reading.matrix, here, clock, progress)
        job.workers, job.workers_device = workers, options.device
        if workers and here != options:
            _ensure_available_on(workers, options, clock)
        _prepare(job, start or Start())
        claims = stages.run(job, sections)
        record = {
            "version": certify.__version__,
            "reading": reading.record(),
            "options": options.record(),
            "stages": [stage.record() for stage in job.stages],
            "seconds": round(clock.elapsed, 3),
            "interrupted": clock.interrupted,
        }
        certificate = Certificate.of(confirm(job.evidence, claims, record))
    if clock.interrupted:
        raise Interrupted(certificate)
    return certificate


def _prepare(job: Job, start: Start) -> None:
    """Whatever is wrong with a start is found before the work."""
    trains = job.options.dim is not None and job.options.method in ("auto", *BASELINES)
    if not trains and (start.init is not None or start.resume):
        raise InputError(
            "only training can start from given vectors or resume: it needs a dimension, and no construction"
        )
    if start.resume and start.checkpoint is None:
        raise InputError("resuming needs a checkpoint")
    if start.init is not None:
        job.initial = read_initial(start.init, job.matrix)
    if trains and start.checkpoint is not None:
        ensure_writable(path := Path(start.checkpoint))
        job.checkpoint = Checkpoint(path, job.matrix, job.options, start.resume)


def options_here(options: Options, executor: object) -> Options:
    """With workers, a GPU that is named is theirs, and this machine need not have one."""
    return options if executor is None or options.device == "cpu" else replace(options, device="auto")


def _ensure_available_on(workers: Workers, options: Options, clock: Clock) -> None:
    with clock.share(0.5):
        for _, answer in workers.run([(None, partial(ensure_available, options))], stopped=lambda: clock.stop):
            if isinstance(answer, SolverUnavailable):
                raise SolverUnavailable(f"on a worker, {answer}")


def ensure_available(options: Options) -> None:
    """A missing solver or device is reported before any work."""
    if options.solver != "auto":
        from certify.solvers.margin import conic

        conic.ensure_available(options.solver)
    if options.device not in ("auto", "cpu"):
        from certify.gpu import devices

        devices.resolve(options.device)
