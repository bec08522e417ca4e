"""The texts of queries or documents by id: from a dict, JSON Lines, Parquet, or a table of ids and texts."""

import csv
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, dropwhile
from typing import Any, TypeAlias

from certify.errors import InputError
from certify.formats.readers import json_files, parquet
from certify.formats.sources import naming, opened
from certify.formats.tables.comments import without_frame
from certify.formats.tables.delimited import header_with
from certify.formats.tables.fields import DOCUMENT, QUERY, Members, id_of, listed, place_of
from certify.formats.tables.sheet import Row, used
from certify.formats.text import Text

Entry: TypeAlias = tuple[str, Any, Any, Any]  # where it stands, its id, its title and its text

_ID = {"query": ({"id"}, QUERY[0]), "document": ({"id"}, DOCUMENT[0], {"docno"})}
_TEXT = {
    "query": ({"text"}, {"query", "querytext", "question"}, {"contents", "content"}),
    "document": ({"text"}, {"contents", "content", "body"}, {"passage", "document", "abstract"}),
}
_TITLE = ({"title"},)


def texts_of(source: object, wanted: Collection[str], noun: str) -> dict[str, str]:
    """In the order of `wanted`. `noun` is "query" or "document"."""
    if isinstance(source, Mapping):
        with naming(f"the {noun} texts"):
            return _picked(_from_mapping(source, noun), wanted, noun)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"the {noun} texts must be a file or a dict by id, and not of type {type(source).__name__}")
    with naming(source), opened(os.fspath(source)) as content:
        return _picked(_entries(content, noun), wanted, noun)


def _picked(entries: Iterable[Entry], wanted: Collection[str], noun: str) -> dict[str, str]:
    found: dict[str, str | None] = dict.fromkeys(wanted)
    for where, key, title, body in entries:
        try:
            if (name := id_of(key)) not in found:
                continue
            text = " ".join(filter(None, (_as_text(title or ""), _as_text(body))))
        except ValueError as error:
            raise InputError(f"{where}: {error}") from error
        if found[name] not in (None, text):
            raise InputError(f"{where}: the {noun} {name!r:.40} has a second, different text")
        found[name] = text
    if missing := [name for name, text in found.items() if text is None]:
        raise InputError(f"there is no text for the {noun} {listed(missing, 1)}")
    return {name: text or "" for name, text in found.items()}


def _as_text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"expected a text, and found {value!r:.40}")
    return value.strip()


def _from_mapping(source: Mapping[Any, Any], noun: str) -> Iterator[Entry]:
    """A value is a text, or has a `text` and a `title` as in BEIR's loader."""
    for key, value in source.items():
        title = ""
        if isinstance(value, Mapping) and (place := place_of(_TEXT[noun], value)) is not None:
            cells, above = list(value.values()), place_of(_TITLE, value)
            title, value = "" if above is None else cells[above], cells[place]
        yield f"{key!r:.40}", key, title, value


def _entries(content: bytes, noun: str) -> Iterator[Entry]:
    if content.startswith(b"PAR1"):
        return _below_header(parquet.sheet_of(content).rows(), "row", noun)
    text = Text(content)
    return _from_objects(text, noun) if json_files.recognises(text) else _from_lines(text, noun)


def _from_objects(text: Text, noun: str) -> Iterator[Entry]:
    for number, record in json_files.objects(text):
        names, cells = zip(*record, strict=True) if isinstance(record, Members) and record else ((), ())
        yield _entry(f"line {number}", names, cells, noun)


def _from_lines(text: Text, noun: str) -> Iterator[Entry]:
    if header := header_with(_ID[noun], text):
        start, separator = header
        return _below_header(dropwhile(lambda row: row[0] < start, _rows(text, separator)), "line", noun)
    start = next(without_frame(text.lines()), (0, ""))[0]
    return (_bare_entry(f"line {number}", cells) for number, cells in _rows(text, "\t") if number >= start)


def _bare_entry(where: str, cells: list[str]) -> Entry:
    if len(cells) < 2:
        raise InputError(f"{where}: expected an id, a tab and a text, and found {cells[0]!r:.40}")
    if used(cells) > 2:
        raise InputError(f'{where}: it has {used(cells)} columns, so a header must name the "id" and the "text"')
    return where, cells[0], "", cells[1]


def _below_header(rows: Iterator[Row], unit: str, noun: str) -> Iterator[Entry]:
    number, header = next(rows)
    _entry("the header", names := tuple(header), header, noun)
    for number, cells in rows:
        if not used(names) <= len(cells) or used(cells) > len(names):
            raise InputError(f"{unit} {number}: expected {used(names)} columns, and found {used(cells)}")
        yield _entry(f"{unit} {number}", names, cells, noun)


def _entry(where: str, names: tuple[str, ...], cells: Sequence[Any], noun: str) -> Entry:
    key, title, body = _places(names, noun)
    if key is None or body is None:
        raise InputError(
            f'{where}: expected one field "_id" or "id" and one "text", and found {listed(names) or "none"}'
        )
    return where, cells[key], "" if title is None else cells[title], cells[body]


@lru_cache(maxsize=64)
def _places(names: tuple[str, ...], noun: str) -> tuple[int | None, ...]:
    return tuple(place_of(role, names) for role in (_ID[noun], _TITLE, _TEXT[noun]))


def _rows(text: Text, separator: str) -> Iterator[Row]:
    """pandas and spreadsheets quote cells. MS MARCO does not, and its texts may start with a quotation mark."""
    rows: Iterable[Row]
    if _is_quoted(text, separator):
        reader = csv.reader(text, delimiter=separator, strict=True)
        rows = ((reader.line_num, cells) for cells in reader)
    else:
        rows = ((number, line.split(separator)) for number, line in text.lines())
    stripped = ((number, [cell.strip() for cell in cells]) for number, cells in rows)
    return ((number, cells) for number, cells in stripped if any(cells) and cells != ["```"])


def _is_quoted(text: Text, separator: str) -> bool:
    """Whether all quotation marks keep the rules of CSV, and none takes in the next lines of the table."""
    if b'"' not in text.utf8:
        return False
    try:
        cells = chain.from_iterable(csv.reader(text, delimiter=separator, strict=True))
        return not any(separator == "\t" and re.search(r"\n\S+\t", cell) for cell in cells)
    except csv.Error as error:
        if separator == "\t":
            return False
        raise InputError(f"a quoted cell does not end as it should: {error}") from error
