"""What speaks against taking a rectangle of numbers for the entries of a matrix."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.formats.runs import LEVELS
from certify.formats.values import HIGHEST_GRADE

MOST_FIELDS = 4  # an array with so few rows may hold a field in each
CHANCE = 1e-3  # a pattern that random grades show less often than this is no accident


def as_records(array: NDArray[Any]) -> NDArray[Any]:
    """Returns the array with a record in each row: 2 x E becomes E x 2."""
    return array.T if 1 < len(array) <= MOST_FIELDS < array.shape[1] or len(array) == 2 < array.shape[1] else array


def are_whole(numbers: NDArray[Any]) -> bool:
    return numbers.dtype.kind != "f" or not any((part[part != 0] % 1).any() for part in (numbers[:1], numbers))


def are_plain(array: NDArray[Any]) -> bool:
    """Whether they are 0 and 1, or signs, or mostly zeros."""
    is_binary = array.dtype.kind == "b" or (array.min() >= -1 and array.max() <= 1 and are_whole(array))
    return bool(is_binary or 2 * np.count_nonzero(array) < array.size)


def are_records(array: NDArray[Any]) -> bool:
    """Whether the first two columns are pairs that do not repeat, or a column of ids stands out from the others."""
    fields = as_records(array)
    highest, width = fields.max(axis=0), fields.shape[1]
    for column in fields.T[:3] if width > 2 and len(fields) > 2 else ():
        below = np.count_nonzero(highest < np.median(column))
        if below and 2 * below >= width - 2 and column.max() > HIGHEST_GRADE and are_whole(column):
            return bool(4 * np.count_nonzero(column) > 3 * len(column))
    if not 2 <= width <= MOST_FIELDS or (pairs := fields[:, :2]).min() < 0 or not are_whole(pairs):
        return False
    levels, distinct = len(np.unique(pairs)), len(np.unique(pairs, axis=0))
    if width > 2 and (len(pairs) < 5 or ((pairs[1:, 0] < pairs[:-1, 0]).any() and are_whole(fields))):
        return False
    if pairs.max() > HIGHEST_GRADE:
        return 2 * distinct > len(pairs) and not _is_rich_in_zeros(pairs)
    is_sorted = (pairs[1:, 0] >= pairs[:-1, 0]).all()
    return distinct == len(pairs) > 3 and (levels > LEVELS or (levels > 3 and len(pairs) > 4 and bool(is_sorted)))


def are_neighbours(array: NDArray[Any]) -> bool:
    """Entries repeat within a row, and a query's documents do not."""
    listed = ~padding(array)
    if not (are_whole(array) and listed.any()) or (numbers := array[listed]).min() < 0 or _is_rich_in_zeros(numbers):
        return False
    ordered = np.sort(array, axis=1)
    repeats = np.count_nonzero(ordered[:, 1:] == ordered[:, :-1]) - np.maximum((~listed).sum(axis=1) - 1, 0).sum()
    if numbers.max() > HIGHEST_GRADE:
        return bool(30 * repeats <= len(numbers))
    levels = len(np.unique(numbers))
    chances = np.cumprod(1 - np.arange(array.shape[1]) / levels)  # of no repeat among so many random grades
    chance = chances[listed.sum(axis=1)[listed[:, 0]] - 1].prod() / levels ** min(int((~listed).sum()), 9)
    return bool(not repeats and numbers.max() > 2 and chance < CHANCE)


def are_scores(array: NDArray[Any]) -> bool:
    """As grades, they would make every pair a positive."""
    return bool(array.min() > 0 and len(np.unique(array[:100])) > LEVELS)


def padding(array: NDArray[Any]) -> NDArray[np.bool_]:
    """Marks what fills the ends of rows: -1, or a number such as 0 or n that repeats there and seldom elsewhere."""
    for filler in (-1, array.max(), 0):
        ends = np.logical_and.accumulate((marks := array == filler)[:, ::-1], axis=1)[:, ::-1]
        is_largest = array.dtype.kind == "u" and array.itemsize > 2 and filler == np.iinfo(array.dtype).max
        is_repeated = array.shape[1] > 3 and ends[:, -2].any() and 10 * ends.sum() >= 9 * marks.sum()
        if ends.any() and (filler == -1 or is_largest or (is_repeated and array.max() > HIGHEST_GRADE)):
            return np.asarray(ends)
    return np.zeros(array.shape, bool)


def _is_rich_in_zeros(numbers: NDArray[Any]) -> bool:
    """The id 0 is one of many, and the entry 0 is the commonest."""
    zeros = numbers.size - np.count_nonzero(numbers)
    counts = np.unique(numbers[numbers != 0], return_counts=True)[1] if 6 * zeros >= numbers.size else [zeros]
    return bool(zeros > np.max(counts, initial=0))
