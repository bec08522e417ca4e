"""Parquet, a batch of rows at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from certify.formats.extras import optional
from certify.formats.limits import ID, VECTOR_COPIES, charge
from certify.formats.readers.parquet import BATCH_BYTES, longest_text, parts_of
from certify.vectors.columns import Columns, from_columns
from certify.vectors.names import Names
from certify.vectors.tables import Table

# Rows decoded at once. Decoding takes several times their size.
BATCH = 4096
# The bytes of a value once it is read, by its stored type. Whole numbers become float64.
WIDTHS = {"FLOAT": 4, "FIXED_LEN_BYTE_ARRAY": 2}


def read(path: Path, names: Names) -> Table:
    pyarrow, parquet = optional("pyarrow"), optional("pyarrow.parquet")
    try:
        with parquet.ParquetFile(path) as file, pyarrow.memory_map(str(path)) as mapped:
            parts, content = list(parts_of(file.metadata)), mapped.read_buffer()
            values = sum(part.num_values * WIDTHS.get(part.physical_type, 8) for part in parts)
            pages = sum(part.total_uncompressed_size for part in parts)
            charge("values", VECTOR_COPIES * values + pages + ID * file.metadata.num_rows)

            def batches(chosen: list[str]) -> Iterator[Any]:
                longest = longest_text(content, chosen)
                for batch in file.iter_batches(min(max(BATCH_BYTES // longest, 1), BATCH), columns=chosen):
                    if longest > 1:  # the file may hold each text only once
                        charge("texts", batch.nbytes)
                    yield batch

            return from_columns(Columns(file.schema_arrow, file.metadata.num_rows, batches), names)
    except pyarrow.ArrowException as error:
        raise ValueError(error) from error
