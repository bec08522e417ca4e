"""Reading a matrix for a command."""

from certify.cli.flags import Keywords
from certify.cli.output import note
from certify.formats import Reading, read


def read_aloud(matrix: str, options: Keywords, quiet: bool) -> Reading:
    """Reads the matrix, and says in one line how."""
    reading = read(matrix, **options)
    note(f"Read {'standard input' if matrix == '-' else matrix} as {reading}", quiet)
    return reading
