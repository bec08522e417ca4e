"""`certify run`."""

from certify.cli import flags
from certify.cli.app import command
from certify.cli.output import Exit


@command
def run(
    matrix: flags.Matrix,
    reading: flags.Keywords,
    options: flags.Keywords,
    scheduler: flags.Scheduler = None,
    init: flags.Init = None,
    resume: flags.Resume = False,
    required: flags.Required = None,
    output: flags.Output = None,
    save_embedding: flags.SaveEmbedding = None,
    theory: flags.Theory = False,
    latex: flags.Latex = False,
    json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> Exit:
    """Margin, sign rank and, with --dim, an embedding."""
    given = dict(locals())
    from certify.cli.answering import ask

    return ask("run", **given)
