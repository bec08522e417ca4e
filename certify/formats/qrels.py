"""Judgements in columns: TREC qrels (query, iteration, document, grade) and BEIR's TSV (query, document, grade)."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial

from certify.errors import InputError
from certify.formats.judgements import Judgements, grade_of, id_of, named_fields
from certify.formats.reading import Reading
from certify.formats.text import Lines

Split = Callable[[str], list[str]]

# Lines that are looked at to find the header and the separator.
SAMPLE = 20
_ENTRY = re.compile(r"[+-]?[01](\.0*)?(e\+?0+)?")
POSITIONS = {3: (0, 1, 2), 4: (0, 2, 3)}


@dataclass(frozen=True)
class Table:
    split: Split
    width: int
    places: tuple[int, int, int]
    start: int  # the first line of data, among the lines that are not blank
    format: str


def read(lines: Lines) -> Reading:
    table = _with_header(lines) or _without_header(lines)
    judgements, grade = Judgements(), lru_cache(maxsize=1024)(grade_of)
    header = table.split(lines[table.start - 1][1]) if table.start else None
    query, document, score = table.places
    for number, line in lines[table.start :]:
        try:
            fields = table.split(line)
            if not any(fields) or fields == header:  # a spreadsheet's empty row, or two files joined
                continue
            if len(fields) != table.width:
                raise ValueError(f"expected {table.width} columns, and found {len(fields)}")
            judgements.add(id_of(fields[query]), id_of(fields[document]), grade(fields[score]))
        except (ValueError, csv.Error) as error:
            raise InputError(f"line {number}: {error}") from error

    titles = [f"the text above the header on line {lines[table.start - 1][0]} was left out"] * (table.start > 1)
    reading = judgements.reading(table.format, titles)
    if not header:
        _refuse_lookalikes(reading, table, lines)
    return reading


def _delimited(separator: str, line: str) -> list[str]:
    """The fields, unquoted and trimmed, without the empty ones that spreadsheets add at the end."""
    if '"' in line:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    else:
        fields = line.split(separator)
    fields = [field.strip() for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


_SPLITS: dict[str, Split] = {
    "BEIR TSV": partial(_delimited, "\t"),
    "qrels, separated by semicolons": partial(_delimited, ";"),
    "qrels, separated by commas": partial(_delimited, ","),
    "TREC qrels": str.split,
}


def _tried(split: Split, lines: Lines) -> Iterator[list[str]]:
    for _, line in lines:
        try:
            yield split(line)
        except csv.Error:
            yield [line]


def _with_header(lines: Lines) -> Table | None:
    for format, split in _SPLITS.items():
        for place, names in enumerate(_tried(split, lines[:SAMPLE])):
            above = _tried(split, lines[:place])
            # A line above that could be a judgement is no title, and is never dropped as one.
            if (places := named_fields(names)) and not any(map(_ends_in_grade, above)):
                return Table(split, len(names), places, place + 1, format)
    return None


def _without_header(lines: Lines) -> Table:
    """The separator under which the most lines look like judgements. Tabs win a tie, and spaces come next."""

    def fitting(format: str) -> list[int]:
        rows = _tried(_SPLITS[format], lines[:SAMPLE])
        return [len(fields) for fields in rows if len(fields) in POSITIONS and _ends_in_grade(fields)]

    def agreement(format: str) -> int:
        return max(map(fitting(format).count, POSITIONS))

    tabs, semicolons, commas, spaces = _SPLITS
    format = max((tabs, spaces, semicolons, commas), key=agreement)
    if widths := fitting(format):
        width = max(widths, key=widths.count)
        if format == tabs and all(len(line.split()) == 4 for _, line in lines) and width == 3:
            raise InputError("it could be TREC qrels, or TSV with spaces in its ids; add a header or use one separator")
        return Table(_SPLITS[format], width, POSITIONS[width], 0, spaces if width == 4 and format == tabs else format)

    number, fields = lines[0][0], lines[0][1].split()
    if len(fields) == 6 and fields[1].upper() == "Q0":
        raise InputError("it is a TREC run, which holds a system's scores and no judgements; pass the qrels")
    raise InputError(
        f"line {number} is no judgement: expected 'query iteration document grade' or 'query document grade'"
    )


def _ends_in_grade(fields: list[str]) -> bool:
    try:
        grade_of(fields[-1] if len(fields) >= 3 else None)
    except ValueError:
        return False
    return True


def _refuse_lookalikes(reading: Reading, table: Table, lines: Lines) -> None:
    """Files that parse as qrels, but almost surely are something else."""
    matrix = reading.matrix
    if len(lines) > 1 and all(_ENTRY.fullmatch(field) for _, line in lines for field in table.split(line)):
        raise InputError("it holds only 0, 1 and -1, like a dense matrix; save that as .npy, or give qrels a header")
    if table.width == 4 and matrix.positives.nnz == 0 and matrix.shape[1] == 1 < len(lines):
        raise InputError(
            "as TREC qrels it has one document and no positive; the order is query, iteration, document, grade"
        )
