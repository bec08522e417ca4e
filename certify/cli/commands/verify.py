"""The command that checks stored certificates."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from certify.cli.commands.app import app
from certify.cli.commands.audit import DocumentIds
from certify.cli.commands.options import Json, Quiet, Required


@app.command("verify")
def verify(
    certificates: Annotated[list[Path], Argument(metavar="CERTIFICATE...")],
    matrix: Annotated[Path | None, Option(metavar="FILE", help="Also confirm that they are about this file.")] = None,
    documents: Annotated[
        Path | None, Option(metavar="FILE", help="The vectors of an audit. Needed if it holds only their digest.")
    ] = None,
    document_ids: DocumentIds = None,
    allow_large: Annotated[bool, Option("--allow-large", help="Check even if that takes very long.")] = False,
    required: Required = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Prove every claim of a certificate again, from the file alone."""
    from certify.cli.verifying import verify_all

    raise typer.Exit(verify_all(certificates, matrix, documents, document_ids, allow_large, required, json, quiet))
