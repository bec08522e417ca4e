"""A model's vectors on the command line."""

import os
from collections.abc import Iterable
from pathlib import Path

from certify.api.models import Model, contents_of
from certify.cli.output import note
from certify.errors import InputError
from certify.formats import Reading, catalog
from certify.option_rules import count_in
from certify.options import Options
from certify.questions.audit.matching import how_matched


def say_how_read(
    model: Model, documents: Path, queries: Path | None, reading: Reading | None, options: Options, quiet: bool
) -> None:
    matrix = reading.matrix if reading and not options.all_subsets else None
    for path, vectors, side, ids, ending in (
        (documents, model.documents, "document", matrix.document_ids if matrix else None, f"; {model.scoring}"),
        (queries, model.queries, "query", matrix.query_ids if matrix else None, ""),
    ):
        if vectors:
            matched = f", matched by {how_matched(ids, vectors, side, options)}" if matrix else ""
            note(f"Read {path} as {contents_of(vectors)}{matched}{ending}", quiet)


def named_files(given: Iterable[str] | None, flag: str, with_bytes: bool) -> dict[str, tuple[Path | int, ...]]:
    """From NAME=DOCUMENTS,QUERIES, or from NAME=DOCUMENTS[,QUERIES],BYTES."""
    found: dict[str, tuple[Path | int, ...]] = {}
    for text in given or ():
        name, _, rest = text.partition("=")
        parts = [part.strip() for part in rest.split(",")]
        size = [count] if with_bytes and (count := count_in(parts[-1])) is not None else []
        parts = parts[: len(parts) - len(size)]
        if not (name.strip() and all(parts) and (size and len(parts) in (1, 2) if with_bytes else len(parts) == 2)):
            form = "NAME=DOCUMENTS[,QUERIES],BYTES" if with_bytes else "NAME=DOCUMENTS,QUERIES"
            raise InputError(f"{flag} takes {form}, with no comma in a path, not {text!r:.100}")
        if name.strip() in found:
            raise InputError(f"{flag} has the name {name.strip()!r:.40} twice")
        found[name.strip()] = (*(Path(os.path.expanduser(part)) for part in parts), *size)  # noqa: PTH111
    return found


def run_files(given: Iterable[str] | None) -> dict[str, tuple[str, str] | str]:
    """From NAME=FILE, or from NAME=FILE,FORMAT."""
    found: dict[str, tuple[str, str] | str] = {}
    for text in given or ():
        name, _, rest = (part.strip() for part in text.partition("="))
        if not (name and rest):
            raise InputError(f"--run takes NAME=FILE or NAME=FILE,FORMAT, not {text!r:.100}")
        if name in found:
            raise InputError(f"--run has the name {name!r:.40} twice")
        path, _, format = (whole := os.path.expanduser(rest)).rpartition(",")  # noqa: PTH111
        found[name] = (path, format.strip().lower()) if path and format.strip().lower() in catalog.NAMES else whole
    return found


def paths_in(named: dict[str, tuple[Path | int, ...]]) -> list[Path]:
    return [part for parts in named.values() for part in parts if isinstance(part, Path)]
