"""Whether a first row without known names is a header, and a first column holds names. None means that it may be."""

from collections.abc import Sequence
from itertools import chain

from certify.formats.names import INDEX, NODE, QUERY, is_a
from certify.formats.tables.sheet import Cells
from certify.formats.values import (
    HIGHEST_GRADE,
    are_binary,
    are_distinct,
    are_numbers,
    form_of,
    has_digit,
    is_number,
    number_in,
)
from certify.options import DENSE, ReadOptions

WIDE = 5  # columns, from which a table of numbers is a matrix


def is_header(first: Cells, below: Sequence[Cells], options: ReadOptions, is_spaced: bool) -> bool | None:
    """An empty corner, words, the names of a matrix's columns and pandas' 0, 1, 2 are tried in turn."""
    if not below or (first[0] != "" and are_binary(chain(first, *below))):
        return None if len(first) == 2 and not any(has_digit(cell) or is_number(cell) for cell in first) else False
    below = [cells for cells in below if cells != first or any(map(is_number, first))]  # a header may come again
    columns = [[cells[at] for cells in below if at < len(cells) and cells[at] != ""] for at in range(len(first))]
    (corner, *names), entries = first, list(chain.from_iterable(columns[1:]))
    is_matrix = (options.format in DENSE or len(first) >= WIDE) and all(map(are_numbers, columns[1:]))

    if is_a(INDEX, corner) and len(columns[0]) == len(below) > 0 and are_distinct(columns[0]):  # or a missing id
        are_grades = all(is_number(entry) and (number_in(entry) or 0) <= HIGHEST_GRADE for entry in entries)
        is_unlike = not any(map(is_number, names)) or counts_up(names, 1) or is_matrix or are_grades
        return is_unlike and not (options.blank and are_binary(chain(names, columns[0], entries)))
    if not any(map(is_number, first)):
        words = [(word, column) for word, column in zip(first, columns, strict=True) if word]
        return True if entries and (is_matrix or are_binary(entries)) else _are_words_names(words)
    is_unlike = counts_up(first) or counts_up(names) or not any(are_binary([name]) for name in names)
    if is_matrix or (is_unlike and are_binary(entries)):  # numbers may name the columns of a matrix
        verdict = are_names(first if is_number(corner) else names, entries, options, in_a_row=True)
        if is_a(QUERY, corner) or (not (is_number(corner) or has_digit(corner)) and are_numbers(columns[0])):
            verdict = (are_distinct(names) and not are_binary(names)) or verdict
        is_sure = is_a(QUERY, corner) or (are_binary(columns[0]) and not counts_up(first))
        return verdict if is_matrix else bool(verdict) and (is_sure or None)
    return counts_up(first, 2) and _are_numbers_names(first, columns, is_spaced)


def _are_numbers_names(first: Cells, columns: Sequence[Cells], is_spaced: bool) -> bool | None:
    """pandas heads unnamed columns with 0, 1, 2. Above numbers that is a pair, if the next rows go on from it."""
    if not all(map(are_numbers, columns)):
        return True
    pairs = [(0.0, 1.0), *((number_in(a) or 0, number_in(b) or 0) for a, b in zip(*columns[:2], strict=False))]
    goes_on = pairs == sorted(pairs) and pairs[1:2] < [(1, 3)] and (len(first) < 3 or first[2] in columns[2])
    return False if is_spaced or first[0] != "0" or goes_on else None


def _are_words_names(columns: Sequence[tuple[str, Cells]]) -> bool | None:
    """Each word comes with the cells below it. Text above numbers is a header, and so is text unlike every id."""
    words, ids = [word for word, _ in columns], columns[:2]
    is_like_ids = any(has_digit(word) and form_of(word) in map(form_of, own) for word, own in ids)
    if any(own and are_numbers(own) for _, own in columns[2:]):
        return None if is_like_ids else True
    if is_like_ids or any(word in own for word in words[:2] for _, own in ids):
        return False
    apart, is_plain = [stands_apart(word, own) for word, own in columns], not any(map(has_digit, words))
    are_capitals = all(len(word) > 2 and f"{word}{own[:1]}".isupper() for word, own in ids)  # as KRAS among genes
    if (all(apart[:2]) and not are_capitals) or (is_plain and any(apart[2:])):
        return True
    is_marked = words[0].startswith("#") and not any(str(cell).startswith("#") for cell in ids[0][1])
    return None if (is_plain and any(apart)) or is_marked or all(is_a(NODE, word) for word in words[:2]) else False


def stands_apart(word: str, ids: Sequence[str], fewest: int = 2) -> bool:
    """Whether the ids are all numbers, or all hold digits, or all have one form, and the word does not."""
    if ids and all(map(is_number, ids)):
        return not is_number(word) and (len(ids) >= fewest or not has_digit(word))
    forms = set(map(form_of, ids))
    has_other_form = len(forms) == 1 and len(set(map(str, ids))) > 2 and form_of(word) not in forms
    return len(ids) >= fewest and all(map(has_digit, ids)) and (not has_digit(word) or has_other_form)


def are_names(cells: Cells, entries: Cells, options: ReadOptions, in_a_row: bool = False) -> bool | None:
    """Whether the first row or column of a matrix holds names. Numbers do if they are distinct and stand out."""
    filled = [cell for cell in cells if cell != ""]
    if not all(map(is_number, filled)):  # a word among repeated numbers is a slip, and is reported as one
        return are_distinct(filled) or not any(map(is_number, filled))
    if not are_distinct(cells) or len(filled) < len(cells) or not entries:
        return False
    if (said := DENSE.get(options.format or "")) is not None:
        return said
    highest = max(1, *(number_in(entry) or 0 for entry in set(map(str, entries))))
    numbers = sorted(map(int, cells)) if all(str(cell).isdecimal() and len(cell) < 99 for cell in cells) else [0]
    if are_binary(entries) and (counts_up(cells) or numbers[-1] > HIGHEST_GRADE):
        return True
    if in_a_row and counts_up(cells) and len(cells) > max(highest + 2, 4):  # far past the grades
        return True
    return None if counts_up(cells) or numbers[len(numbers) // 2 if in_a_row else -1] > highest else False


def counts_up(cells: Cells, fewest: int = 3) -> bool:
    """Whether they are 0, 1, 2 and on, or 1, 2, 3 and on."""
    numbers = list(map(number_in, cells))
    return len(cells) >= fewest and numbers in (list(range(len(cells))), list(range(1, len(cells) + 1)))
