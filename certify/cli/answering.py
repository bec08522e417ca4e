"""What the commands that make a certificate share: read, ask, save, print."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from certify.api.outputs import AnswerFiles
from certify.api.paths import default_name, files_behind
from certify.cli.flags import Keywords
from certify.cli.output import Exit, complain, live_progress, note, show, show_json
from certify.cli.reading import read_aloud
from certify.options import Options
from certify.proof.certificate import Checked
from certify.questions.answer import answer, ensure_available
from certify.questions.budget import Budget
from certify.questions.stage import WORKERS
from certify.report.presentation import Style, unmet_requirement
from certify.report.text.certificate import shortfalls, wrapped
from certify.storage import write_certificate


def ask(
    command: str,
    matrix: str,
    reading: Keywords,
    options: Keywords,
    output: Path | None,
    theory: bool,
    latex: bool,
    json: bool,
    quiet: bool,
    required: float | None = None,
    save_embedding: Path | None = None,
    init: Path | None = None,
    resume: bool = False,
    plot: Path | None = None,
    scheduler: str | None = None,
) -> Exit:
    """`run`, `margin`, `rank`, `embed` or `curve`, with that command's arguments."""
    chosen, style = Options.of(command, options), Style(theory, latex)
    budget = Budget.of(chosen.time_limit)
    files = AnswerFiles(chosen, output or default_name(matrix, command, chosen.dim), save_embedding, plot)
    files.ensure_safe([*files_behind(matrix, reading), init])
    ensure_available(chosen.beside(scheduler))
    source = read_aloud(matrix, reading, quiet)
    files.ensure_room(source.matrix)
    with live_progress(quiet) as progress:
        budget = replace(budget, progress=progress)
        certificate = answer(command, source, chosen, budget, files.start(init, resume), scheduler)

    def present() -> None:
        remarks = " ".join(shortfalls(certificate))
        if json or latex:
            show_json(style.summary(certificate)) if json else show(style.text(certificate))
            note(remarks, quiet or not remarks)
        else:
            show(style.text(certificate) + (f"\n\n{wrapped(remarks)}" if remarks else ""))

    save_and_present(certificate, files.certificate, present, quiet)
    if files.settle_checkpoint(certificate):
        note(f"Kept {files.checkpoint}; --resume goes on from it", quiet)
    for path in files.write_extras(certificate):
        note(f"Wrote {path}", quiet)
    if save_embedding and not (certificate.embedding and certificate.embedding.vectors):
        complain(f"{save_embedding} was not written: there are no vectors with a positive margin")
    return status_after(certificate, required)


def save_and_present(certificate: Checked, path: Path, present: Callable[[], None], quiet: bool) -> None:
    record, audits = certificate.record, certificate.audits
    if record["interrupted"]:
        note(f"Interrupted. This is what was proved so far{'; --resume continues' * bool(audits)}.", quiet)
    if notes := [text for stage in record["stages"] if stage["name"] == WORKERS for text in stage["notes"]]:
        note(f"Workers: {notes[0]}" + f" (and {len(notes) - 1:,} more, in the record)" * (len(notes) > 1), quiet)
    try:
        write_certificate(path, certificate)
    finally:  # the answer is worth showing even if the disk has filled up
        present()
    digest = bool(audits and audits[0].task.subject.documents is None)
    note(f"Wrote {path}" + ", with the vectors' digest only: `certify verify` needs --documents" * digest, quiet)


def status_after(certificate: Checked, required: float | None) -> Exit:
    if certificate.record["interrupted"]:
        return Exit.INTERRUPTED
    if unmet := unmet_requirement(certificate, required):
        complain(unmet)
    return Exit.NOT_PROVED if unmet else Exit.ANSWERED
