"""What the commands that make a certificate share: saving it, showing it, and their exit status."""

from collections.abc import Callable
from pathlib import Path

from certify.cli.output import Exit, complain, note
from certify.proof.certificate import Checked
from certify.questions.stage import WORKERS
from certify.report.text.requirement import gate
from certify.saving import write_certificate


def save_and_present(certificate: Checked, path: Path, present: Callable[[], None], quiet: bool) -> None:
    record, audits = certificate.record, certificate.audits
    if record.get("interrupted"):
        note(f"Interrupted. This is what was proved so far{'; --resume continues' * bool(audits)}.", quiet)
    if notes := [text for stage in record.get("stages", ()) if stage["name"] == WORKERS for text in stage["notes"]]:
        note(f"Workers: {notes[0]}" + f" (and {len(notes) - 1:,} more, in the record)" * (len(notes) > 1), quiet)
    try:
        backups = write_certificate(path, certificate)
    finally:  # the answer is worth showing even if the disk has filled up
        present()
    digest = bool(audits and audits[0].task.subject.documents is None)
    note(f"Wrote {path}" + ", with the vectors' digest only: `certify verify` needs --documents" * digest, quiet)
    for backup in backups:
        note(backup.note(), quiet)


def status_after(certificate: Checked, required: float | None, quiet: bool) -> Exit:
    if certificate.record.get("interrupted"):
        return Exit.INTERRUPTED
    if required is None:
        return Exit.ANSWERED
    judged = gate(certificate, required, None if certificate.audits else certificate.threshold)
    note(judged.line, quiet) if judged.passed else complain(judged.line)
    return Exit.ANSWERED if judged.passed else Exit.NOT_PROVED
