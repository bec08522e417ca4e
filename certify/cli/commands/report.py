"""`certify report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from certify.cli import flags
from certify.cli.app import command
from certify.cli.arguments import written
from certify.cli.output import Exit, live_progress, note, refuse
from certify.options import Options


@command
def report(
    certificates: flags.Certificates,
    output: Annotated[Path, written("--output", "-o", metavar="FILE", help="The page.")] = Path("report.html"),
    documents: Annotated[
        Path | None, Option(metavar="FILE", help="The vectors of the audits that hold only their digest.")
    ] = None,
    document_ids: flags.DocumentIds = None,
    *,
    options: flags.Keywords,
    pictures: Annotated[
        int | None, Option(metavar="N", help="Draw pictures for the first N certificates. [default: 20]")
    ] = None,
    allow_large: flags.AllowLarge = False,
    quiet: flags.Quiet = False,
) -> Exit:
    """Verify certificates, and show them in one self-contained HTML file."""
    from certify.api.paths import certificates_in, ensure_safe_to_write
    from certify.api.reports import PICTURED, page_of, save_page
    from certify.vectors import read_audited

    paths = certificates_in(certificates)
    shards = list(documents.glob("*")) if documents and documents.is_dir() else []
    ensure_safe_to_write([*paths, documents, *shards, document_ids], {"the report": output})
    corpus = read_audited(documents, document_ids, Options.of("report", options))
    with live_progress(quiet) as progress:
        page = page_of(paths, corpus, allow_large, PICTURED if pictures is None else pictures, progress)
    statuses = [refuse(failure.error) for failure in page.failures]
    if page.entries:
        save_page(page, output)
    note(f"Wrote {output}" if page.entries else f"{output} was not written: no certificate verified", quiet)
    return min(statuses, default=Exit.ANSWERED)  # a rejection outranks an unreadable file
