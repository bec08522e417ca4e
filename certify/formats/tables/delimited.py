"""Text in columns: finds the one separator of a file, and splits its lines."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import dropwhile, islice

from certify.errors import InputError
from certify.formats.tables.fields import is_number, named_fields
from certify.formats.tables.outline import ends_in_grade, modal_width, named_header
from certify.formats.tables.sheet import Batch, Cells, Remarks, Row, Sheet, used
from certify.formats.text import Line, Text
from certify.options import ReadOptions

SPACES = " "  # stands for any run of white space
BLOCK = 2**16  # characters, few enough to stay in the processor's cache

# In the order that settles a tie: a later one is more likely to occur inside an id or a number.
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", SPACES: "spaces"}
_ALLOWED = {"tsv": "\t", "beir": "\t", "csv": ";,", "trec": SPACES, "text": SPACES}
_COMMENT = ("# ", "% ", "#\n", "%\n", "##", "%%")


@dataclass(frozen=True, kw_only=True)
class TextSheet(Sheet):
    text: Text
    separator: str

    def batches(self, start: int, width: int) -> Iterator[Batch]:
        """Splits a whole block of lines at once where none of them is special, which makes large files quick."""
        if self.separator != SPACES and b'"' in self.text.utf8:  # a quoted cell may run into the next block
            yield from super().batches(start, width)
            return
        stream = self.text.stream()
        first = 1 + sum(1 for _ in islice(stream, max(start - 1, 0)))
        while block := (stream.read(BLOCK) + stream.readline()):
            block = block.removesuffix("\n") + "\n"
            numbers = range(first, first := first + block.count("\n"))
            if cells := _plain_cells(block, self.separator, width, len(numbers)):
                yield Batch(numbers, cells, width)
            else:
                yield self.batch(split(enumerate(io.StringIO(block), numbers[0]), self.separator, self.remarks), width)


def sheet_of(text: Text, options: ReadOptions) -> Sheet:
    allowed = _ALLOWED.get(options.format or "", SEPARATORS)
    separator, remarks = _separator({sign: _tried(text.sample, sign) for sign in allowed}, options), Remarks()
    kind = f"separated by {SEPARATORS[separator]}"
    return TextSheet(
        lambda: split(text.lines(), separator, remarks), kind, "line", remarks=remarks, text=text, separator=separator
    )


def _plain_cells(block: str, separator: str, width: int, lines: int) -> Cells | None:
    """The cells, if no line is a comment and each has `width` filled cells. NUL, which no text holds, ends a line."""
    if block.startswith(("#", "%")) or "\n#" in block or "\n%" in block:
        return None
    marked = block.replace("\n", f"{separator}\0{separator}")
    cells = marked.split() if separator == SPACES else list(map(str.strip, marked[:-1].split(separator)))
    has_blanks = separator != SPACES and not all(cells)
    if has_blanks or len(cells) != lines * (width + 1) or cells[width :: width + 1].count("\0") != lines:
        return None
    del cells[width :: width + 1]
    return cells


def split(lines: Iterator[Line], separator: str, remarks: Remarks) -> Iterator[Row]:
    for number, line in lines:
        if line.startswith(_COMMENT):
            cells = _commented(number, line, separator, remarks)
        elif separator == SPACES:
            cells = line.split()
        else:
            parts = _unquoted(number, line, lines, separator) if '"' in line else line.split(separator)
            cells = [part.strip() for part in parts]
        if any(cells):
            yield number, cells


def _commented(number: int, line: str, separator: str, remarks: Remarks) -> Cells:
    """Nothing, unless the line is a header behind a comment sign, or a full judgement whose id starts with one."""
    cells = line.split() if separator == SPACES else [part.strip() for part in line.split(separator)]
    names = cells[1:] if separator == SPACES else cells
    if len(names) <= 4 and named_fields(names):
        return names
    if separator != SPACES and ends_in_grade(cells):
        remarks["what starts like a comment but ends in a number was read as data"].add(number)
        return cells
    remarks["comments were left out"].add(number)
    return []


def _unquoted(number: int, line: str, rest: Iterator[Line], separator: str) -> list[str]:
    """A quoted cell may go on over the next lines, but only by the strict rules: a stray quote must not eat them."""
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


def _separator(splits: dict[str, list[Row]], options: ReadOptions) -> str:
    """The one that shows a header, else the one under which the most lines are alike."""
    for separator, rows in splits.items():
        if named_header(rows, options):
            return separator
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
