"""A column in little memory: its distinct cells once, and a number for each row."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.formats.values import decimals_in, is_number, number_in
from certify.proof.arrays import Indices


@dataclass(frozen=True, eq=False)
class Column:
    """Row k holds values[codes[k]]. The values are distinct, and in order of first appearance.

    They are a list or a tuple. A piece of a large table has an Arrow array, perhaps with repeats, until it is `joined`.
    """

    codes: NDArray[Any]
    values: Any

    @classmethod
    def of(cls, cells: Any) -> "Column":
        if not isinstance(cells, list):
            from certify.formats import arrow

            return cls(*arrow.encoded(cells))
        numbers: dict[Any, int] = {}
        try:
            return cls(np.fromiter(map(numbers.setdefault, cells, map(len, repeat(numbers))), np.intc), list(numbers))
        except TypeError:  # a list among the cells is no id and no grade, and will be named by its row
            return cls(np.arange(len(cells)), cells)

    @classmethod
    def joined(cls, pieces: list["Column"]) -> "Column":
        """Returns one below the other. Empties `pieces`, to free them."""
        parts, codes = [piece.values for piece in pieces], [piece.codes for piece in pieces]
        starts, lists = np.cumsum([0, *map(len, parts)]), [part for part in parts if isinstance(part, list | tuple)]
        pieces.clear()
        if len(lists) < len(parts) and all(isinstance(cell, str) for cell in chain(*lists)):
            from certify.formats import arrow

            distinct = cls(*arrow.unified(parts))
        else:
            distinct = cls.of(list(chain(*(part.tolist() if hasattr(part, "tolist") else part for part in parts))))
        numbers = distinct.codes.astype(np.min_scalar_type(-len(distinct.values) - 1), copy=False)
        codes = [numbers[start:][own] for start, own in zip(starts, codes, strict=False)]
        return cls(np.concatenate(codes or [numbers]), distinct.values)

    def taken(self, rows: Indices) -> "Column":
        present, first, codes = np.unique(self.codes[rows], return_index=True, return_inverse=True)
        order = np.argsort(first)
        return Column(np.argsort(order).astype(np.intc)[codes], [self.values[at] for at in present[order].tolist()])

    @property
    def is_distinct(self) -> bool:
        return len(self.values) == len(self.codes)

    @cached_property
    def scale(self) -> NDArray[np.float64]:
        """The number that each value spells, or NaN. If the first few spell none, the rest are not tried."""
        if not any(map(is_number, self.values[:3])):
            return np.broadcast_to(np.nan, len(self.values))
        numbers = decimals_in(self.values)
        return np.array(list(map(number_in, self.values)), float) if numbers is None else numbers

    @property
    def numbers(self) -> NDArray[np.float64]:
        return np.asarray(self.scale[self.codes])

    @property
    def is_numeric(self) -> bool:
        return not np.isnan(self.scale).any()

    def converted(self, convert: Callable[[Any], Any], error: Callable[[int, Exception], Exception]) -> list[Any]:
        """Returns each value, converted. `error` is told the first row whose cell `convert` refuses."""
        done: list[Any] = []
        try:
            done.extend(map(convert, self.values))
        except ValueError as cause:  # the values before the faulty one have been added
            raise error(int(np.argmax(self.codes == len(done))), cause) from cause
        return done


def distinct_pairs(first: NDArray[Any], second: NDArray[Any]) -> int:
    """Counts the distinct pairs in two arrays of codes."""
    pairs = np.sort(first.astype(np.int64) * (int(second.max()) + 1) + second)
    return 1 + int(np.count_nonzero(np.diff(pairs)))
