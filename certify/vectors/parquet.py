"""Parquet, a batch of rows at a time."""

from pathlib import Path

from certify.formats.extras import optional
from certify.vectors.columns import Columns, from_columns
from certify.vectors.names import Names
from certify.vectors.tables import Table

# Rows decoded at once. Decoding takes several times their size.
BATCH = 4096


def read(path: Path, names: Names) -> Table:
    pyarrow, parquet = optional("pyarrow"), optional("pyarrow.parquet")
    try:
        with parquet.ParquetFile(path) as file:
            columns = Columns(
                file.schema_arrow, file.metadata.num_rows, lambda chosen: file.iter_batches(BATCH, columns=chosen)
            )
            return from_columns(columns, names)
    except pyarrow.ArrowException as error:
        raise ValueError(error) from error
