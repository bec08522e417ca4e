"""Takes the jobs of a batch from their inputs to their certificates."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from certify.batches.inputs import Input
from certify.batches.summary import Batch, BatchJob, Status
from certify.batches.task import BatchTask
from certify.errors import CertificateRejected, CertifyError
from certify.formats import read
from certify.options import Options
from certify.parallel.workers import Workers
from certify.proof.certificate import Checked
from certify.storage import Backup, ensure_writable

# Called at the start and whenever a job ends: how many have ended, how many there are, and that job.
BatchProgress: TypeAlias = Callable[[int, int, BatchJob | None], None]

# Calls under way for each worker, so that none waits while a matrix is read or an answer is verified.
DEPTH = 2


class Run:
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
        calls = (((place, task), partial(BatchTask.run, task)) for place, task in self._open_tasks())
        with closing(workers.run(calls, depth=DEPTH)) as answers:
            for (place, task), content in answers:
                try:
                    self._succeed(place, Status.CERTIFIED, task.path, *task.accept(content))
                except CertifyError as error:
                    self._fail(place, error)

    def saved(self) -> Batch:
        result = Batch(self._folder, tuple(self.jobs))
        result.save()
        return result

    def _open_tasks(self) -> Iterator[tuple[int, BatchTask]]:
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
                self.jobs[place] = replace(self.jobs[place], reading=str(reading))
                path = entry.destination(self._folder, options.dim, reading.matrix)
                if self._is_open(place, task := BatchTask(reading, options, entry.origin, path)):
                    yield place, task

    def _is_open(self, place: int, task: BatchTask) -> bool:
        with suppress(CertificateRejected):
            self._succeed(place, Status.REUSED, task.path, task.verified(task.path))
            return False
        try:
            ensure_writable(task.path)
        except CertifyError as error:
            self._fail(place, error)
            return False
        return True

    def _succeed(
        self, place: int, status: Status, path: Path, certificate: Checked, backups: Iterable[Backup] = ()
    ) -> None:
        seconds = certificate.record.get("seconds")
        seconds = seconds if isinstance(seconds, float) and 0 <= seconds < 1e18 else None
        summary = certificate.summary()
        self._end(place, status=status, certificate=path, summary=summary, seconds=seconds, backups=tuple(backups))

    def _fail(self, place: int, error: CertifyError) -> None:
        self._end(place, status=Status.FAILED, error=str(error).removeprefix(f"{self.jobs[place].input}: "))

    def _end(self, place: int, **outcome: Any) -> None:
        self.jobs[place] = replace(self.jobs[place], **outcome)
        self._ended += 1
        self._progress(self._ended, len(self.jobs), self.jobs[place])
