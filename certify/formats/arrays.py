"""From the numbers in a dense or sparse array to positives."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from certify.errors import InputError
from certify.formats.reading import Reading, require_shape
from certify.proof.matrix import Matrix


def from_dense(array: NDArray[Any], format: str) -> Reading:
    _require_numbers(array.dtype)
    require_shape(array.shape)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        row, column = np.argwhere(~np.isfinite(array))[0]
        raise _not_finite(array[row, column], row, column)
    return Reading(Matrix.full(array > 0), format, _notes(array, has_zero=not array.all()))


def from_sparse(array: Any, format: str) -> Reading:
    """Entries that are stored twice add up, as in scipy."""
    _require_numbers(array.dtype)
    require_shape(array.shape)
    try:
        if hasattr(array, "check_format"):  # scipy's compiled code believes the indices
            array = array.copy()
            array.check_format(full_check=True)
            if (np.diff(array.indptr) < 0).any():
                raise ValueError("indptr must not decrease")
        entries = csr_array(array.astype(np.float64))
    except ValueError as error:
        raise InputError(f"the sparse matrix is damaged: {error}") from error
    entries.sum_duplicates()
    for bad in np.flatnonzero(~np.isfinite(entries.data))[:1]:
        raise _not_finite(entries.data[bad], np.searchsorted(entries.indptr, bad, "right") - 1, entries.indices[bad])
    has_zero = int(np.count_nonzero(entries.data)) < int(array.shape[0]) * int(array.shape[1])
    return Reading(Matrix.full(entries > 0), format, _notes(entries.data, has_zero))


def _notes(values: NDArray[Any], has_zero: bool) -> tuple[str, ...]:
    if ((values == 0) | (values == 1)).all():
        return ()
    if not ((values == 0) | (np.abs(values) == 1)).all():
        return ("entries are not all 0 or 1: those above 0 are positives",)
    if has_zero:
        raise InputError(
            "it holds both -1 and 0, so a 0 could be a negative or an unjudged pair; use only 0 and 1, or -1 and +1"
        )
    return ("entries are signs: +1 is a positive",)


def _require_numbers(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        raise InputError(f"entries must be real numbers, not {dtype.name}")


def _not_finite(value: float, row: object, column: object) -> InputError:
    return InputError(f"the entry in row {row}, column {column} (from 0) is {'NaN' if np.isnan(value) else 'infinite'}")
