"""Decides whether a sheet lists judgements or is a dense matrix, and refuses one that could be either."""

import re
from typing import NoReturn

from certify.errors import InputError
from certify.formats.rules import Qrels
from certify.formats.tables import dense, qrels
from certify.formats.tables.fields import (
    DOCUMENT,
    GRADE,
    QUERY,
    RUN,
    Places,
    chosen_fields,
    is_number,
    listed,
    number_in,
    place_of,
    refuse_run,
)
from certify.formats.tables.outline import Outline, are_binary, are_distinct, named_header, outline_of
from certify.formats.tables.sheet import Cells, Sheet, is_blank, used
from certify.options import ReadOptions

JUDGEMENT_FORMATS = ("qrels", "trec", "beir", "pairs", "triples")
POSITIONS = {2: (0, 1), 3: (0, 1, 2), 4: (0, 2, 3)}

_PICK = "pick the columns with --columns QUERY,DOCUMENT[,GRADE]"


def read(sheet: Sheet, options: ReadOptions) -> Qrels:
    if not sheet.sample:
        raise InputError("it holds no judgements")
    if options.columns:
        return qrels.read(sheet, *_chosen(sheet, options.columns, options), options)
    if options.format not in dense.FORMATS and (found := named_header(sheet.sample, options)):
        refuse_run(found[0].names)
        return qrels.read(sheet, *found, options)

    if options.blank is None or not all(is_blank(cell) or is_number(cell) for _, row in sheet.sample for cell in row):
        sheet = sheet.without_margin()
    outline = outline_of(sheet, keep_blanks=options.blank is not None)
    if not outline.body:
        raise InputError("it holds no judgements")
    if options.format in dense.FORMATS:
        return dense.read(sheet, outline, options)
    if options.format in JUDGEMENT_FORMATS:
        return qrels.read(sheet, *_by_position(sheet, outline), options)

    _refuse_lookalikes(outline)
    if (not options.graph or outline.width > 2) and _is_dense(outline):
        return dense.read(sheet, outline, options)
    return _as_surely_judgements(sheet, outline, options)


def _chosen(sheet: Sheet, columns: tuple[str, ...], options: ReadOptions) -> tuple[Outline, Places]:
    if options.format in dense.FORMATS:
        raise InputError(f"--columns picks from a list of judgements, and does not go with --format {options.format}")
    found = named_header(sheet.sample, options)
    outline = found[0] if found else _with_plain_header(outline_of(sheet, keep_blanks=False), columns)
    names = outline.names or [""] * outline.width
    if not (places := chosen_fields(columns, names)):
        has = f": {listed(names)}" if outline.header else " and no header"
        raise InputError(f"--columns {','.join(columns)} does not fit: it has {outline.width} columns{has}")
    return outline, places


def _with_plain_header(outline: Outline, columns: tuple[str, ...] = ("1", "2")) -> Outline:
    """With the first row as its header, if that has words in the columns where all others have numbers."""
    if len(outline.body) > 1 and not outline.header and (places := chosen_fields(columns, outline.body[0][1])):
        headed = outline.with_header()
        if all(not _has_digit(outline.body[0][1][at]) and all(map(is_number, headed.column(at))) for at in places):
            return headed
    return outline


def _by_position(sheet: Sheet, outline: Outline) -> tuple[Outline, Places]:
    if outline.width not in POSITIONS:
        raise InputError(
            f"{sheet.unit} {outline.body[0][0]} is no judgement: expected 'query document', 'query document grade' "
            f"or 'query iteration document grade'; or {_PICK}"
        )
    if outline.header and len(outline.names) < outline.width:
        raise sheet.error(outline.header[0], f"expected {outline.width} columns, and found {len(outline.names)}")
    return _with_plain_header(outline) if outline.width == 2 else outline, POSITIONS[outline.width]


def _refuse_lookalikes(outline: Outline) -> None:
    first = outline.body[0][1]
    names = outline.names or ([] if any(map(is_number, first)) or len(first) == 2 else first)
    if used(first) == 6 and ({str(cell).upper() for cell in outline.column(1)} == {"Q0"} or _ends_like_a_run(first)):
        raise InputError(RUN)
    if place_of(QUERY, names) is not None and place_of(DOCUMENT, names) is not None:
        refuse_run(names)
        raise InputError(f"among {listed(names)} none is known as the grade; {_PICK}, or pass --format dense")


def _ends_like_a_run(cells: Cells) -> bool:
    """A rank, a score and a system's name."""
    return (
        cells[0] != ""
        and cells[1] == "0"
        and is_number(cells[4])
        and not (are_binary(cells[3:5]) or is_number(cells[5]))
    )


