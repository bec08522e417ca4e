"""Results go to standard output; progress, notes and errors to standard error."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TextIO

from certify.errors import CertificateRejected, CertifyError, InputError, OutputError
from certify.report.numbers import printable


class Exit(IntEnum):
    ANSWERED = 0
    NOT_PROVED = 1
    UNUSABLE = 2
    INTERRUPTED = 130


def status_of(error: CertifyError) -> Exit:
    rejected = isinstance(error, CertificateRejected) and not isinstance(error, InputError)
    return Exit.NOT_PROVED if rejected else Exit.UNUSABLE


def show(text: str) -> None:
    try:
        _write("\n".join(map(printable, text.split("\n"))), sys.stdout)
    except BrokenPipeError:
        raise  # the reader has all that it wants, and typer leaves quietly
    except OSError as error:
        raise OutputError(f"standard output: cannot write: {error.strerror}") from error


def show_json(value: object) -> None:
    show(json.dumps(value, indent=2))


def note(message: object, quiet: bool = False) -> None:
    if not quiet:
        _write(printable(message), sys.stderr)


def complain(message: object) -> None:
    note(f"certify: {message}")


def refuse(error: CertifyError) -> Exit:
    """Names one certificate's failure, among others that go on."""
    status = status_of(error)
    complain(f"rejected: {error}" if status is Exit.NOT_PROVED else error)
    return status


@contextmanager
def live_progress(quiet: bool) -> Iterator[Callable[[str, str], None] | None]:
    """Notes as they come and, on a terminal, a line for each stage that is gone when the work ends."""
    from certify.questions.budget import NOTE

    if quiet or not sys.stderr.isatty():
        yield None if quiet else lambda stage, state: note(state, stage != NOTE)
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn

    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
        TextColumn("{task.fields[state]}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5) as display:
        tasks: dict[str, TaskID] = {}

        def report(stage: str, state: str) -> None:
            if stage == NOTE:
                note(state)
                return
            if stage not in tasks:
                for earlier in tasks.values():
                    display.update(earlier, completed=1)
                tasks[stage] = display.add_task(printable(stage), total=1, state="")
            display.update(tasks[stage], state=printable(state))

        yield report


def _write(text: str, stream: TextIO) -> None:
    """An id that the stream's encoding cannot hold is escaped."""
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
