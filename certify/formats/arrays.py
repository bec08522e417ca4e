"""From the numbers in a dense or sparse array to graded pairs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from certify.errors import InputError
from certify.formats.limits import require_entries, require_shape, reserve
from certify.formats.qrels import Qrels
from certify.formats.reading import Tally


def from_array(array: Any, format: str) -> Qrels:
    """The numbers are known to be entries. `id_arrays.from_numbers` is for those that might not be."""
    require_numbers(array)
    shape = (int(array.shape[0]), int(array.shape[1]))
    if issparse(array):
        entries = canonical(array).tocoo()
        for bad in np.flatnonzero(~np.isfinite(entries.data))[:1]:
            raise _not_finite(entries.data[bad], entries.row[bad], entries.col[bad])
        tally = _tally(values := entries.data, shape[0] * shape[1])
        above = values != 0 if tally.has_three_signs else values > 0
        rows, columns, grades = entries.row[above], entries.col[above], values[above]
    else:
        tally = _tally(values := array, array.size)
        above = values != 0 if tally.has_three_signs else values > 0
        require_entries(int(np.count_nonzero(above)))
        (rows, columns), grades = np.nonzero(above), values[above]
    return Qrels(shape, rows, columns, grades, tally, format, is_array=True)


def require_numbers(array: Any) -> None:
    if array.dtype.kind not in "biuf":
        raise InputError(f"entries must be real numbers, not {array.dtype.name}")
    require_shape(array.shape)
    if not issparse(array):
        # Tests of its entries take two masks, and their tally takes two copies of all but the zeros.
        reserve("entries", 2 * (array.size + array.itemsize * int(np.count_nonzero(array))))
    if array.dtype.kind == "f" and not issparse(array) and not (finite := np.isfinite(array)).all():
        row, column = np.unravel_index(finite.argmin(), array.shape)
        raise _not_finite(array[row, column], row, column)


def canonical(array: Any) -> Any:
    """Entries that are stored twice add up, as in scipy, whose compiled code believes the indices."""
    require_entries(array.nnz)
    try:
        if array.format == "coo":
            array = type(array)((array.data, array.coords), shape=array.shape)  # checks the range
        elif hasattr(array, "check_format"):
            array = array.copy()
            array.check_format(full_check=True)
            if (np.diff(array.indptr) < 0).any():
                raise ValueError("indptr must not decrease")
        entries = csr_array(array.astype(np.promote_types(array.dtype, np.float32)))
    except ValueError as error:
        raise InputError(f"the sparse matrix is damaged: {error}") from error
    entries.sum_duplicates()
    return entries


def _tally(values: NDArray[Any], size: int) -> Tally:
    """Of a matrix with `size` entries, all 0 but for these."""
    distinct, counts = np.unique(values[values != 0], return_counts=True)
    if zeros := size - int(counts.sum()):
        place = np.count_nonzero(distinct < 0)
        distinct, counts = np.insert(distinct, place, 0), np.insert(counts, place, zeros)
    return Tally(distinct, counts)


def _not_finite(value: float, row: object, column: object) -> InputError:
    return InputError(f"the entry in row {row}, column {column} (from 0) is {'NaN' if np.isnan(value) else 'infinite'}")
