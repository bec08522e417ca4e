"""Parquet, through pyarrow."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from certify.errors import InputError
from certify.formats.extras import optional
from certify.formats.limits import charge, require_entries, reserve
from certify.formats.qrels import Qrels
from certify.formats.sources import BYTE
from certify.formats.tables import detection
from certify.formats.tables.columns import Column, Table
from certify.formats.tables.sheet import BATCH_CELLS, Row, Sheet, cell_of
from certify.options import ReadOptions
from certify.proof.archive import DAMAGE

# The prices of a value that the file declares, and of a cell each time that it becomes Python's.
VALUE, CELL = 20, 60
BATCH_BYTES = 2**24  # of repeated texts, which the file stores once
SMALL = 2**16  # bytes of a file


def read(content: bytes, options: ReadOptions) -> Qrels:
    return detection.read(sheet_of(content), options)


@dataclass(frozen=True, kw_only=True)
class ParquetSheet(Sheet):
    content: bytes

    def table(self, start: int, width: int, places: Iterable[int]) -> Table:
        """Arrow numbers the cells, so that only the distinct ones become Python's."""
        if start > 1:  # the header is among the rows, as where a spreadsheet with a title was converted
            return super().table(start, width, places)
        names = _names(self.content)
        pieces: dict[int, list[Column]] = {place: [] for place in places}
        for batch in _batches(self.content, [names[place] for place in pieces]):
            for place, column in pieces.items():
                column.append(_column(batch[names[place]]))
        columns = {place: Column.joined(column) for place, column in pieces.items()}
        return Table(columns, np.arange(1, 1 + len(columns[min(columns)].codes), dtype=np.uint32))


def sheet_of(content: bytes) -> Sheet:
    """The names of the columns are row 0."""

    def rows() -> Iterator[Row]:
        names, number = _names(content), 0
        yield 0, ["" if name.startswith("__index_level_") else name for name in names]
        for batch in _batches(content, names):
            charge("cells", CELL * len(batch) * len(names))
            with _explaining_damage():
                columns = [_values(batch[name]) for name in names]
            for values in zip(*columns, strict=True):
                yield (number := number + 1), list(values)

    return ParquetSheet(rows, "from Parquet", headed=True, content=content)


@contextmanager
def _explaining_damage() -> Iterator[None]:
    pa = optional("pyarrow")
    try:
        yield
    except (pa.ArrowException, AttributeError, *DAMAGE) as error:
        raise InputError(f"the Parquet file is damaged: {error}") from error


def _opened(content: bytes) -> Any:
    pa, pq = optional("pyarrow"), optional("pyarrow.parquet")
    file = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
    _require_size(file.metadata)
    return file


def _names(content: bytes) -> list[str]:
    """pandas stores a frame's index last."""
    with _explaining_damage():
        schema = _opened(content).schema_arrow
        index = [name for name in (schema.pandas_metadata or {}).get("index_columns", ()) if name in schema.names]
        return [*index, *(name for name in schema.names if name not in index)]


def _batches(content: bytes, names: list[str]) -> Iterator[Any]:
    with _explaining_damage():
        file, count = _opened(content), 0
        cells = min(BATCH_CELLS, BATCH_BYTES // longest_text(content, names))
        for batch in file.iter_batches(max(1, cells // max(1, len(names))), columns=names, use_threads=False):
            charge("cells", batch.nbytes)
            batch.validate(full=True)
            count += len(batch)
            yield batch
        if count != file.metadata.num_rows:
            raise ValueError(f"it promises {file.metadata.num_rows:,} rows, and holds {count:,}")


def _require_size(metadata: Any) -> None:
    """Each item of a list is a value, and becomes Python's."""
    require_entries(metadata.num_rows)
    price = 0
    for part in parts_of(metadata):
        price += part.num_values * (CELL if "." in part.path_in_schema else VALUE)
        price += BYTE * part.total_uncompressed_size
    reserve("values", price)


def parts_of(metadata: Any) -> Iterator[Any]:
    """What the file says of each column in each group of rows."""
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    return (group.column(place) for group in groups for place in range(group.num_columns))


def longest_text(content: bytes, names: list[str]) -> int:
    """The bytes of the longest text that these columns may store once for many rows.

    The first row of a group comes with all of its dictionary. A text that is coded as a change to the one before it is
    no longer than its column, which is a useful bound only in a small file.
    """
    pa, pc, pq = map(optional, ("pyarrow", "pyarrow.compute", "pyarrow.parquet"))
    metadata = pq.read_metadata(pa.BufferReader(content))
    starts = tuple(names)  # of their paths, which go on for the items of a list
    parts = [
        own for own in parts_of(metadata) if own.physical_type == "BYTE_ARRAY" and own.path_in_schema.startswith(starts)
    ]
    texts = list({part.path_in_schema for part in parts if part.has_dictionary_page})
    changes = [part for part in parts if "DELTA_BYTE_ARRAY" in part.encodings and len(content) < SMALL]
    fixed = (
        own.length for own in map(metadata.schema.column, range(metadata.num_columns)) if own.path.startswith(starts)
    )
    longest: int = max([1, *fixed, *(part.total_uncompressed_size for part in changes)])
    file = pq.ParquetFile(pa.BufferReader(content), read_dictionary=texts)
    for group in range(file.num_row_groups if texts else 0):
        for batch in islice(file.iter_batches(1, [group], texts, use_threads=False), 1):
            for cells in (cells.dictionary for cells in batch.columns if pa.types.is_dictionary(cells.type)):
                longest = max(longest, pc.max(pc.binary_length(cells)).as_py() or 0)
    return longest


def _column(cells: Any) -> Column:
    pa = optional("pyarrow")
    with _explaining_damage():
        if any(test(cells.type) for test in (pa.types.is_integer, pa.types.is_string, pa.types.is_large_string)):
            return Column.of(cells.cast(pa.large_string()).fill_null(""))
        return Column.of(_values(cells))


def _values(column: Any) -> list[Any]:
    """A float32 grade of 0.7 must not fall below --min-grade 0.7, so it goes by way of its shortest spelling."""
    pa = optional("pyarrow")
    if pa.types.is_float32(column.type):
        column = column.cast(pa.string()).cast(pa.float64())
    return list(map(cell_of, column.to_pylist()))
