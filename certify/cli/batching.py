"""`certify batch`: run, show how it goes, print the table."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from certify.batches.running import BatchInterrupted, BatchProgress, batch
from certify.batches.summary import FILES, BatchJob
from certify.cli.output import Exit, complain, note, show, show_json
from certify.report.numbers import printable
from certify.report.text.batch import describe_batch, name_of


def run_batch(names: Sequence[str], dims: Sequence[int], output: Path, json: bool, quiet: bool, **rest: Any) -> Exit:
    try:
        with _progress_bar(quiet) as progress:
            result = batch(names, dims, output=output, progress=progress, **rest)
        status = Exit.NOT_PROVED if result.failed else Exit.ANSWERED
    except BatchInterrupted as interruption:
        result, status = interruption.batch, Exit.INTERRUPTED
        note("Interrupted. The same command goes on from here.", quiet)
    show_json(result.summary()) if json else show(describe_batch(result))
    for job in result.failed:
        complain(f"{name_of(job)}: {job.error}")
    note(f"Wrote {' and '.join(str(output / name) for name in FILES)}", quiet)
    return status


@contextmanager
def _progress_bar(quiet: bool) -> Iterator[BatchProgress]:
    """On a terminal a bar that is gone at the end, and in a log a line for each job."""
    if quiet or not sys.stderr.isatty():

        def log(ended: int, total: int, job: BatchJob | None) -> None:
            if job:
                note(f"[{ended}/{total}] {name_of(job)}: {job.status}", quiet)

        yield log
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=5) as display:
        bar = display.add_task("starting", total=None)

        def draw(ended: int, total: int, job: BatchJob | None) -> None:
            latest = printable(f"{job.status}: {name_of(job)}", 60) if job else ""
            display.update(bar, completed=ended, total=total, description=latest)

        yield draw
