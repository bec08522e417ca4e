"""Reading a matrix and a model's vectors for a command."""

import os
from collections.abc import Iterable
from pathlib import Path

from certify.cli.flags import Keywords
from certify.cli.output import note
from certify.errors import InputError
from certify.formats import Reading, read
from certify.proof.audit.corpus import TYPES, Corpus
from certify.report.numbers import counted


def read_aloud(matrix: str, options: Keywords, quiet: bool) -> Reading:
    """Reads the matrix, and says in one line how."""
    reading = read(matrix, **options)
    note(f"Read {'standard input' if matrix == '-' else matrix} as {reading}", quiet)
    return reading


def say_how_read(path: Path | None, vectors: Corpus, matched: str | None, quiet: bool) -> None:
    count, dim = vectors.vectors.shape
    contents = f"{counted(count, f'{TYPES[vectors.vectors.dtype]} vector')} of {counted(dim, 'dimension')}"
    note(f"Read {path} as {contents}" + f", matched by {matched}" * bool(matched), quiet)


def named_files(given: Iterable[str] | None, flag: str, with_bytes: bool) -> dict[str, tuple[Path | int, ...]]:
    """From NAME=DOCUMENTS,QUERIES, or from NAME=DOCUMENTS[,QUERIES],BYTES."""
    found: dict[str, tuple[Path | int, ...]] = {}
    for text in given or ():
        name, _, rest = text.partition("=")
        parts = [part.strip() for part in rest.split(",")]
        size = [int(parts.pop())] if with_bytes and parts[-1].isdecimal() and len(parts[-1]) < 19 else []
        if not (name.strip() and all(parts) and (size and len(parts) in (1, 2) if with_bytes else len(parts) == 2)):
            form = "NAME=DOCUMENTS[,QUERIES],BYTES" if with_bytes else "NAME=DOCUMENTS,QUERIES"
            raise InputError(f"{flag} takes {form}, with no comma in a path, not {text!r:.100}")
        if name.strip() in found:
            raise InputError(f"{flag} has the name {name.strip()!r:.40} twice")
        found[name.strip()] = (*(Path(os.path.expanduser(part)) for part in parts), *size)  # noqa: PTH111
    return found


def paths_in(named: dict[str, tuple[Path | int, ...]]) -> list[Path]:
    return [part for parts in named.values() for part in parts if isinstance(part, Path)]
