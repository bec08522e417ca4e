"""What the numbers in a whole column can be: grades, ranks, counts or times."""

import re

import numpy as np

from certify.formats.columns import Column
from certify.formats.runs import are_ranks
from certify.formats.text import SAMPLE
from certify.formats.values import HIGHEST_GRADE, SMALL, are_iterations, are_numbers, number_in

YEARS = [(1950 * unit, 2051 * unit) for unit in (1, 100, 1e10)]  # alone, with a month, and down to the second
# Unix time from 1980 to 2100, in seconds and in thousandths, millionths and billionths of them; and dates as numbers.
TIMES = [*((3.1e8 * unit, 4.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)), (1900_01_01, 2099_12_31)]
_CODE = re.compile(r"(?=.*\d).*[^\W\d]")
_DATE = re.compile(r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2})([ T].*)?")


def has_numbers(column: Column) -> bool:
    """A slip among them is reported by its line."""
    return are_numbers(column.values[:SAMPLE]) and not np.isnan(column.scale).all()


def is_grade(column: Column) -> bool:
    """Whether it is mostly small numbers, or has fractions, as ids do not."""
    if not has_numbers(column):
        return False
    return bool(np.nanmax(column.scale) <= SMALL or has_fractions(column) or np.nanmedian(column.numbers) <= SMALL)


def is_count(column: Column, documents: Column) -> bool:
    """Larger numbers are counts if they cannot be documents, which are codes such as `d17`, or ten times as large."""
    are_codes = all(_CODE.match(str(cell)) for cell in documents.values[:SAMPLE])
    return column.is_numeric and (are_codes or bool(np.median(documents.numbers) > 10 * column.scale.max()))


def is_rank(column: Column, queries: Column, beside: Column | None = None, in_order: bool = False) -> bool:
    """Beside numbers that may be grades, ranks must count up in the order of the file, and past 2."""
    if not (column.is_numeric and (beside is None or beside.is_numeric)):
        return False
    is_beside_grades = beside is not None and is_level(beside)
    are_long = column.scale.max() > 2 or not is_beside_grades
    return bool(are_long) and are_ranks(queries.codes, column.numbers, in_order or is_beside_grades)


def is_time(column: Column) -> bool:
    return any(is_within(column, *span) for span in TIMES) or all(_DATE.fullmatch(str(own)) for own in column.values)


def is_probability(column: Column) -> bool:
    return is_within(column, 1e-300, 1) and has_fractions(column)


def is_date(column: Column) -> bool:
    return any(is_within(column, *span) for span in YEARS) or is_time(column)


def is_no_id(column: Column) -> bool:
    """Whether it holds years, times or the numbers of the rows."""
    return is_date(column) or (column.is_distinct and (rows := len(column.codes)) > 2 and is_within(column, 0, rows))


def is_subtopic(column: Column, documents: Column) -> bool:
    """Some qrels have subtopics, rounds or assessors in place of the iteration: digits, or far fewer than documents."""
    if is_time(documents) or fits_grade_scale(documents):
        return False
    is_small = all(are_iterations([cell]) or 0 <= (number_in(cell) or -1) <= HIGHEST_GRADE for cell in column.values)
    return is_small or (2 * len(column.values) <= len(documents.values) and not is_grade(documents))


def is_whole(column: Column) -> bool:
    return column.is_numeric and not has_fractions(column)


def is_level(column: Column) -> bool:
    return fits_grade_scale(column) and is_whole(column)


def fits_grade_scale(column: Column) -> bool:
    """Whether it keeps to the usual scales of grades."""
    return is_within(column, -HIGHEST_GRADE, HIGHEST_GRADE)


def has_fractions(column: Column) -> bool:
    return bool((column.scale % 1 > 0).any())


def is_within(column: Column, least: float, most: float) -> bool:
    """The first few cells spare it parsing millions of ids."""
    is_likely = all(number is not None and least <= number <= most for number in map(number_in, column.values[:9]))
    return is_likely and bool(((least <= column.scale) & (column.scale <= most)).all())
