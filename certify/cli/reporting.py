"""`certify report`."""

from collections.abc import Sequence
from pathlib import Path

from certify.api.reports import page_of_files, save_page
from certify.cli.output import Exit, complain, live_progress, note
from certify.cli.paths import certificates_in, ensure_safe_to_write


def write_report(
    paths: Sequence[Path],
    output: Path,
    documents: Path | None,
    document_ids: Path | None,
    allow_large: bool,
    pictures: int | None,
    quiet: bool,
) -> Exit:
    """A rejection outranks an unreadable file."""
    paths = certificates_in(paths)
    shards = list(documents.glob("*")) if documents and documents.is_dir() else []
    ensure_safe_to_write([*paths, documents, *shards, document_ids], {"the report": output})
    with live_progress(quiet) as progress:
        page = page_of_files(paths, documents, document_ids, allow_large, pictures, progress)
    for failure in page.failures:
        complain(failure.message if failure.unreadable else f"rejected: {failure.message}")
    if page.entries:
        save_page(page, output)
    note(f"Wrote {output}" if page.entries else f"{output} was not written: no certificate verified", quiet)
    statuses = (Exit.UNUSABLE if failure.unreadable else Exit.NOT_PROVED for failure in page.failures)
    return min(statuses, default=Exit.ANSWERED)
