"""Text in columns: finds the one separator of a file, and splits its lines."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, islice, takewhile

import numpy as np

from certify.errors import InputError
from certify.formats.tables.comments import STARTS, Comments, is_marked, is_sure, without_remark
from certify.formats.tables.fields import has_digit, is_number, place_of
from certify.formats.tables.outline import ends_in_grade, modal_width, named_header
from certify.formats.tables.sheet import Batch, Cells, Remarks, Row, Sheet, used
from certify.formats.text import SAMPLE, Line, Text
from certify.options import ReadOptions

SPACES = " "  # stands for any run of white space
COLONS = "::"
MOST_TITLES = 6  # lines above a header
LARGE = 2**20  # bytes, from which Arrow saves more time than it takes to load
WIDEST_FOR_ARROW = 2**15  # columns, for each of which it takes kilobytes
BLOCK, BLOCK_FOR_A_COLUMN = 2**19, 2**11  # bytes: few enough for the processor's cache, and enough to be worth a call
WIDTH = 1000  # the price of a character in the longest line of the sample, whose columns are examined in many ways

# In the order that settles a tie: a later one is more likely to occur inside an id or a number.
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", SPACES: "spaces"}
_ALLOWED = {"tsv": "\t", "beir": "\t", "csv": ";,", "trec": SPACES, "text": SPACES}
_MARKS = [mark.encode() for mark in STARTS]
_MAYBE_MARKED = re.compile(rf"(?<!\S)({'|'.join(STARTS)})")


@dataclass(frozen=True, kw_only=True)
class TextSheet(Sheet):
    text: Text
    separator: str
    comments: Comments

    def batches(self, start: int, width: int) -> Iterator[Batch]:
        """In a large file, Arrow parses each block whose lines are all plain, and `split` any other."""
        if len(self.text.utf8) < LARGE or width > WIDEST_FOR_ARROW:
            yield from super().batches(start, width)
            return
        from certify.formats.tables import arrow

        first = max(start, 1)
        for block in self.text.blocks(first, max(BLOCK, BLOCK_FOR_A_COLUMN * width)):
            if not _has_marks(block) and (columns := arrow.parsed(block, self.separator.encode(), width)):
                yield Batch(np.arange(first, first := first + len(columns[0]), dtype=np.uint32), columns)
            elif self.separator != SPACES and b'"' in block:  # a quoted cell may run into the next block
                yield from super().batches(first, width)
                return
            else:
                lines = list(enumerate(self.text.lines_in(block), first))
                first += len(lines)
                yield self.batch(split(iter(lines), self.separator, self.remarks, self.comments), width)


def sheet_of(text: Text, options: ReadOptions) -> Sheet:
    plain = list(islice((line for line in text.filled_lines() if not is_marked(line[1])), SAMPLE))
    text.charge(WIDTH * max(len(line) for _, line in plain + text.sample))
    separator = _separator(text, plain or text.sample, options)
    above = [number for number, _ in takewhile(lambda line: plain and line < plain[0], text.filled_lines())]
    comments, remarks = Comments.beside(_tried(plain, separator), max(above, default=0)), Remarks()
    return TextSheet(
        lambda: split(text.lines(), separator, remarks, comments),
        f"separated by {SEPARATORS.get(separator, 'double colons')}",
        "line",
        remarks=remarks,
        text=text,
        separator=separator,
        comments=comments,
    )


def header_with(role: Sequence[set[str]], text: Text, columns: int | None = None) -> tuple[int, str] | None:
    """In a list of ids and texts: the line that names this role among its first columns, and its separator.

    Texts hold commas, so one separates only where a header shows that it does. Only a title may stand above it.
    """
    for number, line in text.sample[:MOST_TITLES]:
        separator = next((sign for sign in "\t;," if sign in line), "\t")
        cells = [cell.strip() for cell in line.split(separator)]
        if not cells[0].isdecimal() and not is_sure(line) and place_of(role, cells[:columns]) is not None:
            return number, separator
        if not is_sure(line) and (used(cells) > 1 or (len(cells[0].split()) == 1 and has_digit(cells[0]))):
            break
    return None


def split(lines: Iterator[Line], separator: str, remarks: Remarks, comments: Comments | None = None) -> Iterator[Row]:
    spaced = separator == SPACES
    for number, line in lines:
        marked = any(map(line.__contains__, STARTS)) and _MAYBE_MARKED.search(line)
        starts = marked and is_marked(line)
        if spaced:
            cells = line.split()
        else:
            quoted = '"' in line and not (starts and is_sure(line))
            parts = _unquoted(number, line, lines, separator) if quoted else line.split(separator)
            cells = [part.strip() for part in parts]
        if starts:
            cells = (comments or Comments()).kept(number, line, cells, spaced, remarks)
        elif marked:
            cells = without_remark(number, cells, spaced, remarks)
        if any(cells):
            yield number, cells


def _has_marks(block: bytes) -> bool:
    """Most files lack even the last byte of each mark, which is the quickest to look for."""
    return any(mark[-1] in block and mark in block for mark in _MARKS) and bool(_MAYBE_MARKED.search(block.decode()))


def _unquoted(number: int, line: str, rest: Iterator[Line], separator: str) -> list[str]:
    """A quoted cell may go on over the next lines, but only by the strict rules: a stray quote must not eat them."""
    if separator == COLONS:  # csv takes one character, and no text holds this one
        lines = ((at, following.replace(COLONS, "\1")) for at, following in rest)
        return [cell.replace("\1", COLONS) for cell in _unquoted(number, line.replace(COLONS, "\1"), lines, "\1")]
    taken = [line]

    def continued() -> Iterator[str]:
        yield line
        for _, following in rest:
            taken.append(following)
            yield following

    try:
        return next(csv.reader(continued(), delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error as error:
        if len(taken) == 1 and line.count('"') % 2 == 0:
            with suppress(csv.Error):
                return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        raise InputError(f"line {number}: a quoted cell does not end as it should: {error}") from error


def _tried(sample: Iterable[Line], separator: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(InputError):  # the sample may end inside a quoted cell; a real fault is met again in reading
        rows.extend(split(iter(sample), separator, Remarks()))
    return rows


def _separator(text: Text, plain: list[Line], options: ReadOptions) -> str:
    """The one that shows a header, else the one under which the most lines are alike."""
    allowed = _ALLOWED.get(options.format or "", SEPARATORS)
    if options.format not in _ALLOWED and 2 * sum(_has_only_colons(line) for _, line in plain) > len(plain):
        return COLONS
    for separator in allowed:
        if named_header(_tried(text.sample, separator), options):
            return separator
    splits = {separator: _tried(plain, separator) for separator in allowed}
    tables = {separator: [cells for _, cells in rows] for separator, rows in splits.items()}
    if len(tables) > 1 and any(_has_only_decimal_commas(tables.get(separator, [])) for separator in (";", SPACES)):
        del tables[","]
    words = tables.pop(SPACES, [])
    if not tables:
        return SPACES
    best = max(tables, key=lambda separator: _merit(separator, tables[separator]))
    table = list(dropwhile(lambda cells: len(cells) == 1 and not ends_in_grade(cells[0].split()), tables[best]))
    if words and table:  # a title is left out, as it may have as many words as the table has columns
        return _against_spaces(best, table, words[-len(table) :])
    return SPACES if words else best


def _has_only_colons(line: str) -> bool:
    """They are part of some ids, so they separate only where nothing else could."""
    cells = line.split(COLONS)
    return len(cells) > 1 and not any(re.search(r"[\s;|,]", cell.strip()) for cell in cells[:2])


def _merit(separator: str, table: list[Cells]) -> tuple[int, bool, int]:
    """A tab is seldom part of an id, so tabs need no grades to vouch for them."""
    with_grade, alike = _agreement(table)
    return alike, separator == "\t", with_grade


def _against_spaces(separator: str, table: list[Cells], words: list[Cells]) -> str:
    """Spaces split every file, so they win only where they do better than the separator."""
    (with_grade, alike), (words_with_grade, alike_words) = _agreement(table), _agreement(words)
    width, most = modal_width(table), modal_width(words)
    if not alike or (words_with_grade >= with_grade and alike_words > alike):
        return SPACES
    if words_with_grade < len(words) or width == most or any(cell.endswith(separator) for cell in words[0]):
        return separator
    if table[0][0] == "" != table[-1][0]:  # the blank corner of a matrix with names
        return separator
    padded = sum(any(cell == "" or "  " in cell for cell in cells[: used(cells)]) for cells in table)
    if separator == "\t" and 2 * padded > len(table):
        return SPACES if most == 4 or with_grade < words_with_grade else separator  # white space that aligns columns
    if width == 2 and most == 4 and all(cells[1].upper() in ("0", "Q0") for cells in words):
        return SPACES
    if (width == 2 and most <= 4) or (separator == "\t" and (width, most) == (3, 4)):
        format = "tsv" if separator == "\t" else "csv"
        raise InputError(
            f"it could be {most} columns separated by spaces (--format text), or {width} separated by "
            f"{SEPARATORS[separator]} with spaces in the ids (--format {format}); "
            "say which, or add a header"
        )
    return separator


def _agreement(table: list[Cells]) -> tuple[int, int]:
    """Of the lines of the most common width: how many look like judgements, and how many are split at all."""
    width = modal_width(table)
    alike = [cells for cells in table if max(used(cells), 2) <= width <= len(cells)]
    return sum(map(ends_in_grade, alike)), len(alike)


def _has_only_decimal_commas(table: list[Cells]) -> bool:
    """In a row of two cells both must be numbers, for `q 1,5` may be a pair."""
    rows = [cells for cells in table if any("," in cell for cell in cells)]
    numbers = (cell for cells in rows for cell in cells if len(cells) == 2 or "," in cell)
    return min(map(len, rows), default=0) > 1 and all(is_number(cell) and cell[-1] != "," for cell in numbers)
