"""The command that turns certificates into a page."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from certify.cli.commands.app import app
from certify.cli.commands.audit import DocumentIds
from certify.cli.commands.options import AllowLarge, Quiet


@app.command("report")
def report(
    certificates: Annotated[list[Path], Argument(metavar="CERTIFICATE...", help="Files, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page.")] = Path("report.html"),
    documents: Annotated[
        Path | None, Option(metavar="FILE", help="The vectors of the audits that hold only their digest.")
    ] = None,
    document_ids: DocumentIds = None,
    pictures: Annotated[
        int | None, Option(metavar="N", help="Draw pictures for the first N certificates. [default: 20]")
    ] = None,
    allow_large: AllowLarge = False,
    quiet: Quiet = False,
) -> None:
    """Verify certificates, and show them in one self-contained HTML file."""
    from certify.cli.reporting import write_report

    raise typer.Exit(write_report(certificates, output, documents, document_ids, allow_large, pictures, quiet))