def _is_dense(outline: Outline) -> bool:
    """Only a table of two to four columns can be judgements as well. Raises InputError where it could be either."""
    width, cells = outline.width, outline.entries(0)
    if are_binary(cells) or width == 1:
        return are_binary(cells)
    if width not in POSITIONS:
        return 2 * sum(map(is_number, cells)) > len(cells)
    if not outline.header and len(outline.body) > 1 and is_blank(outline.body[0][1][0]):
        if all((number_in(cell) or 0) > dense.HIGHEST_GRADE for cell in outline.column(1)):
            _either(outline)  # the blank may be a missing id
        outline = outline.with_header()
    return _is_dense_below_header(outline) if outline.header else _is_dense_without_header(outline)


def _is_dense_below_header(outline: Outline) -> bool:
    queries, entries = outline.column(0), outline.entries(1)
    if not (are_distinct(queries) and all(map(is_number, entries))):
        return False
    if are_binary(entries) or is_blank(outline.names[0]) or len(outline.names) < outline.width:
        return True
    return (outline.width == 4 and not all(map(is_number, queries))) or _either(outline)


def _is_dense_without_header(outline: Outline) -> bool:
    """The first row may still be a header, one with numbers in it."""
    queries, below = outline.column(0), outline.with_header()
    if not below.body:
        return False
    corner, *names = below.names
    unlike_entries = are_distinct(names) and not any(are_binary([name]) for name in names)
    if are_binary(below.entries(0)) and (unlike_entries or dense.counts_up(below.names)):
        return (unlike_entries and len(below.body) > 1) or _either(outline)
    if not are_distinct(queries):
        return False
    if are_binary(outline.entries(1)):  # but `a 0 0 1` is a TREC line about the document 0
        return (outline.width, set(map(str, outline.column(1)))) != (4, {"0"}) and _either(outline)
    if are_binary(below.entries(1)) and (unlike_entries or dense.counts_up(names)):
        return place_of(QUERY, [corner]) is not None or _either(outline)
    if dense.has_word_above_numbers(outline) and all(map(is_number, below.entries(1))):
        _either(outline)
    return all(is_number(cell) and re.search("[.,]", str(cell)) for cell in outline.entries(0)) and _either(outline)


def _either(outline: Outline) -> NoReturn:
    fields = {2: "query, document", 3: "query, document, grade", 4: "query, iteration, document, grade"}
    raise InputError(
        f"it could be a dense matrix (--format dense), or judgements of {fields[outline.width]} "
        f"(--format qrels, or {_PICK})"
    )


def _as_surely_judgements(sheet: Sheet, outline: Outline, options: ReadOptions) -> Qrels:
    """Reads the columns by their position, unless something suggests that they mean something else."""
    outline, places = _by_position(sheet, outline)
    number, first = outline.body[0]
    if outline.header:
        roles = [place_of(role, outline.names) for role in (QUERY, DOCUMENT, GRADE)]
        in_order = all(role in (None, place) for role, place in zip(roles, places, strict=False))
        if outline.width == 4 or not in_order or any(map(_has_digit, outline.names)):
            raise sheet.error(outline.header[0], f"{listed(outline.names)} is no judgement or known header; {_PICK}")
    elif outline.width == 2 and _could_be_header(outline):
        doubt = f"{listed(first)} could be a header (name it with --columns) or a pair (--format pairs)"
        raise sheet.error(number, doubt)
    elif outline.width == 2 and len(outline.body) == 1 and not any(map(_has_digit, first)):
        raise InputError(f"{sheet.unit} {number} is no judgement, unless it is a lone pair (--format pairs)")
    elif outline.width == 4 and all(map(is_number, outline.entries(1))):
        iterations, documents = ({str(cell) for cell in outline.column(place)} for place in (1, 2))
        if len(iterations) > len(documents):
            raise InputError(
                "as TREC qrels (--format trec) it has more iterations than documents"
                f"{'' if any(map(number_in, outline.column(3))) else ', and no positive'}; "
                "for another order pick the columns, as with --columns 1,2 or --columns 1,2,3"
            )
    judged = qrels.read(sheet, outline, places, options)
    could_be_grades = outline.width > 2 and all(str(cell) in set("0123456789") for cell in outline.entries(0))
    return judged.noting("if these digits are a matrix of grades, pass --format dense") if could_be_grades else judged


def _could_be_header(pairs: Outline) -> bool:
    """Whether the first pair has a usual name of a column, or is all words above ids with digits."""
    below = pairs.with_header()
    if any(place_of(role[:2], below.names) is not None for role in (QUERY, DOCUMENT)):
        return True
    numbered = any(all(map(_has_digit, below.column(place))) for place in (0, 1))
    return len(below.body) > 1 and numbered and not any(map(_has_digit, below.names))


def _has_digit(cell: object) -> bool:
    return any(map(str.isdigit, str(cell)))
