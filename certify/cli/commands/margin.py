"""`certify margin`."""

from certify.cli import flags
from certify.cli.app import command
from certify.cli.output import Exit


@command
def margin(
    matrix: flags.Matrix,
    reading: flags.Keywords,
    options: flags.Keywords,
    required: flags.Required = None,
    output: flags.Output = None,
    theory: flags.Theory = False,
    latex: flags.Latex = False,
    json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> Exit:
    """How large the margin can be, in any dimension."""
    given = dict(locals())
    from certify.cli.answering import ask

    return ask("margin", **given)
