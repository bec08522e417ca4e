"""What `run`, `margin`, `rank`, `embed` and `curve` share: read, ask, save, print."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from certify.api.certificate import Certificate, Interrupted
from certify.cli.commands.source import Source
from certify.cli.output import Exit, complain, live_progress, note, show, show_json
from certify.cli.paths import ensure_safe_to_write
from certify.cli.presenting import Style
from certify.cli.verifying import meets_requirement, validate_requirement
from certify.errors import InputError
from certify.questions import api
from certify.questions.clock import Clock, Stop
from certify.questions.job import WORKERS
from certify.questions.options import BASELINES, Options
from certify.report.figures.common import check_picture_path, save_figure
from certify.report.text.certificate import shortfalls, wrapped
from certify.solvers import machine
from certify.storage import write_archive

SECTIONS = {
    "run": api.MAIN,
    "margin": ("margin",),
    "rank": ("sign_rank",),
    "embed": (),
    "curve": api.CURVE,
}


@dataclass(frozen=True)
class Request:
    command: str
    matrix: Source
    options: Options
    output: Path | None
    style: Style
    json: bool
    quiet: bool
    required: float | None = None
    vectors: Path | None = None
    init: Path | None = None
    resume: bool = False
    plot: Path | None = None
    scheduler: str | None = None

    @property
    def destination(self) -> Path:
        parts = [self.matrix.stem]
        parts += [self.command] if self.command != "run" else []
        parts += [f"d{self.options.dim}"] if self.options.dim else []
        return self.output or Path(".".join([*parts, "cert.npz"]))

    @property
    def checkpoint(self) -> Path | None:
        """Beside the certificate, if the method trains."""
        if self.options.dim is None or self.options.method not in ("auto", *BASELINES):
            return None
        stem = self.destination.name.removesuffix(".npz").removesuffix(".cert")
        return self.destination.parent / f"{stem}.checkpoint.npz"

    def start(self) -> api.Start:
        """A run that ended by itself left no checkpoint, and is resumed from the vectors in its certificate."""
        if self.resume and self.checkpoint and not self.checkpoint.exists() and self.destination.exists():
            return api.Start(self.destination, self.checkpoint)
        return api.Start(self.init, self.checkpoint, self.resume)


def answer(request: Request) -> Exit:
    clock = Clock(request.options.time_limit)
    validate_requirement(request.required)
    if request.vectors and request.options.dim is None:
        raise InputError("--save-embedding needs --dim")
    if request.plot:
        check_picture_path(request.plot)
    outputs = {"the certificate": request.destination, "the checkpoint": request.checkpoint}
    outputs |= {"the embedding": request.vectors, "the plot": request.plot}
    ensure_safe_to_write([*request.matrix.files, request.init], outputs)
    api.ensure_available(api.options_here(request.options, request.scheduler))
    reading = request.matrix.read(request.quiet)
    if request.vectors and 16.0 * sum(reading.matrix.shape) * (request.options.dim or 0) > machine.memory():
        raise InputError(
            f"vectors of dimension {request.options.dim} would not fit in memory; leave out --save-embedding"
        )

    status = Exit.ANSWERED
    try:
        with live_progress(request.quiet) as progress:
            certificate = api.answer(
                reading, SECTIONS[request.command], request.options, progress, clock, request.start(), request.scheduler
            )
    except Interrupted as interruption:
        certificate, status = interruption.certificate, Exit.INTERRUPTED
        note("Interrupted. This is what was proved so far.", request.quiet)

    note_worker_trouble(certificate, request.quiet)
    try:
        certificate.save(request.destination)
    finally:  # the answer is worth showing even if the disk has filled up
        _present(certificate, request)
    note(f"Wrote {request.destination}", request.quiet)
    if request.checkpoint and request.checkpoint.exists():
        _settle_checkpoint(certificate, request.checkpoint, request.quiet)
    if request.plot:
        from certify.report.figures.curve import curve_figure

        save_figure(curve_figure(certificate), request.plot)
        note(f"Wrote {request.plot}", request.quiet)
    if request.vectors:
        _save_vectors(certificate, request.vectors, request.quiet)
    return status or (Exit.ANSWERED if meets_requirement(certificate, request.required) else Exit.NOT_PROVED)


def note_worker_trouble(certificate: Certificate, quiet: bool) -> None:
    notes = [text for stage in certificate.record["stages"] if stage["name"] == WORKERS for text in stage["notes"]]
    if notes:
        note(f"Workers: {notes[0]}" + f" (and {len(notes) - 1:,} more, in the record)" * (len(notes) > 1), quiet)


def _present(certificate: Certificate, request: Request) -> None:
    remarks = " ".join(shortfalls(certificate))
    if request.json or request.style.latex:
        show_json(request.style.summary(certificate)) if request.json else show(request.style.text(certificate))
        note(remarks, request.quiet or not remarks)
    else:
        show(request.style.text(certificate) + (f"\n\n{wrapped(remarks)}" if remarks else ""))


def _settle_checkpoint(certificate: Certificate, path: Path, quiet: bool) -> None:
    """It is kept unless training ran and ended by itself."""
    stops = [stage["stop"] for stage in certificate.record["stages"] if stage["name"] == "training"]
    if stops and stops[-1] in (Stop.CONVERGED, Stop.STALLED):
        path.unlink()
    elif stops:
        note(f"Kept {path}; --resume goes on from it", quiet)


def _save_vectors(certificate: Certificate, path: Path, quiet: bool) -> None:
    matrix, result = certificate.matrix, certificate.embedding
    if result is None or not result.vectors:
        complain(f"{path} was not written: there are no vectors with a positive margin")
        return
    arrays = {
        "queries": result.queries,
        "documents": result.documents,
        "query_ids": np.array([matrix.query_id(row) for row in range(matrix.shape[0])]),
        "document_ids": np.array([matrix.document_id(column) for column in range(matrix.shape[1])]),
    }
    if codes := result.codes():
        arrays["query_codes"], arrays["document_codes"] = codes
    write_archive(path, arrays)
    note(f"Wrote {path}", quiet)
