"""JSON Lines with a vector on each line, and whole JSON documents."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from certify.errors import InputError
from certify.formats.readers.json_files import objects
from certify.formats.sources import content_of
from certify.formats.tables.fields import Members
from certify.formats.text import Text
from certify.vectors.names import Names
from certify.vectors.objects import from_object
from certify.vectors.rows import from_records
from certify.vectors.tables import Table


def read_lines(path: Path, names: Names) -> Table:
    """Or a list of records, saved under this name."""
    text = Text(content_of(path))
    return (_from_document if re.match(rb"\s*\[\s*\{", text.utf8) else _from_lines)(text, names)


def read(path: Path, names: Names) -> Table:
    """pandas and `datasets` write JSON Lines under this name too."""
    return _from_document(Text(content_of(path)), names)


def _from_document(text: Text, names: Names) -> Table:
    try:
        document = json.loads(text.whole(), object_pairs_hook=lambda pairs: _as_dict(pairs, "an object"))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            return _from_lines(text, names)
        raise InputError(f"line {error.lineno}, column {error.colno}: the JSON is broken: {error.msg}") from error
    is_record = isinstance(document, dict) and isinstance(document.get(names.ids_in(document)), str | int)
    return from_object([document] if is_record else document, names)


def _from_lines(text: Text, names: Names) -> Table:
    lines = ((f"line {number}", value) for number, value in objects(text))
    return from_records(
        ((at, _as_dict(value, at) if isinstance(value, Members) else value) for at, value in lines), names
    )


def _as_dict(pairs: Any, where: str) -> dict[str, Any]:
    if len(record := dict(pairs)) < len(pairs):
        raise InputError(f"{where} repeats the key {Counter(name for name, _ in pairs).most_common(1)[0][0]!r:.40}")
    return record
