"""JSON Lines as in MTEB, and whole JSON documents.

{"query-id": "q", "corpus-id": "d", "score": 1}     on each line, or in a list
{"q": {"d": 1}} or {"q": ["d"]}                     nested, perhaps below the name of a split
{"query-id": ["q"], "corpus-id": ["d"], ...}        by columns, as pandas writes a frame
[["q", "d", 1]] or [[0, 1], [1, 0]]                 rows, as in any other table
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from certify.errors import InputError
from certify.formats import names, tables
from certify.formats.names import place_of
from certify.formats.qrels import Qrels
from certify.formats.readers import delimited
from certify.formats.readers.records import Repeating, from_nested, from_records
from certify.formats.refusals import several
from certify.formats.tables import layouts
from certify.formats.tables.sheet import Batch, Sheet
from certify.formats.text import SAMPLE, Text
from certify.formats.values import listed
from certify.options import ReadOptions


def _object(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    return members if len(members := dict(pairs)) == len(pairs) else Repeating(pairs)


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


@dataclass(frozen=True, kw_only=True)
class LinesSheet(Sheet):
    text: Text

    def batches(self, start: int, width: int, places: Sequence[int]) -> Iterator[Batch]:
        """In a large file, Arrow parses each block until one has a line that is unlike the first."""
        first, (_, header), (_, record) = 1, self.sample[0], next(lines_of(self.text))
        is_flat = list(record) == header and all(type(value) in (str, int, float) for value in record.values())
        if is_flat and len(self.text.utf8) >= delimited.LARGE:
            from certify.formats import arrow

            for block in self.text.blocks(1, delimited.BLOCK):
                if not (columns := arrow.parsed_json(block, record)):
                    break
                yield np.arange(first, first + len(columns[0])), [columns[place] for place in places]
                first += block.count(b"\n")
            else:
                return
        yield from super().batches(first, width, places)


def read(text: Text, options: ReadOptions) -> Qrels:
    if options.format in ("jsonl", "mteb") or has_lines(text):
        if isinstance(next(lines_of(text))[1], list):
            return _from_document([row for _, row in lines_of(text)], options)
        return from_records(partial(lines_of, text), "in JSON Lines", "line", options, partial(LinesSheet, text=text))
    document = document_of(text)
    if isinstance(document, dict) and not options.key:
        scalars = [not isinstance(value, dict | list) for value in document.values()]
        if any(scalars) and (all(scalars) or options.columns or place_of(names.LISTER, document) is not None):
            return from_records(lambda: [(1, document)], "in JSON Lines", "line", options)
    return _from_document(_part(document, options.key), options)


def has_lines(text: Text) -> bool:
    """Whether the first of several lines holds a whole value."""
    with suppress(InputError):
        return len(text.sample) > 1 and bool(next(lines_of(text)))
    return False


def lines_of(text: Text) -> Iterator[tuple[int, Any]]:
    return ((number, _decoded(line, number)) for number, line in text.filled_lines())


def document_of(text: Text) -> Any:
    return _decoded(text.whole(), 1)


def _decoded(content: str, first: int) -> Any:
    try:
        return _DECODER.decode(content)
    except json.JSONDecodeError as error:
        line = first + min(error.lineno, content.rstrip().count("\n") + 1) - 1
        raise InputError(f"line {line}, column {error.colno}: the JSON is broken: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"the JSON from line {first} on is nested past the limit, or has too long a number") from error


def _part(document: Any, key: str | None) -> Any:
    """Returns the judgements, where the document holds them under a name such as "qrels" or "test"."""
    members = document if isinstance(document, dict) else {}
    parts = [name for name, value in members.items() if _holds_judgements(value)]
    if parts and len(members) < SAMPLE and layouts.named([*members]):  # its columns hold lists
        parts = []
    if key is not None and key not in members:
        raise InputError(f"it holds no {key!r:.40}; --key may be one of: {listed(parts) or 'none'}")
    if key is None and parts and len(members.items()) > 1:
        raise several("things", parts)
    return members[key or parts[0]] if key or parts else document


def _holds_judgements(value: Any) -> bool:
    inner = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []
    is_one_query = isinstance(value, list) and all(map(_is_a_document, inner))
    return bool(inner) and not is_one_query and all(isinstance(part, dict | list) for part in inner)


def _is_a_document(part: Any) -> bool:
    """One query's list may hold objects that name no query, or pairs of a document and its score."""
    if isinstance(part, dict):
        return place_of(names.QUERY, part) is None and place_of(names.LISTED_ID, part) is not None
    return isinstance(part, list) and len(part) == 2 and isinstance(part[1], float)


def _from_document(document: Any, options: ReadOptions) -> Qrels:
    if isinstance(document, dict):
        return from_nested(document, "nested JSON", options)
    if not isinstance(document, list):
        raise InputError("the JSON holds neither an object nor a list")
    if document and all(isinstance(row, list) for row in document):
        return tables.read(Sheet.of(document, "as JSON lists"), options)
    return from_records(lambda: enumerate(document, 1), "in a JSON list", "item", options)
