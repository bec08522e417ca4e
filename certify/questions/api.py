"""The questions, as functions. Each returns a checked `Certificate`.

`matrix` is an array, a scipy.sparse matrix, a torch tensor, a qrels dict, a networkx graph, a `Matrix`
or a path. `time_limit` is in seconds for the whole call. `progress`, if given, is called with the name
of the current stage and a few words on how it stands.
"""

from collections.abc import Collection
from dataclasses import asdict

import certify
from certify.errors import InputError
from certify.formats import Reading, read
from certify.proof.certificate import Certificate, confirm
from certify.proof.embedding import Embedding
from certify.questions.clock import Clock
from certify.questions.conclusion import strongest_claims
from certify.questions.job import Job, Progress, Role
from certify.questions.options import GAP, Options
from certify.questions.rank import bracket_sign_rank

# Each stage's share of the time that remains, when other stages follow it.
RANK_SHARE = 0.15
MARGIN_SHARE = 0.5


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `certificate` holds what had been proved by then."""

    def __init__(self, certificate: Certificate) -> None:
        super().__init__()
        self.certificate = certificate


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
) -> Certificate:
    """The best margin, the sign rank and, with `dim`, an embedding in that dimension."""
    options = Options(dim, gap, solver, device, method, spectral, seed, time_limit)
    return answer(matrix, ("margin", "sign_rank"), options, progress)


def best_margin(
    matrix: object,
    gap: float = GAP,
    *,
    solver: str = "auto",
    spectral: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
    progress: Progress | None = None,
) -> Certificate:
    """The best margin in any dimension, to a relative `gap`. `spectral` adds the bound of Theorem 1.2."""
    options = Options(gap=gap, solver=solver, spectral=spectral, seed=seed, time_limit=time_limit)
    return answer(matrix, ("margin",), options, progress)


def sign_rank(
    matrix: object, *, seed: int = 0, time_limit: float | None = None, progress: Progress | None = None
) -> Certificate:
    """The least dimension that allows a positive margin."""
    return answer(matrix, ("sign_rank",), Options(seed=seed, time_limit=time_limit), progress)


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
) -> Certificate:
    """An embedding in dimension `dim`, and a margin that none can pass."""
    if dim is None:
        raise InputError("embed needs a dimension")
    return answer(matrix, (), Options(dim, gap, solver, device, method, False, seed, time_limit), progress)


def answer(
    source: object, sections: Collection[str], options: Options, progress: Progress | None, clock: Clock | None = None
) -> Certificate:
    """A certificate with these sections, and with `embedding` if the options hold a dimension."""
    clock = clock or Clock(options.time_limit)
    reading = source if isinstance(source, Reading) else read(source)
    if reading.matrix.free:
        raise InputError("the solvers take full matrices only, and this one has free pairs")
    ensure_available(options)
    with clock.deferring_interrupt():
        job = Job(reading.matrix, options, clock, progress)
        _run_stages(job, sections)
        record = {
            "version": certify.__version__,
            "reading": reading.record(),
            "options": asdict(options),
            "stages": [stage.record() for stage in job.stages],
            "interrupted": clock.interrupted,
        }
        certificate = confirm(job.evidence, strongest_claims(job.evidence, sections, options.dim), record)
    if clock.interrupted:
        raise Interrupted(certificate)
    return certificate


def _run_stages(job: Job, sections: Collection[str]) -> None:
    dim, spectral = job.options.dim, job.options.spectral
    needs_margin = "margin" in sections or dim is not None
    if "sign_rank" in sections or dim is not None:
        bracket_sign_rank(job, RANK_SHARE if needs_margin else 1.0)
    if dim is not None and job.evidence.deciding(dim, "impossible") and "margin" not in sections:
        return
    if needs_margin:
        from certify.questions import margin  # loads numba

        margin.bracket_margin(job, MARGIN_SHARE if dim or spectral else 1.0)
        if spectral:
            margin.bound_spectrally(job, MARGIN_SHARE if dim else 1.0)
    if dim is not None:
        from certify.questions.embed import embed_in

        embed_in(job, dim)
        best = job.findings.get(Role.BEST_EMBEDDING)
        if not sections and best and isinstance(best.witness, Embedding) and best.witness.dim > dim:
            del job.findings[Role.BEST_EMBEDDING]  # no claim rests on it


def ensure_available(options: Options) -> None:
    """A missing solver or device is reported before any work."""
    if options.solver != "auto":
        from certify.solvers import conic

        conic.ensure_available(options.solver)
    if options.device not in ("auto", "cpu"):
        from certify.gpu import devices

        devices.resolve(options.device)
