"""Parquet, through pyarrow."""

from collections.abc import Iterator
from typing import Any

from certify.errors import InputError
from certify.formats.extras import optional
from certify.formats.limits import GRANTED_TO_TEXT, require_entries, require_unpacked
from certify.formats.rules import Qrels
from certify.formats.tables import detection
from certify.formats.tables.sheet import Row, Sheet, cell_of
from certify.options import ReadOptions
from certify.proof.archive import DAMAGE

BATCH_CELLS = 2**16
CELL_BYTES = 2  # what a cell takes at least, written out as text


def read(content: bytes, options: ReadOptions) -> Qrels:
    return detection.read(sheet_of(content), options)


def sheet_of(content: bytes) -> Sheet:
    """The names of the columns are row 0."""
    arrow, parquet = optional("pyarrow"), optional("pyarrow.parquet")

    def rows() -> Iterator[Row]:
        try:
            file = parquet.ParquetFile(arrow.BufferReader(content), page_checksum_verification=True)
            _require_size(file.metadata, len(content))
            names = _index_first(file.schema_arrow)
            yield 0, ["" if name.startswith("__index_level_") else name for name in names]
            number = 0
            for batch in file.iter_batches(max(1, BATCH_CELLS // max(1, len(names))), use_threads=False):
                batch.validate(full=True)
                for values in zip(*(_values(batch[name], arrow) for name in names), strict=True):
                    yield (number := number + 1), list(map(cell_of, values))
            if number != file.metadata.num_rows:
                raise ValueError(f"it promises {file.metadata.num_rows:,} rows, and holds {number:,}")
        except (arrow.ArrowException, AttributeError, *DAMAGE) as error:
            raise InputError(f"the Parquet file is damaged: {error}") from error

    return Sheet(rows, "from Parquet", headed=True)


def _require_size(metadata: Any, packed: int) -> None:
    require_entries(metadata.num_rows)
    stored = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    require_unpacked(max(stored, CELL_BYTES * metadata.num_rows * metadata.num_columns), packed, GRANTED_TO_TEXT)


def _index_first(schema: Any) -> list[str]:
    """pandas stores a frame's index last."""
    index = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if name in schema.names]
    return [*index, *(name for name in schema.names if name not in index)]


def _values(column: Any, arrow: Any) -> Any:
    """A float32 grade of 0.7 must not fall below --min-grade 0.7, so it goes by way of its shortest spelling."""
    if arrow.types.is_float32(column.type):
        column = column.cast(arrow.string()).cast(arrow.float64())
    return column.to_pylist()
