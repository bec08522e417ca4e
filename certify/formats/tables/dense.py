"""A matrix written out in full, with or without names for its rows and columns."""

import math
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from certify.errors import InputError
from certify.formats.id_arrays import from_numbers
from certify.formats.limits import require_entries
from certify.formats.qrels import Qrels
from certify.formats.tables.columns import Column
from certify.formats.tables.fields import (
    DENSE_FORMATS,
    HIGHEST_GRADE,
    QUERY,
    grade_of,
    id_of,
    is_number,
    number_in,
    place_of,
    plain,
)
from certify.formats.tables.outline import Outline, are_binary, are_distinct
from certify.formats.tables.sheet import Batch, Cells, Sheet, is_blank
from certify.options import ReadOptions

_SUMS = {"total", "totals", "grandtotal", "sum"}


def read(sheet: Sheet, outline: Outline, options: ReadOptions) -> Qrels:
    in_doubt = DENSE_FORMATS.get(options.format or "")
    if outline.is_open(options) and len(outline.body) > 1 and _starts_with_header(outline, options, in_doubt):
        outline = outline.with_header()
    named = _has_row_names(outline, in_doubt)
    documents = _names(sheet, outline, named)
    for number, cells in outline.body:
        if len(cells) > outline.width and not outline.header:
            sheet.remarks["blank cells after the last column were left out"].add(number)

    queries, blocks, numbers, entries = list[str](), list[Any](), list[int](), 0
    for batch in sheet.batches(outline.start(sheet), outline.width):
        queries += _queries(sheet, batch) if named else []
        blocks.append(csr_array(_entries(sheet, batch, named, documents, options.blank)))
        numbers.extend(batch.numbers)
        require_entries(entries := entries + blocks[-1].nnz)
    if options.blank and not named:
        for number in (above + 1 for above, below in pairwise(numbers) if below > above + 1):
            sheet.remarks["what is blank throughout is no query"].add(number)

    matrix = vstack(blocks, format="csr")
    sides = " and ".join(side for side, names in (("row", queries), ("column", documents)) if names)
    format = f"a dense matrix {f'with {sides}' if sides else 'without'} names, {sheet.kind}"
    is_named = bool(queries and documents) and not counts_up(documents)
    is_plain = 2 * matrix.nnz < math.prod(matrix.shape) and not options.top_k  # zeros show that these are entries
    qrels = from_numbers(matrix if is_plain else matrix.toarray(), format, options, is_named)
    return with_names(qrels, queries, documents).noting(*sheet.notes())


def _queries(sheet: Sheet, batch: Batch) -> list[str]:
    column = Column.joined([batch.column(0)])
    ids = column.converted(id_of, lambda row, cause: sheet.error(batch.numbers[row], cause))
    return [ids[code] for code in column.codes.tolist()]


def _entries(sheet: Sheet, batch: Batch, named: bool, documents: list[str], blank: str | None) -> NDArray[np.float64]:
    def error(cell: int, cause: Exception) -> InputError:
        row, column = divmod(cell, len(batch.columns) - named)
        name = f" ({documents[column]!r:.40})" if documents else ""
        return InputError(f"{sheet.unit} {batch.numbers[row]}, column {named + column + 1}{name}: {cause}")

    cells = Column.joined([batch.cells(named)])
    scale = np.array(cells.converted(partial(grade_of, blank=blank), error)) if cells.scale is None else cells.scale
    return np.asarray(scale[cells.codes]).reshape(-1, len(batch.columns) - named)


def with_names(qrels: Qrels, queries: list[str], documents: list[str]) -> Qrels:
    """Where the cells were read as documents by number, the columns' names are those of no document."""
    documents = documents if qrels.is_array else []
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
    if side == "row" and counts_up(cells) and len(cells) > max(largest_entry + 2, 4):  # far past the grades
        return True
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
