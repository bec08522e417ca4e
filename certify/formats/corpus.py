"""The ids of a corpus: JSON Lines or Parquet with an id field, a table whose first column they are, or one a line."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from certify.errors import InputError
from certify.formats.readers import json_files, parquet
from certify.formats.tables import delimited
from certify.formats.tables.comments import without_frame
from certify.formats.tables.fields import DOCUMENT, Members, id_of, listed, place_of
from certify.formats.tables.sheet import Remarks, Row
from certify.formats.text import Text
from certify.proof.matrix import MAX_SIDE

_ID = ({"id"}, *DOCUMENT[:2])  # `_id` is `id` without its punctuation


def ids_in(content: bytes) -> list[str]:
    if content.startswith(b"PAR1") and content.endswith(b"PAR1"):
        unit, cells = "row", _below_header(parquet.sheet_of(content).rows())
    else:
        text = Text(content)
        unit, cells = "line", _from_objects(text) if json_files.recognises(text) else _from_lines(text)
    ids = []
    for number, cell in cells:
        try:
            ids.append(id_of(cell))
        except ValueError as error:
            raise InputError(f"{unit} {number}: {error}") from error
        if len(ids) > MAX_SIDE:
            raise InputError(f"it is past the limit of {MAX_SIDE:,} documents")
    return ids


def _from_objects(text: Text) -> Iterator[tuple[int, Any]]:
    places: dict[tuple[str, ...], int] = {}
    for number, record in json_files.objects(text):
        names = tuple(name for name, _ in record) if isinstance(record, Members) else ()
        if names not in places:
            places[names] = _place(names, f"line {number}")
        yield number, record[places[names]][1]


def _from_lines(text: Text) -> Iterator[tuple[int, Any]]:
    if header := delimited.header_with(_ID, text, columns=2):
        start, separator = header
        return _below_header(delimited.split(islice(text.lines(), start - 1, None), separator, Remarks()))
    ids = ((number, line.partition("\t")[0].strip()) for number, line in without_frame(text.filled_lines()))
    if all(len(name := line.partition("\t")[0].strip()) > 2 and name[0] == name[-1] == '"' for _, line in text.sample):
        return ((number, name.removeprefix('"').removesuffix('"')) for number, name in ids)
    return ids


def _below_header(rows: Iterator[Row]) -> Iterator[tuple[int, Any]]:
    place = _place(next(rows)[1], "the header")
    return ((number, cells[place] if place < len(cells) else "") for number, cells in rows)


def _place(names: Sequence[str], where: str) -> int:
    if (place := place_of(_ID, names)) is None:
        raise InputError(f'{where}: expected one field such as "_id" or "doc_id", and found {listed(names) or "none"}')
    return place
