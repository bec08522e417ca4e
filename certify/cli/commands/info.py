"""`certify info`."""

from dataclasses import asdict

from certify.cli import flags
from certify.cli.app import command
from certify.cli.output import show, show_json


@command
def info(matrix: flags.Matrix, reading: flags.Keywords, json: flags.Json = False, quiet: flags.Quiet = False) -> None:
    """How a file is read, and its structure."""
    from certify.cli.reading import read_aloud
    from certify.measure.info import profile
    from certify.report.text.info import describe_profile

    found = profile(source := read_aloud(matrix, reading, quiet))
    if json:
        show_json({"matrix": source.matrix.summary(), "reading": source.record(), "structure": asdict(found)})
    else:
        show(describe_profile(source.matrix, found))
