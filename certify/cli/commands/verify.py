"""The commands that take stored certificates."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from certify.cli.commands.app import app
from certify.cli.commands.audit import DocumentIds
from certify.cli.commands.options import AllowLarge, Jobs, Json, Latex, Quiet, Required, Theory


@app.command("verify")
def verify(
    certificates: Annotated[list[Path], Argument(metavar="CERTIFICATE...", help="Files, or folders of them.")],
    matrix: Annotated[Path | None, Option(metavar="FILE", help="Also confirm that they are about this file.")] = None,
    ignore: Annotated[Path | None, Option(metavar="FILE", help="With --matrix: the pairs that were ignored.")] = None,
    documents: Annotated[
        Path | None, Option(metavar="FILE", help="The vectors of an audit. Needed if it holds only their digest.")
    ] = None,
    document_ids: DocumentIds = None,
    allow_large: AllowLarge = False,
    required: Required = None,
    theory: Theory = False,
    latex: Latex = False,
    json: Json = False,
    quiet: Quiet = False,
    jobs: Jobs = None,
) -> None:
    """Prove every claim of a certificate again, from the file alone."""
    from certify.cli.presenting import Style
    from certify.cli.verifying import verify_all

    files, style = (matrix, ignore, documents, document_ids), Style(theory, latex)
    raise typer.Exit(verify_all(certificates, *files, allow_large, required, style, json, quiet, jobs))


@app.command("merge")
def merge(
    certificates: Annotated[list[Path], Argument(metavar="CERTIFICATE...")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The merged certificate.")],
    allow_large: AllowLarge = False,
    theory: Theory = False,
    latex: Latex = False,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Keep the best bound of each kind from certificates about one matrix."""
    from certify.cli.merging import merge_files
    from certify.cli.presenting import Style

    merge_files(certificates, output, allow_large, Style(theory, latex), json, quiet)
