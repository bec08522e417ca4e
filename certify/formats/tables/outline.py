"""Tells the title, the header and the body of a table apart, from its first rows, and loads its columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError
from certify.formats.columns import Column
from certify.formats.refusals import Undecided
from certify.formats.tables import headers, layouts
from certify.formats.tables.sheet import Cells, Row, Sheet, below_title, common_width, has_remark, used
from certify.formats.values import are_distinct, are_iterations, has_digit, is_number
from certify.options import DENSE, ReadOptions

HEADER_OR_NOT = ({"header": True}, {"header": False})


@dataclass(frozen=True, eq=False)
class Table:
    columns: dict[int, Column]  # by their place, from 0
    numbers: NDArray[Any]  # of the rows in the file


@dataclass(frozen=True)
class Outline:
    sheet: Sheet
    width: int
    above: list[Row]  # any titles, and then any header
    names: Cells  # one for each column, or none without a header
    body: list[Row]  # as far as the sample goes
    is_known: bool = False  # whether the names are to be believed
    _loaded: list[Table] = field(default_factory=list)

    def column(self, place: int) -> Cells:
        return [cells[place] for _, cells in self.body if place < len(cells)]

    def entries(self, first_column: int) -> Cells:
        return [cell for _, cells in self.body for cell in cells[first_column : self.width] if cell != ""]

    def number_of(self, place: int) -> str:
        """Returns what `--columns` calls the column."""
        return str(self.sheet.margin + place + 1)

    @property
    def titles(self) -> list[Row]:
        return self.above[:-1] if self.names else self.above

    @property
    def is_regular(self) -> bool:
        return all(used(own) <= self.width <= len(own) or has_remark(own, self.width) for _, own in self.body)

    def start(self) -> int:
        """Returns the number of the first row below the title and the header, and notes the title."""
        for number, _ in self.titles:
            self.sheet.remarks[f"the text above the {'header' if self.names else 'table'} was left out"].add(number)
        return self.above[-1][0] + 1 if self.above else 0

    def table(self, places: Iterable[int]) -> Table:
        """Loads these columns of the whole body."""
        pieces: dict[int, list[Column]] = {place: [] for place in places}
        if self._loaded and pieces.keys() <= self._loaded[0].columns.keys():
            return self._loaded[0]
        parts = [np.zeros(0, np.uint32)]
        for rows, cells in self.sheet.batches(self.start(), self.width, [*pieces]):
            parts.append(np.asarray(rows, np.uint32))
            for column, own in zip(pieces.values(), cells, strict=True):
                column.append(Column.of(own))
        table = Table({place: Column.joined(column) for place, column in pieces.items()}, np.concatenate(parts))
        self._loaded[:] = [table := self._without_repeated_header(table)]
        if not len(table.numbers):
            raise InputError("it holds no judgements")
        return table

    def _without_repeated_header(self, table: Table) -> Table:
        """It stands in the body where two files were joined. The column with the fewest values is tried first."""
        has_words = bool(self.names) and not all(is_number(self.names[place]) for place in table.columns)
        again = np.full(len(table.numbers), has_words)
        for place, column in sorted(table.columns.items(), key=lambda item: len(item[1].values)):
            if not (again.any() and self.names[place] in column.values):
                return table
            again &= column.codes == column.values.index(self.names[place])
        for number in table.numbers[again].tolist():
            self.sheet.remarks["the repeated header was left out"].add(number)
        kept = np.flatnonzero(~again)
        return Table({place: column.taken(kept) for place, column in table.columns.items()}, table.numbers[kept])


def outline_of(sheet: Sheet, options: ReadOptions) -> Outline:
    """A header is known by its container, by its names, or by how it differs from the rows below it."""
    rows, by_name = [cells for _, cells in sheet.sample], options.header is not False and options.format not in DENSE
    if by_name and sheet.is_ordered and (place := layouts.known_header(rows, options)) is not None:
        width, below = used(rows[place]), rows[place + 1 :]
        lacks_corner = {*map(used, below)} == {width + 1} and are_row_numbers([cells[0] for cells in below])
        return _headed(sheet, width + lacks_corner, place, is_known=True)
    if sheet.headed:
        return _headed(sheet, len(rows[0]), 0, is_known=not sheet.is_ordered)
    is_bare = options.blank and all(cell == "" or is_number(cell) for cell in chain(*rows))
    return _by_its_rows(sheet if options.columns or is_bare else sheet.without_margin(), options)


def _by_its_rows(sheet: Sheet, options: ReadOptions) -> Outline:
    """The header may be the last row of text above the numbers, or else the first row below any title."""
    rows = [cells for _, cells in sheet.sample]
    width = max(common_width(rows), min(map(len, below_title(rows))) if options.blank else 0)
    fitting = [place for place in range(len(rows)) if _fits(rows[place], rows[place + 1 :], width)]
    first = next((place for place, cells in enumerate(rows) if place in fitting or _could_be_data(cells)), 0)
    full = next((at for at in fitting if used(rows[at]) == width and any(map(is_number, rows[at][1:]))), first)
    texts = [at for at in fitting if at <= full and (rows[at][0] == "" or not any(map(is_number, rows[at])))]
    for place in dict.fromkeys([*texts[-1:], first]):
        cells = ["", *rows[place]] if len(rows[place]) < width else rows[place][:width]
        verdict = place in fitting and headers.is_header(cells, rows[place + 1 :], options, "spaces" in sheet.kind)
        if options.header is not False and (verdict or (options.header and (place == first or width > 2))):
            return _headed(sheet, width, place, is_known=False)
    outline = Outline(sheet, width, sheet.sample[:first], [], sheet.sample[first:])
    has_options = options.columns or options.format or options.graph  # which take a row of numbers for data
    is_data = options.header is False or (has_options and all(map(is_number, cells)))
    if verdict is None and outline.is_regular and not is_data:
        raise Undecided(f"{sheet.unit} {outline.body[0][0]} may or may not be a header", *HEADER_OR_NOT)
    return outline


def _headed(sheet: Sheet, width: int, place: int, is_known: bool) -> Outline:
    (number, names), body = sheet.sample[place], sheet.sample[place + 1 :]
    if not body:
        raise InputError("it holds no judgements")
    names = ["", *names] if len(names) == width - 1 else sheet.fitted(number, names, width)
    return Outline(sheet, width, sheet.sample[: place + 1], names, body, is_known)


def are_row_numbers(cells: Cells) -> bool:
    """R puts them in quotes."""
    return are_distinct(cells) and all(str(cell).strip('"').isdecimal() for cell in cells)


def _fits(cells: Cells, below: Sequence[Cells], width: int) -> bool:
    """Whether the row has the table's width. R's header lacks a cell above the names of rows, which TREC has not."""
    if not used(cells) == len(cells) == width - 1 > 1 or any(map(is_number, cells)):
        return min(width, 2) <= used(cells) <= width <= len(cells)
    if {*map(len, below)} != {width} or (width == 4 and are_iterations(row[1] for row in below)):
        return False
    firsts, rest = [row[0] for row in below], chain.from_iterable(row[1:] for row in below)
    return are_row_numbers(firsts) or (are_distinct(firsts) and all(map(is_number, rest)))


def _could_be_data(cells: Cells) -> bool:
    return any(map(is_number, cells)) or (used(cells) > 1 and all(map(has_digit, cells[: used(cells)])))
