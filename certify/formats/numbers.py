"""A table of numbers as they are written, with none rounded: for the vectors and the multipliers of a proof."""

import json
import re
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError
from certify.formats.sources import opened
from certify.formats.text import Text

TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
EXACT_CHARACTER = 200  # the price of each, since every number becomes a fraction

_NUMBER = re.compile(
    r"[+-]?(\d{1,4000}(/0*[1-9]\d{0,4000})?|(\d{1,4000}\.?|\.\d)\d{0,4000}([eE][+-]?\d{1,3})?)", re.ASCII
)
# A line is no title if it begins with a number, or has a cell that does.
_ROW = re.compile(r'(.*[\t;,])?[ "]*[-+\N{MINUS SIGN}]?\.?\d')


def number_in(text: str) -> int | Fraction:
    """A whole number, a fraction such as -2/3, or a decimal."""
    if not _NUMBER.fullmatch(text := text.strip().strip('"').replace("\N{MINUS SIGN}", "-")):
        raise ValueError(f"{text!r:.40} is no number")
    return value.numerator if (value := Fraction(text)).denominator == 1 else value


def exactly(array: NDArray[Any]) -> NDArray[Any]:
    """With any text in it read as numbers."""
    if array.dtype.kind not in "UO":
        return array
    try:
        read = np.vectorize(lambda entry: number_in(entry) if isinstance(entry, str) else entry, [object])
        return np.asarray(read(array))
    except ValueError as error:
        raise InputError(str(error)) from error


def table_in(path: Path) -> NDArray[Any]:
    """A row on each line, without names, after any title or header.

    The first row's tab, semicolon or comma separates, or else spaces do. Any other comma is a decimal one.
    """
    with opened(path) as content:
        return _table_of(Text(content))


def _table_of(text: Text) -> NDArray[Any]:
    text.charge(EXACT_CHARACTER * len(text.utf8))
    rows, separator, marks = list[list[int | Fraction]](), None, set[str]()
    for number, line in text.filled_lines():
        if (line := line.strip()).startswith(("#", "```")) or not (rows or _ROW.match(line)):
            continue
        separator = separator if rows else next((sign for sign in "\t;," if sign in line), None)
        marks |= {mark for mark in ".," if mark in line and mark != separator}
        if len(marks) > 1:
            raise InputError(f"line {number}: the numbers have both points and commas, so one may mark thousands")
        if line := line.rstrip(separator):
            try:
                rows.append([number_in(cell.replace(",", ".")) for cell in line.split(separator)])
            except ValueError as error:
                raise InputError(f"line {number}: {error}; the table must hold numbers alone, without names") from error
            if len(rows[-1]) != len(rows[0]):
                raise InputError(f"line {number} has {len(rows[-1])} numbers, and the first row has {len(rows[0])}")
    if not rows:
        raise InputError("no line is a row of numbers")
    return np.array(rows, dtype=object)


def lists_in(path: Path) -> NDArray[Any] | None:
    """Of a JSON list of rows that holds numbers and texts alone, and not only floats."""
    try:
        with opened(path) as content:
            rows = json.loads(Text(content).whole())
    except (ValueError, RecursionError):
        return None
    regular = isinstance(rows, list) and all(isinstance(row, list) and len(row) == len(rows[0]) for row in rows)
    kinds = {type(entry) for row in rows for entry in row} if regular else set()
    return exactly(np.array(rows, object)) if kinds <= {int, str, float} and kinds - {float} else None
