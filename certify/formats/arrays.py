"""From the numbers in a dense or sparse array to graded pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from certify.errors import InputError
from certify.formats.limits import require_entries, require_shape
from certify.formats.reading import Tally
from certify.formats.rules import Qrels
from certify.formats.tables.fields import listed


def from_array(array: Any, format: str) -> Qrels:
    if array.dtype.kind not in "biuf":
        raise InputError(f"entries must be real numbers, not {array.dtype.name}")
    require_shape(array.shape)
    shape = (int(array.shape[0]), int(array.shape[1]))
    if issparse(array):
        entries = _canonical(array).tocoo()
        for bad in np.flatnonzero(~np.isfinite(entries.data))[:1]:
            raise _not_finite(entries.data[bad], entries.row[bad], entries.col[bad])
        tally = _tally(values := entries.data, shape[0] * shape[1])
        above = values != 0 if tally.has_three_signs else values > 0
        rows, columns, grades = entries.row[above], entries.col[above], values[above]
    else:
        if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
            row, column = np.unravel_index(finite.argmin(), shape)
            raise _not_finite(array[row, column], row, column)
        tally = _tally(values := array, array.size)
        above = values != 0 if tally.has_three_signs else values > 0
        require_entries(int(np.count_nonzero(above)))
        (rows, columns), grades = np.nonzero(above), values[above]
    return Qrels(shape, rows, columns, grades, tally, format, is_array=True)


def from_one_of(arrays: Mapping[str, Any], key: str | None, format: str) -> Qrels:
    """Among named arrays: the one asked for, else the only matrix, else the only one of 0/1 or of signs."""
    matrices = [name for name, array in arrays.items() if array.ndim == 2 and array.dtype.kind in "biuf"]
    if key is not None and key not in arrays:
        raise InputError(f"it holds no {key!r:.40}; --key may be one of: {listed(matrices) or 'none'}")
    if key is None and not matrices:
        found = [f"{name}: {array.dtype.name}{list(array.shape)}" for name, array in arrays.items()]
        raise InputError(f"it holds no two-dimensional array of numbers; found {listed(found) or 'no array'}")

    candidates = [key] if key else [name for name in matrices if min(arrays[name].shape) > 1] or matrices
    binary = [name for name in candidates if len(candidates) == 1 or _is_binary(arrays[name])]
    if len(binary) != 1:
        raise InputError(f"it holds several matrices ({listed(candidates)}); pick one with --key")
    name = binary[0]
    layout = "sparse" if issparse(arrays[name]) else "dense"
    qrels = from_array(arrays[name], f"{layout} {format}" + (f" (array {name!r:.40})" if name else ""))
    return qrels.noting(f"it is the only 0/1 matrix among {listed(candidates)}") if len(candidates) > 1 else qrels


def _canonical(array: Any) -> Any:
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


def _is_binary(array: Any) -> bool:
    values = array if isinstance(array, np.ndarray) else array.data
    return bool(((values == 0) | (values == 1) | (values == -1)).all())


def _tally(values: NDArray[Any], size: int) -> Tally:
    """Of a matrix with `size` entries, all 0 but for these."""
    distinct, counts = np.unique(values[values != 0], return_counts=True)
    if zeros := size - int(counts.sum()):
        place = np.count_nonzero(distinct < 0)
        distinct, counts = np.insert(distinct, place, 0), np.insert(counts, place, zeros)
    return Tally(distinct, counts)


def _not_finite(value: float, row: object, column: object) -> InputError:
    return InputError(f"the entry in row {row}, column {column} (from 0) is {'NaN' if np.isnan(value) else 'infinite'}")
