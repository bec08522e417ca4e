"""Parquet, a batch of rows at a time."""

from pathlib import Path

from certify.formats.extras import optional
from certify.formats.limits import ID, VECTOR_COPIES, charge
from certify.formats.readers.parquet import longest_text, parts_of
from certify.vectors.columns import Columns, from_columns
from certify.vectors.names import Names
from certify.vectors.tables import Table

# Rows decoded at once. Decoding takes several times their size.
BATCH = 4096
WIDEST = 8  # bytes of a decoded number


def read(path: Path, names: Names) -> Table:
    pyarrow, parquet = optional("pyarrow"), optional("pyarrow.parquet")
    try:
        with parquet.ParquetFile(path) as file:
            values = sum(part.num_values * WIDEST + part.total_uncompressed_size for part in parts_of(file.metadata))
            with pyarrow.memory_map(str(path)) as content:
                repeated = longest_text(content.read_buffer()) * min(file.metadata.num_rows, BATCH)
            charge("values", VECTOR_COPIES * (values + repeated) + ID * file.metadata.num_rows)
            columns = Columns(
                file.schema_arrow, file.metadata.num_rows, lambda chosen: file.iter_batches(BATCH, columns=chosen)
            )
            return from_columns(columns, names)
    except pyarrow.ArrowException as error:
        raise ValueError(error) from error
