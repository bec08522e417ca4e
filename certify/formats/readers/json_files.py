"""JSON Lines as in MTEB, and whole JSON documents.

{"query-id": "q", "corpus-id": "d", "score": 1}     on each line, or in a list
{"q": {"d": 1}} or {"q": ["d"]}                     nested, perhaps below the name of a split
{"query-id": ["q"], "corpus-id": ["d"], ...}        by columns, as pandas writes a frame
[["q", "d", 1]] or [[0, 1], [1, 0]]                 rows, as in any other table
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from certify.errors import InputError
from certify.formats.nested import from_nested
from certify.formats.qrels import Qrels
from certify.formats.records import from_plain_lines, from_records
from certify.formats.tables import delimited, detection, layouts
from certify.formats.tables.cell_lists import DOCUMENT_ID
from certify.formats.tables.fields import QUERY, Members, listed, place_of
from certify.formats.tables.sheet import Sheet, cell_of
from certify.formats.text import Text
from certify.options import ReadOptions

_START = re.compile(r"""[\s\[]*\{\s*(["'}]|$)|\s*\[\s*(\[\s*(["\[]|[-\d.]+\s*[,\]]|true|false|$)|\]?\s*$)""")
_ROW = re.compile(r'\s*\[\s*["\d-][^\t\[\]]*\]\s*')
_CELLS = re.compile(r"[}\]]\t[^\s,}\]]")
_DECODER = json.JSONDecoder(object_pairs_hook=Members)


def recognises(text: Text) -> bool:
    """A stray line above the JSON is better reported by this reader. A tab gives away an id that looks like JSON."""
    return _has_a_row_on_each_line(text) or any(
        _START.match(line) and not _CELLS.search(line) for _, line in text.sample[:3]
    )


def read(text: Text, options: ReadOptions) -> Qrels:
    if _has_a_row_on_each_line(text):
        return _from_document([row for _, row in objects(text)], options)
    if options.format in ("jsonl", "mteb") or _has_a_value_on_each_line(text):
        is_large, (_, first) = len(text.utf8) >= delimited.LARGE, next(objects(text))
        plain = is_large and from_plain_lines(text, first, "MTEB JSONL", options)
        return plain or from_records(objects(text), "MTEB JSONL", "line", options)
    try:
        document = _DECODER.decode(text.whole())
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: the JSON is broken: {error.msg}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"the JSON that starts on line {text.sample[0][0]} {_past_limits(error)}") from error
    is_record = isinstance(document, Members) and any(isinstance(value, str | int) for _, value in document)
    if is_record and not options.key and place_of(layouts.QUERY_OF_LISTS, dict(document)) is not None:
        return from_records([(1, document)], "MTEB JSONL", "line", options)
    return _from_document(_part(document, options.key), options)


def objects(text: Text) -> Iterator[tuple[int, Any]]:
    for number, line in text.filled_lines():
        try:
            yield number, _DECODER.decode(line)
        except json.JSONDecodeError as error:
            raise InputError(f"line {number} is not one whole JSON object: {error.msg}") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"line {number} {_past_limits(error)}") from error


def _past_limits(error: Exception) -> str:
    return "is nested past the limit" if isinstance(error, RecursionError) else "holds a number past the limit"


def _has_a_row_on_each_line(text: Text) -> bool:
    return len(text.sample) > 1 and all(_ROW.fullmatch(line) for _, line in text.sample[:3])


def _has_a_value_on_each_line(text: Text) -> bool:
    first = text.sample[0][1].strip()
    return len(text.sample) > 1 and first[0] != "[" and (first[0] != "{" or first.count("{") <= first.count("}"))


def _part(document: Any, key: str | None) -> Any:
    """The judgements, where the document holds them under a name such as "qrels" or "test"."""
    members = dict(document) if isinstance(document, Members) else {}
    parts = [name for name, value in members.items() if _holds_judgements(value)]
    if key is not None and key not in members:
        raise InputError(f"it holds no {key!r:.40}; --key may be one of: {listed(parts) or 'none'}")
    if key is None and parts and not len(members) == len(document) == 1:
        raise InputError(f"it holds judgements under names ({listed(parts)}); pick one with --key")
    return members[key or parts[0]] if key or parts else document


def _holds_judgements(value: Any) -> bool:
    inner = [part for _, part in value] if isinstance(value, Members) else value if isinstance(value, list) else []
    if isinstance(value, list) and inner and all(map(_is_a_document, inner)):
        return False
    return bool(inner) and all(isinstance(part, Members | list) for part in inner)


def _is_a_document(part: Any) -> bool:
    """One query's list may hold objects that name no query, or pairs of a document and its score."""
    if isinstance(part, Members):
        return place_of(QUERY, dict(part)) is None and place_of(DOCUMENT_ID, dict(part)) is not None
    return isinstance(part, list) and len(part) == 2 and isinstance(part[1], float)


def _from_document(document: Any, options: ReadOptions) -> Qrels:
    if isinstance(document, Members):
        nested = [isinstance(value, Members | list) for _, value in document]
        if not all(nested) and (options.columns or not any(nested)):
            return from_records([(1, document)], "MTEB JSONL", "line", options)
        return from_nested(document, "nested JSON", options)
    if not isinstance(document, list):
        raise InputError("the JSON holds neither an object nor a list")
    if document and all(isinstance(row, list) for row in document):
        rows = [(number, list(map(cell_of, row))) for number, row in enumerate(document, 1)]
        if empty := [number for number, cells in rows if not cells]:
            raise InputError(f"row {empty[0]} is empty")
        return detection.read(Sheet(lambda: iter(rows), "as JSON lists"), options)
    return from_records(enumerate(document, 1), "a JSON list of judgements", "item", options)
