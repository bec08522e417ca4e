"""Matrix Market. The parser is our own, so that a missing, surplus or malformed entry is named by its line."""

import json
import re
from array import array
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from certify.errors import InputError
from certify.formats.arrays import from_array
from certify.formats.limits import require_shape
from certify.formats.qrels import Qrels
from certify.formats.text import Text
from certify.options import ReadOptions

_BANNER = re.compile(
    r"\s*%+\s*matrixmarket\s+matrix\s+(coordinate|array)\s+(pattern|real|double|integer|unsigned-integer)"
    r"\s+(general|symmetric|skew-symmetric|hermitian)\s*"
)
# A comment such as `% query-id "q7"` names the next row, and `% document-id "d3"` the next column.
_ID = re.compile(r'% (query|document)-id ("(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+")\s*')


def read(text: Text, options: ReadOptions) -> Qrels:
    ids: dict[str, list[str]] = {"query": [], "document": []}
    for _, comment in takewhile(lambda line: line[1].startswith("%"), text.filled_lines()):
        if found := _ID.fullmatch(comment):
            ids[found[1]].append(json.loads(found[2]))
    return _numbers(text).named(ids["query"], ids["document"])


def _numbers(text: Text) -> Qrels:
    number, first = text.sample[0]
    if not (banner := _BANNER.fullmatch(first.lower())):
        raise InputError(f"line {number} is not the banner of a Matrix Market matrix of real numbers")
    layout, field, symmetry = banner.groups()
    lines = ((number, words) for number, line in text.lines() if (words := line.split()) and words[0][0] != "%")

    number, sizes = next(lines, (number + 1, []))
    if len(sizes) != (3 if layout == "coordinate" else 2) or not all(re.fullmatch("[0-9]{1,30}", n) for n in sizes):
        raise InputError(f"line {number} should give the numbers of rows, columns and, unless dense, entries")
    require_shape(shape := (int(sizes[0]), int(sizes[1])))
    if symmetry != "general" and shape[0] != shape[1]:
        raise InputError(f"line {number}: a {symmetry} matrix must be square")

    skew = symmetry == "skew-symmetric"
    if layout == "coordinate":
        rows, columns, values = _entries(lines, int(sizes[2]), shape, has_value=field != "pattern")
    else:  # column by column, and only the lower triangle of a symmetric matrix
        stored = shape[0] * shape[1] if symmetry == "general" else shape[0] * (shape[0] + (-1 if skew else 1)) // 2
        values = _entries(lines, stored, (), has_value=True)[2]
        if symmetry == "general":
            return from_array(values.reshape(shape, order="F"), "Matrix Market")
        columns, rows = np.triu_indices(shape[0], int(skew))

    entries: Any = coo_array((values, (rows, columns)), shape=shape)
    if symmetry == "general":
        return from_array(entries > 0 if field == "pattern" else entries, "Matrix Market")
    off = rows != columns
    entries = entries + coo_array(((-1 if skew else 1) * values[off], (columns[off], rows[off])), shape=shape)
    qrels = from_array(entries > 0 if field == "pattern" else entries, "Matrix Market")
    return qrels.noting(f"it is {symmetry}, so each entry off the diagonal is mirrored")


def _entries(lines: Iterator[tuple[int, list[str]]], promised: int, shape: tuple[int, ...], has_value: bool) -> Any:
    """Rows and columns from 0, and values. Without a `shape`, lines hold values only."""
    rows, columns, values = array("i"), array("i"), array("d")
    width = len(shape) + has_value
    for number, words in lines:
        try:
            if len(words) != width:
                raise ValueError(f"expected {width} numbers, and found {len(words)}")
            if shape:
                row, column = int(words[0]), int(words[1])
                if not (1 <= row <= shape[0] and 1 <= column <= shape[1]):
                    raise ValueError(f"the entry is outside the shape {shape}, where indices count from 1")
                rows.append(row - 1)
                columns.append(column - 1)
            values.append(float(words[-1].replace(",", ".")) if has_value else 1.0)
        except ValueError as error:
            raise InputError(f"line {number}: {error!s:.120}") from error
    if len(values) != promised:
        raise InputError(f"its header promises {promised:,} entries, and it holds {len(values):,}")
    return np.asarray(rows), np.asarray(columns), np.asarray(values)
