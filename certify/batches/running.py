"""`certify.batch`: the main job for many matrices and dimensions.

Matrices are read here and certificates are written here, so a worker needs none of our files. What it sends back is
verified like a stranger's file before it gets its name.
"""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

from certify.batches.inputs import Input, gather
from certify.batches.summary import Batch, BatchJob, Status, prepare
from certify.errors import CertificateRejected, CertifyError, InputError
from certify.formats import Reading, ReadOptions, read
from certify.parallel.processes import Processes
from certify.parallel.workers import Workers, connected, leave_if_abandoned
from certify.proof.certificate import Checked, verify_file
from certify.questions import api
from certify.questions.options import GAP, MOST_POINTS, Options, worker_count
from certify.solvers import machine
from certify.storage import ensure_writable, replacing, write_certificate

# Called at the start and whenever a job ends: how many have ended, how many there are, and that job.
BatchProgress: TypeAlias = Callable[[int, int, BatchJob | None], None]

WORKER_BYTES = 1e9  # about what a worker holds once torch is loaded and a small job runs
# Calls under way for each worker, so that none waits while a matrix is read or an answer is verified.
DEPTH = 2


class BatchInterrupted(KeyboardInterrupt):
    """Ctrl-C. `batch` says which jobs had ended; their certificates and the summaries are written."""

    def __init__(self, batch: Batch) -> None:
        super().__init__()
        self.batch = batch


def batch(
    matrices: object,
    dim: int | Iterable[int] | None = None,
    *,
    output: str | os.PathLike[str],
    jobs: int | None = None,
    executor: object = None,
    gap: float = GAP,
    solver: str = "auto",
    device: str = "auto",
    method: str = "auto",
    spectral: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
    steps: int | None = None,
    quantize: str | None = None,
    progress: BatchProgress | None = None,
    **reading: Any,
) -> Batch:
    """`run` for each matrix in each dimension, into the folder `output`. A job that fails is listed, not raised.

    `matrices` are paths of files and folders, or a dict from names to matrices. The work goes to `jobs` processes on
    this machine, or to `executor`. `time_limit` is for each job. Other keywords are those of `read_matrix`.
    """
    listed = dim if isinstance(dim, Iterable) and not isinstance(dim, str) else [] if dim is None else [dim]
    dims: tuple[int | None, ...] = tuple(dict.fromkeys(Options(d).dim for d in islice(listed, 100 * MOST_POINTS)))
    if len(dims) > MOST_POINTS:
        raise InputError(f"a batch takes up to {MOST_POINTS} dimensions")
    asked = [
        Options(d, gap, solver, device, method, spectral, seed, time_limit, steps, quantize) for d in dims or [None]
    ]
    if worker_count(jobs) and executor is not None:
        raise InputError("give either --jobs or --scheduler: a number of local workers, or an executor")
    rules, folder = ReadOptions.checked(reading), Path(output)
    inputs = gather(matrices, folder, filter(None, (rules.corpus, rules.ignore)))
    run = _Run(folder, inputs, asked, reading, progress)

    with ExitStack() as stack:
        if executor is None:
            api.ensure_available(asked[0])
            count = min(jobs or max(1, min(machine.cores(), int(machine.memory() / WORKER_BYTES))), len(run.jobs))
            executor = stack.enter_context(Processes(count))
            if count > 1:  # the workers have the cores
                stack.enter_context(machine.one_blas_thread())
        workers = stack.enter_context(connected(executor))
        assert workers
        prepare(folder)
        try:
            run.on(workers)
        except KeyboardInterrupt:
            raise BatchInterrupted(run.saved()) from None
    return run.saved()


