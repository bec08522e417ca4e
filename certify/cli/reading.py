"""Reading a matrix for a command."""

from pathlib import Path

from typer import Context

from certify.cli.flags import Keywords
from certify.cli.output import note
from certify.errors import InputError
from certify.formats import Reading, read
from certify.formats.refusals import NotJudgements


def read_aloud(matrix: str, options: Keywords, quiet: bool, measuring: Context | None = None) -> Reading:
    """Reads the matrix, and says in one line how.

    A command that is `measuring` has a --top-k for recall. If that was typed, it also cuts a matrix that is a run.
    """
    try:
        reading = read(matrix, **options)
    except NotJudgements as error:
        source = measuring and measuring.get_parameter_source("options_top_k")
        if not (measuring and source and source.name == "COMMANDLINE"):
            raise
        if not (Path(matrix).is_file() or Path(matrix).is_dir()):
            raise InputError(f"{error}; this command takes a run only from a file") from error
        reading = read(matrix, **options, top_k=measuring.params["options_top_k"])
    note(f"Read {'standard input' if matrix == '-' else matrix} as {reading}", quiet)
    return reading
