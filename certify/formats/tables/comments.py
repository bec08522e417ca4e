"""Comments and remarks in delimited text. An id may start with a comment's sign, so the other lines decide."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from certify.errors import InputError
from certify.formats.tables import layouts
from certify.formats.tables.sheet import REMARKS, Cells, Remarks, below_title, common_width, used
from certify.formats.values import SPREADSHEET_ERRORS, are_iterations, form_of, has_digit, is_number

STARTS = ("#", "%", "//", "```", "sep=")  # with Markdown's fence, and the line that tells Excel the separator
MARKED = re.compile(rf"(?<!\S)({'|'.join(STARTS)})")

_SURE = re.compile(r" *((#|%|//)(\s|$)|##|%%|```|sep=.?$)")
_LEFT_OUT = "comments were left out"
_REMARK = re.compile(r"\s(#\D|% |// )")


def is_marked(line: str) -> bool:
    return line.lstrip(" ").startswith(STARTS)


def is_comment(line: str) -> bool:
    """Whether the line starts as no id is likely to."""
    return bool(_SURE.match(line))


@dataclass(frozen=True)
class Comments:
    """What the first lines without a sign have in common."""

    remarks: Remarks
    above: int  # the number of the marked line just above them, which may be their header
    width: int  # or 0, if it varies
    numeric: list[int]  # the columns of numbers
    ids: set[str]  # that start them, if all have one form with digits, such as `q17`

    @classmethod
    def beside(cls, plain: Sequence[Cells], above: int, remarks: Remarks) -> Self:
        width, ids = common_width(rows := below_title(plain)), {cells[0] for cells in plain if has_digit(cells)}
        full = [cells for cells in rows if used(cells) <= width <= len(cells)]
        numeric = [place for place in range(1, width) if all(is_number(cells[place]) for cells in full)]
        has_one_form = len({*map(form_of, ids | {cells[0] for cells in rows})}) == 1 and has_digit(ids)
        is_regular = 3 * len(full) > 2 * len(rows)
        return cls(remarks, above, width if is_regular else 0, numeric, ids if has_one_form else set())

    def kept(self, number: int, line: str, cells: Cells, spaced: bool) -> Cells:
        """Returns a line's cells up to any remark. A marked line keeps none, unless it is a header or is data."""
        if not is_marked(line):
            if (kept := _before_a_word(cells) if spaced else _before_a_part(cells)) != cells:
                self.remarks[REMARKS].add(number)
            return kept
        if cells[0] in SPREADSHEET_ERRORS:
            raise InputError(f"line {number}: {cells[0]!r} is a spreadsheet's error, and no id")
        names = cells[1:] if spaced and is_comment(line) else cells
        are_names = not any(map(is_number, names[1:])) or len(set(names)) == self.width > 4
        heads_numbers = number == self.above and are_names and self.numeric and not (spaced or is_comment(line))
        if used(names) == self.width and (heads_numbers or layouts.named(names)):
            return names
        may_be_an_id = not is_comment(line) or (not spaced and len(cells) > 2 and self.numeric)  # as `% of water`
        is_data = may_be_an_id and self._fits(number, cells)
        self.remarks["what starts like a comment but fits was read as data" if is_data else _LEFT_OUT].add(number)
        return cells if is_data else []

    def _fits(self, number: int, cells: Cells) -> bool:
        if len(self.ids) > 2 or {form_of(cells[0].lstrip("#%/ ")), "0"} & {*map(form_of, self.ids)}:
            return False
        if not self.width or (self.width == 2 and number <= self.above and is_number(cells[-1])):  # as `#version 2`
            return number > self.above or bool(self.numeric and self.width)
        return used(cells) <= self.width <= len(cells) and all(is_number(cells[at] or 0) for at in self.numeric)


def _before_a_word(words: Cells) -> Cells:
    """A sign after a pair, or after a grade, starts a remark. In `topic 0 #tag 1` it starts a document."""
    first = 3 if len(words) > 3 and are_iterations(words[1:2]) and is_number(words[3]) else 2
    for place in range(first, len(words)):
        if words[place] in ("#", "//") or (words[place].startswith(STARTS[:3]) and is_number(words[place - 1])):
            return words[:place]
    return words


def _before_a_part(cells: Cells) -> Cells:
    """The remark starts inside the cell of the grade, and may hold separators."""
    for place, cell in enumerate(cells[1:], 1):
        if (found := _REMARK.search(cell)) and is_number(cell[: found.start()]) and (place > 1 or found[1] == "# "):
            return [*cells[:place], cell[: found.start()].strip()]
    return cells
