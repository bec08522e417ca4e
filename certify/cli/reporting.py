"""`certify report`."""

from collections.abc import Sequence
from pathlib import Path

from certify.api.paths import certificates_in, ensure_safe_to_write
from certify.api.verification import supplied_documents
from certify.cli.output import Exit, complain, live_progress, note, status_of
from certify.errors import CertificateRejected
from certify.report.html.page import PICTURED, Report, names_of


def write_report(
    paths: Sequence[Path],
    output: Path,
    documents: Path | None,
    document_ids: Path | None,
    allow_large: bool,
    pictures: int | None,
    quiet: bool,
) -> Exit:
    """Checks every file, whatever happens to the others. A rejection outranks an unreadable file."""
    paths = certificates_in(paths)
    shards = list(documents.glob("*")) if documents and documents.is_dir() else []
    ensure_safe_to_write([*paths, documents, *shards, document_ids], {"the report": output})
    corpus = supplied_documents(documents, document_ids)
    report = Report(len(paths), corpus, allow_large, PICTURED if pictures is None else pictures)
    errors = []
    with live_progress(quiet) as progress:
        for number, (name, path) in enumerate(zip(names_of(paths), paths, strict=True), 1):
            if progress:
                progress("report", f"{number} of {len(paths)}: {name}")
            try:
                report.add(name, path)
            except CertificateRejected as error:
                errors.append((status_of(error), str(error)))
    for status, message in errors:
        complain(f"rejected: {message}" if status is Exit.NOT_PROVED else message)
    if report.entries:
        report.write(output)
        note(f"Wrote {output}", quiet)
    else:
        note(f"{output} was not written: no certificate verified", quiet)
    return min((status for status, _ in errors), default=Exit.ANSWERED)