@dataclass(frozen=True, eq=False)
class _Order:
    """One job, once its matrix is read."""

    reading: Reading
    options: Options
    origin: str
    path: Path

    def fill(self) -> bytes:
        """The certificate's file. Runs on a worker."""
        certificate = api.answer(self.reading, api.MAIN, self.options, leave_if_abandoned)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "made.cert.npz")
            write_certificate(path, replace(certificate, record=certificate.record | {"origin": self.origin}))
            return path.read_bytes()

    def accept(self, content: object) -> Checked:
        """Whatever is at the path stays, unless `content` verifies and answers this order."""
        if isinstance(content, CertifyError):
            raise content
        with replacing(self.path) as file:
            file.write(content if isinstance(content, bytes) else b"")
            file.flush()
            try:
                return self.verified(Path(file.name))
            except CertificateRejected as error:
                reason = str(error).removeprefix(f"{file.name}: ")
                raise CertificateRejected(f"the worker's certificate was rejected: {reason}") from error

    def verified(self, path: Path) -> Checked:
        certificate, matrix = verify_file(path, allow_large=True), self.reading.matrix
        record, dim = certificate.record, certificate.embedding and certificate.embedding.dim
        if (certificate.matrix.sha256, certificate.matrix.ids_sha256) != (matrix.sha256, matrix.ids_sha256):
            raise CertificateRejected("it is about another matrix")
        answers = certificate.margin and certificate.sign_rank and dim == self.options.dim
        if not answers or record.get("options") != self.options.record() or record.get("interrupted") is not False:
            raise CertificateRejected("it answers another question, or was interrupted")
        return certificate


class _Run:
    def __init__(
        self,
        folder: Path,
        inputs: list[Input],
        asked: list[Options],
        reading: dict[str, Any],
        progress: BatchProgress | None,
    ) -> None:
        self._folder, self._inputs, self._asked, self._reading = folder, inputs, asked, reading
        self.jobs = [BatchJob(entry.name, options.dim) for entry in inputs for options in asked]
        self._progress, self._ended = progress or (lambda *_: None), 0

    def on(self, workers: Workers) -> None:
        self._progress(0, len(self.jobs), None)
        calls = (((place, order), partial(_Order.fill, order)) for place, order in self._open_orders())
        with closing(workers.run(calls, depth=DEPTH)) as answers:
            for (place, order), content in answers:
                try:
                    self._succeed(place, Status.CERTIFIED, order.path, order.accept(content))
                except CertifyError as error:
                    self._fail(place, error)

    def saved(self) -> Batch:
        result = Batch(self._folder, tuple(self.jobs))
        result.save()
        return result

    def _open_orders(self) -> Iterator[tuple[int, _Order]]:
        """Reads each matrix when its turn comes, and ends the jobs that need no worker."""
        for number, entry in enumerate(self._inputs):
            places = range(number * len(self._asked), (number + 1) * len(self._asked))
            try:
                reading = read(entry.source, **self._reading)
            except CertifyError as error:
                for place in places:
                    self._fail(place, error)
                continue
            for place, options in zip(places, self._asked, strict=True):
                path = entry.destination(self._folder, options.dim, reading.matrix)
                if self._is_open(place, order := _Order(reading, options, entry.origin, path)):
                    yield place, order

    def _is_open(self, place: int, order: _Order) -> bool:
        with suppress(CertificateRejected):
            self._succeed(place, Status.REUSED, order.path, order.verified(order.path))
            return False
        try:
            ensure_writable(order.path)
        except CertifyError as error:
            self._fail(place, error)
            return False
        return True

    def _succeed(self, place: int, status: Status, path: Path, certificate: Checked) -> None:
        seconds = certificate.record.get("seconds")
        seconds = seconds if isinstance(seconds, float) and 0 <= seconds < 1e18 else None
        self._end(place, status=status, certificate=path, summary=certificate.summary(), seconds=seconds)

    def _fail(self, place: int, error: CertifyError) -> None:
        self._end(place, status=Status.FAILED, error=str(error).removeprefix(f"{self.jobs[place].input}: "))

    def _end(self, place: int, **outcome: Any) -> None:
        self.jobs[place] = replace(self.jobs[place], **outcome)
        self._ended += 1
        self._progress(self._ended, len(self.jobs), self.jobs[place])
