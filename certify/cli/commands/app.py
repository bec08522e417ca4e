"""The program that the commands belong to."""

from typing import Annotated

import typer
from typer import Option

import certify
from certify.cli.output import show

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help appears in a third of the time
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 100},
)


def _version(asked: bool) -> None:
    if asked:
        show(f"certify {certify.__version__}")
        raise typer.Exit


@app.callback()
def _overview(
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Show the version.")] = False,
) -> None:
    """Proves what embeddings can and cannot do for a 0/1 matrix of queries by documents.

    `certify MATRIX --dim 20` is short for `certify run MATRIX --dim 20`.
    """
