"""`certify curve`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from certify.cli import flags
from certify.cli.app import command
from certify.cli.output import Exit


@command
def curve(
    matrix: flags.Matrix,
    reading: flags.Keywords,
    options: flags.Keywords,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Also draw the curve: .png, .svg or .pdf.")] = None,
    scheduler: flags.Scheduler = None,
    output: flags.Output = None,
    theory: flags.Theory = False,
    latex: flags.Latex = False,
    json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> Exit:
    """The margin against the dimension, or the dimension that a margin needs."""
    given = dict(locals())
    from certify.cli.answering import ask

    return ask("curve", **given)
