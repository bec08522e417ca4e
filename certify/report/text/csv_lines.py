"""Records as CSV, in which users' text stays text."""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

# A spreadsheet runs a cell that starts with one of these as a formula.
_FORMULA = ("=", "+", "-", "@", "\t", "\r")


class _Line:
    write = str


def csv_lines(records: Iterable[Mapping[str, Any]], columns: Sequence[str] = ()) -> Iterator[str]:
    """The columns are by default the first record's keys. Numbers have all their digits, so bounds stay true."""
    writer = csv.writer(_Line)
    if columns:
        yield writer.writerow(map(_cell, columns))
    for record in records:
        if not columns:
            yield writer.writerow(map(_cell, columns := list(record)))
        yield writer.writerow(_cell(record[column]) for column in columns)


def _cell(value: object) -> object:
    if isinstance(value, str) and value.startswith(_FORMULA):
        return f"'{value}"
    return None if isinstance(value, float) and math.isnan(value) else value
