"""The evidence that a rectangle of numbers holds the entries of a matrix, and not ids or scores."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.formats.choices import Choice
from certify.formats.runs import CHANCE, GRADE_LEVELS, TOP_K
from certify.formats.tables.fields import HIGHEST_GRADE
from certify.options import ReadOptions

MOST_FIELDS = 4  # an array with so few rows may hold a field in each

DENSE = Choice("a dense matrix", "--format dense")
NEIGHBOURS = Choice("each query's documents by number", f"--format sets, or {TOP_K} for the first K")
SCORES = Choice("a system's scores", f"{TOP_K}, or --min-grade G")


def other_readings(array: NDArray[Any], options: ReadOptions, named: bool = False) -> Iterator[Choice]:
    """None, if the numbers are entries: on a small scale, rich in zeros, or repeated in rows and alike in columns."""
    if array.dtype.kind == "b" or (array.min() >= -1 and array.max() <= 1 and are_whole(array)):
        return
    fields = as_fields(array)
    if fields.shape[1] == 2 and not (named and _is_rich_in_zeros(array)) and _are_pairs(fields):
        yield Choice("pairs of numbers", "--format pairs, or --graph for edges")
    elif not named and fields.shape[1] > 2 and _has_a_column_of_ids(fields):
        yield Choice("judgements with ids in some columns", "--columns QUERY,DOCUMENT[,GRADE]")
    if _are_neighbours(array):
        yield NEIGHBOURS
    elif options.min_grade is None and array.min() > 0 and len(np.unique(array[:100])) > GRADE_LEVELS:
        yield SCORES  # as grades, they would make every pair a positive


def as_fields(array: NDArray[Any]) -> NDArray[Any]:
    """With a record in each row: 2 x E becomes E x 2."""
    return array.T if 1 < len(array) <= MOST_FIELDS < array.shape[1] or len(array) == 2 < array.shape[1] else array


def are_whole(numbers: NDArray[Any]) -> bool:
    return numbers.dtype.kind != "f" or not any((part[part != 0] % 1).any() for part in (numbers[:1], numbers))


def _is_rich_in_zeros(numbers: NDArray[Any]) -> bool:
    """The id 0 is one of many, and the entry 0 is the commonest."""
    zeros = numbers.size - np.count_nonzero(numbers)
    if 6 * zeros < numbers.size or 2 * zeros > numbers.size:
        return bool(2 * zeros > numbers.size)
    return bool(zeros > np.unique(numbers[numbers != 0], return_counts=True)[1].max())


def _are_pairs(fields: NDArray[Any]) -> bool:
    if fields.min() < 0 or not are_whole(fields):
        return False
    count, distinct = len(fields), len(np.unique(fields, axis=0))
    if fields.max() > HIGHEST_GRADE:
        if len(np.unique(fields)) > HIGHEST_GRADE and not _is_rich_in_zeros(fields):
            return True
        return bool(2 * distinct > count and (count > 4 or fields.all()) and (~fields.any(axis=1)).sum() < 2)
    levels = len(np.unique(fields))
    if distinct < count or count < 4 or levels < 4:
        return False
    chance = math.prod(1 - earlier / levels**2 for earlier in range(count))
    chance *= (1 - 1 / levels) ** count if (fields[:, 0] != fields[:, 1]).all() else 1
    if (np.diff(fields[:, 0].astype(int)) >= 0).all():
        chance *= math.comb(count + levels - 1, count) / levels**count
    return levels > GRADE_LEVELS or chance < 20 * CHANCE


def _has_a_column_of_ids(fields: NDArray[Any]) -> bool:
    """The columns of a matrix share a scale, and in a list of judgements the documents stand out from the grades."""
    if 2 * np.count_nonzero(fields) < fields.size:
        return False
    highest = fields.max(axis=0)
    for column in (column for column in fields.T[:3] if are_whole(column) and column.max() > HIGHEST_GRADE):
        below = np.count_nonzero(highest < np.median(column))
        if 4 * np.count_nonzero(column) > 3 * len(column) and 2 * below >= len(highest) - 2 and below:
            return len(fields) > 2
    if fields.shape[1] > MOST_FIELDS or len(fields) < 5:
        return False
    in_order = (fields[1:, 0] >= fields[:-1, 0]).all()
    return _are_pairs(fields[:, :2]) and bool(in_order or not are_whole(fields[:, 2:]))


def padding(array: NDArray[Any]) -> NDArray[np.bool_]:
    """What fills the ends of rows: -1, or a number that repeats there and seldom stands elsewhere, such as 0 or n."""
    for filler in (-1, array.max(), 0):
        ends = np.logical_and.accumulate((marks := array == filler)[:, ::-1], axis=1)[:, ::-1]
        is_largest = array.dtype.kind == "u" and array.itemsize > 2 and filler == np.iinfo(array.dtype).max
        is_repeated = array.shape[1] > 3 and ends[:, -2].any() and 10 * ends.sum() >= 9 * marks.sum()
        if ends.any() and (filler == -1 or is_largest or (is_repeated and array.max() > HIGHEST_GRADE)):
            return np.asarray(ends)
    return np.zeros(array.shape, bool)


def _are_neighbours(array: NDArray[Any]) -> bool:
    """Entries repeat within a row, and a query's documents do not."""
    if 2 * np.count_nonzero(array) < array.size or not are_whole(array):
        return False
    listed = ~padding(array)
    if not listed.any() or (numbers := array[listed]).min() < 0 or (listed.all() and _is_rich_in_zeros(numbers)):
        return False
    ordered = np.sort(array, axis=1)
    repeats = np.count_nonzero(ordered[:, 1:] == ordered[:, :-1]) - np.maximum((~listed).sum(axis=1) - 1, 0).sum()
    if (most := float(numbers.max())) > HIGHEST_GRADE:
        return bool(30 * repeats <= len(numbers))
    levels = len(np.unique(numbers))
    chances = np.cumprod(1 - np.arange(array.shape[1]) / levels)  # of no repeat among so many random grades
    chance = chances[listed.sum(axis=1)[listed[:, 0]] - 1].prod() / levels ** min(int((~listed).sum()), 9)
    return bool(not repeats and most > 2 and chance < CHANCE)
