"""Tells the title, the header and the body of a table apart, from its first rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from certify.formats.tables.fields import Places, chosen_fields, is_number, named_fields, number_in
from certify.formats.tables.sheet import Cells, Row, Sheet, is_blank, used
from certify.options import ReadOptions


@dataclass(frozen=True)
class Outline:
    width: int
    titles: list[Row]
    header: Row | None
    body: list[Row]  # as far as the sample goes

    @property
    def names(self) -> Cells:
        return self.header[1][: self.width] if self.header else []

    def column(self, place: int) -> Cells:
        return [cells[place] for _, cells in self.body if place < len(cells)]

    def entries(self, first_column: int) -> Cells:
        return [cell for _, cells in self.body for cell in cells[first_column : self.width] if not is_blank(cell)]

    def with_header(self) -> "Outline":
        """With the first row of the body as the header."""
        titles = [*self.titles, self.header] if self.header else self.titles
        return replace(self, titles=titles, header=self.body[0], body=self.body[1:])

    def start(self, sheet: Sheet) -> int:
        """The number of the first row below the title and the header. The sheet's notes will mention a title."""
        for number, _ in self.titles:
            sheet.remarks[f"the text above the {'header' if self.header else 'table'} was left out"].add(number)
        above = self.header or (self.titles[-1] if self.titles else None)
        return above[0] + 1 if above else 0


def named_header(rows: Sequence[Row], options: ReadOptions) -> tuple[Outline, Places] | None:
    """The header that names the fields: those of `--columns`, or else the usual ones.

    A row that could be a judgement is no title, so the search ends at the first of those.
    """
    by_name = options.columns and not all(map(str.isdecimal, options.columns))
    found = None
    for place, (number, names) in enumerate(rows):
        places = chosen_fields(options.columns, names) if options.columns and by_name else named_fields(names)
        if places and not (used(names) == 2 and any(used(cells) == 2 for _, cells in rows[:place])):
            found = Outline(used(names), list(rows[:place]), (number, names), list(rows[place + 1 :])), places
        elif ends_in_grade(names) or (found and used(names) == found[0].width):
            break
    return found


def outline_of(sheet: Sheet, keep_blanks: bool) -> Outline:
    """Here a header is a row of text above numbers. One that holds numbers is still in the body."""
    rows = sheet.sample
    if sheet.headed:
        return Outline(len(rows[0][1]), [], rows[0], rows[1:])
    width = modal_width([cells for _, cells in rows])

    def is_full(cells: Cells) -> bool:
        return used(cells) == width and (width == 2 or is_number(cells[width - 1]))

    def is_header(cells: Cells) -> bool:
        lacks_corner = len(cells) == width - 1 >= 2 and not any(map(is_number, cells))  # as R writes it
        return lacks_corner or (used(cells) == width and not any(map(_is_entry, cells[1:])))

    above = rows[: next((place for place, (_, cells) in enumerate(rows) if is_full(cells)), len(rows))]
    headers = [place for place, (_, cells) in enumerate(above) if is_header(cells)]
    if headers and headers[-1] + 1 < len(rows) and width > 2:
        place = headers[-1] if len(above) < len(rows) else headers[0]
        return Outline(width, rows[:place], rows[place], rows[place + 1 :])

    count = next((place for place, (_, cells) in enumerate(above) if any(map(is_number, cells))), len(above))
    count = count if len(above) < len(rows) else 0
    width = max(width, min(len(cells) for _, cells in rows[count:])) if keep_blanks else width
    return Outline(width, rows[:count], None, rows[count:])


def modal_width(table: Sequence[Cells]) -> int:
    """The most common number of cells, not counting columns at the end that are blank throughout."""
    longest = max(map(used, table), default=0)
    widths = Counter(min(len(cells), longest) for cells in table)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def ends_in_grade(cells: Cells) -> bool:
    return used(cells) >= 3 and is_number(cells[used(cells) - 1])


def are_binary(cells: Cells) -> bool:
    return all(map(_is_entry, cells))


def are_distinct(cells: Cells) -> bool:
    return len(set(map(str, cells))) == len(cells)


def _is_entry(cell: object) -> bool:
    """0, 1 or -1, spelled as no id would be: 01 is an id."""
    padded = isinstance(cell, str) and len(cell) > 1 and cell.isdecimal()
    return not padded and number_in(cell) in (0, 1, -1)
