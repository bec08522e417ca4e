"""A matrix written out in full, with or without names for its rows and columns."""

from array import array
from collections import Counter
from dataclasses import replace
from functools import lru_cache, partial
from itertools import compress

import numpy as np
from scipy.sparse import csr_array

from certify.errors import InputError
from certify.formats.arrays import from_array
from certify.formats.rules import Qrels
from certify.formats.tables.fields import QUERY, grade_of, id_of, is_number, number_in, place_of, plain
from certify.formats.tables.outline import Outline, are_binary, are_distinct
from certify.formats.tables.sheet import Cells, Sheet, is_blank
from certify.options import ReadOptions

# What each format says of numbers in the first row or column that could be names: are they?
FORMATS = {"dense": None, "dense-named": True, "dense-bare": False}

HIGHEST_GRADE = 10  # of the usual scales; a larger number is more likely an id
_SUMS = {"total", "totals", "grandtotal", "sum"}


def read(sheet: Sheet, outline: Outline, options: ReadOptions) -> Qrels:
    in_doubt = FORMATS.get(options.format or "")
    if not outline.header and len(outline.body) > 1 and _starts_with_header(outline, options, in_doubt):
        outline = outline.with_header()
    named = _has_row_names(outline, in_doubt)
    documents = _names(sheet, outline, named)

    queries, starts, columns, entries = [], array("q", [0]), array("i"), array("d")
    entry, previous = lru_cache(maxsize=1024)(partial(grade_of, blank=options.blank)), 0
    for number, cells in sheet.rows_from(outline.start(sheet)):
        grades: list[float] = []
        if len(cells) > outline.width and not outline.header:
            sheet.remarks["blank cells after the last column were left out"].add(number)
        cells = sheet.fitted(number, cells, outline.width)
        try:
            queries += [id_of(cells[0])] if named else []
        except ValueError as error:
            raise sheet.error(number, error) from error
        try:
            grades.extend(map(entry, cells[named:]))
        except (ValueError, TypeError) as error:  # the cells before the faulty one have been added
            name = f" ({documents[len(grades)]!r:.40})" if documents else ""
            raise InputError(f"{sheet.unit} {number}, column {named + len(grades) + 1}{name}: {error}") from error
        if options.blank and not named and 0 < previous < number - 1:
            sheet.remarks["what is blank throughout is no query"].add(previous + 1)
        columns.extend(compress(range(len(grades)), grades))
        entries.extend(filter(None, grades))
        starts.append(len(entries))
        previous = number

    shape = (len(starts) - 1, outline.width - named)
    matrix = csr_array((np.asarray(entries), np.asarray(columns), np.asarray(starts)), shape=shape)
    sides = " and ".join(side for side, names in (("row", queries), ("column", documents)) if names)
    qrels = from_array(matrix, f"a dense matrix {f'with {sides}' if sides else 'without'} names, {sheet.kind}")
    return with_names(qrels, queries, documents).noting(*sheet.notes())


def with_names(qrels: Qrels, queries: list[str], documents: list[str]) -> Qrels:
    for side, names in (("row", queries), ("column", documents)):
        for name, count in Counter(names).most_common(1):
            if count > 1:
                raise InputError(
                    f"as a dense matrix it has {count:,} {side}s named {name!r:.40}; if it lists judgements, "
                    "pick the columns with --columns"
                )
        if names and plain(names[-1]) in _SUMS and qrels.tally.values[-1] > 1:
            raise InputError(f"its last {side}, {names[-1]!r}, seems to hold sums; delete it, or rename it if not")
    return replace(qrels, query_ids=tuple(queries) or None, document_ids=tuple(documents) or None)


def counts_up(cells: Cells) -> bool:
    """0, 1, 2 and on, or 1, 2, 3 and on."""
    numbers = list(map(number_in, cells))
    return len(cells) > 2 and numbers in (list(range(len(cells))), list(range(1, len(cells) + 1)))


def has_word_above_numbers(outline: Outline) -> bool:
    """As where a header such as `species,101,102` stands above rows whose names are numbers."""
    (corner, *names), below = outline.body[0][1][: outline.width], outline.column(0)[1:]
    is_word = str(corner).replace("_", "").replace(" ", "").isalpha() and not is_number(corner)
    return is_word and are_distinct(names) and not are_binary(names) and all(map(is_number, below))


def _starts_with_header(outline: Outline, options: ReadOptions, in_doubt: bool | None) -> bool:
    below = outline.with_header()
    corner, *names = below.names
    if is_blank(corner) and not any(map(is_blank, below.column(0))) and are_distinct(below.column(0)):
        return not (options.blank and are_binary(below.entries(0)))
    if (place_of(QUERY, [corner]) is not None and not are_binary(names)) or has_word_above_numbers(outline):
        return True
    return _are_names(below.names if is_number(corner) else names, below.entries(1), "row", in_doubt)


def _has_row_names(outline: Outline, in_doubt: bool | None) -> bool:
    if outline.width == 1:
        return False
    if outline.header and (len(outline.names) < outline.width or is_blank(outline.names[0])):
        return True
    first = outline.column(0)
    is_id = place_of((*QUERY, {"id", "name", "index", "unnamed0"}), outline.names[:1]) is not None
    return (is_id and are_distinct(first)) or _are_names(first, outline.entries(1), "column", in_doubt)


def _are_names(cells: Cells, entries: Cells, side: str, in_doubt: bool | None) -> bool:
    """Whether the first row or column holds names. Numbers do if they are distinct and stand out from the entries."""
    filled = [cell for cell in cells if not is_blank(cell)]
    if not all(map(is_number, filled)):  # a word among repeated numbers is a slip, and is reported as one
        return are_distinct(filled) or not any(map(is_number, filled))
    if not are_distinct(cells) or len(filled) < len(cells):
        return False
    if in_doubt is not None:
        return in_doubt
    largest, largest_entry = (max(filter(None, map(number_in, part)), default=0) for part in (cells, entries))
    stands_out = largest > max(largest_entry, 1) and all(str(cell).isdecimal() for cell in cells)
    if not (stands_out or counts_up(cells)):
        return False
    if are_binary(entries) and (counts_up(cells) or largest > HIGHEST_GRADE):
        return True
    raise InputError(f"its first {side} could hold names (--format dense-named) or entries (--format dense-bare)")


def _names(sheet: Sheet, outline: Outline, named: bool) -> list[str]:
    if not outline.header:
        return []
    number, names = outline.header
    lacks_corner = named and len(names) == outline.width - 1
    names = names if lacks_corner else sheet.fitted(number, names, outline.width)[named:]
    try:
        return [id_of(name) for name in names]
    except ValueError as error:
        raise sheet.error(number, f"in the header, {error}") from error
