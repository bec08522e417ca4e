"""Parquet: a column of lists of numbers, and perhaps one of ids."""

from pathlib import Path
from typing import Any

import numpy as np

from certify.errors import InputError
from certify.formats.extras import optional
from certify.vectors.names import Names
from certify.vectors.tables import Table, table

# Rows decoded at once. Decoding takes several times their size.
BATCH = 4096


def read(path: Path, names: Names) -> Table:
    pyarrow, parquet = optional("pyarrow"), optional("pyarrow.parquet")
    try:
        with parquet.ParquetFile(path) as file:
            return _read(file, names)
    except pyarrow.ArrowException as error:
        raise ValueError(error) from error


def _read(file: Any, names: Names) -> Table:
    schema, count = file.schema_arrow, file.metadata.num_rows
    lists = [column.name for column in schema if hasattr(column.type, "value_field")]
    name, ids = names.vectors_in(schema.names, lists), names.ids_in(schema.names)
    if count == 0:
        raise InputError("it has no rows")

    vectors, start = None, 0
    for batch in file.iter_batches(BATCH, columns=[name]):
        column = batch.column(0)
        lengths = column.value_lengths().fill_null(0).to_numpy()
        dim = int(lengths[0]) if vectors is None else vectors.shape[1]
        for row in np.flatnonzero(lengths != dim)[:1]:
            raise InputError(f"row {start + row} has {lengths[row]} numbers in {name!r}, and row 0 has {dim}")
        values = column.flatten().to_numpy(zero_copy_only=False).reshape(len(column), dim)  # a null becomes NaN
        if vectors is None:
            vectors = np.empty((count, dim), values.dtype)
        if values.dtype != vectors.dtype:
            raise InputError(f"a number is missing in {name!r}, near row {start}")
        vectors[start : start + len(column)] = values
        start += len(column)
    return table(vectors, ids and file.read([ids]).column(0).to_pylist())
