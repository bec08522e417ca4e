"""`certify rank`."""

from certify.cli import flags
from certify.cli.app import command
from certify.cli.output import Exit


@command
def rank(
    matrix: flags.Matrix,
    reading: flags.Keywords,
    options: flags.Keywords,
    output: flags.Output = None,
    theory: flags.Theory = False,
    latex: flags.Latex = False,
    json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> Exit:
    """How few dimensions allow a positive margin: the sign rank."""
    given = dict(locals())
    from certify.cli.answering import ask

    return ask("rank", **given)
