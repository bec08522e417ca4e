"""`certify report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from certify.cli import flags
from certify.cli.app import command
from certify.cli.output import Exit


@command
def report(
    certificates: flags.Certificates,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page.")] = Path("report.html"),
    documents: Annotated[
        Path | None, Option(metavar="FILE", help="The vectors of the audits that hold only their digest.")
    ] = None,
    document_ids: flags.DocumentIds = None,
    pictures: Annotated[
        int | None, Option(metavar="N", help="Draw pictures for the first N certificates. [default: 20]")
    ] = None,
    allow_large: flags.AllowLarge = False,
    quiet: flags.Quiet = False,
) -> Exit:
    """Verify certificates, and show them in one self-contained HTML file."""
    from certify.cli.reporting import write_report

    return write_report(certificates, output, documents, document_ids, allow_large, pictures, quiet)
