"""Parquet, Arrow's files and streams, and the tables, data frames and datasets of a program."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from certify.errors import InputError
from certify.formats.libraries import parsing
from certify.formats.limits import ID, VECTOR_COPIES, charge
from certify.formats.readers.parquet import batches_of, parts_of
from certify.vectors.columns import Columns, from_columns
from certify.vectors.names import Names
from certify.vectors.tables import Table

BATCH = 4096  # rows that are decoded at once, which takes several times their size
WIDTHS = {"FLOAT": 4, "FIXED_LEN_BYTE_ARRAY": 2}  # in bytes, of a value that is read; whole numbers become float64
_FRAMES = (0x184D2204, 0xFD2FB528)
LARGEST_SEARCHED = 2**25  # bytes; a larger file may take over 16 GB anyway
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def read_parquet(path: Path, names: Names) -> Table:
    file = pq.ParquetFile(pa.BufferReader(content := _mapped(path)))
    parts, count = parts_of(content), file.metadata.num_rows
    values = sum(part.num_values * WIDTHS.get(part.physical_type, 8) for part in parts)
    charge("values", VECTOR_COPIES * values + sum(part.total_uncompressed_size for part in parts) + ID * count)
    return from_columns(Columns(file.schema_arrow, count, lambda chosen: batches_of(content, chosen, BATCH)), names)


def read(path: Path, names: Names) -> Table:
    charge("buffers", VECTOR_COPIES * _unpacked_size(content := _mapped(path)))
    is_file = content[:6].to_pybytes() == b"ARROW1"
    found = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(content).read_all()
    # A stream that is cut between two batches reads without an error.
    if not is_file and content[-8:].to_pybytes() != _END_OF_STREAM:
        raise ValueError("the stream was cut short, or its writer was not closed")
    charge("rows", ID * found.num_rows)
    found.validate(full=True)
    return from_table(found, names)


def _mapped(path: Path) -> Any:
    with pa.memory_map(str(path)) as file:
        return file.read_buffer()


def _unpacked_size(content: Any) -> int:
    """pyarrow does not tell, but each compressed buffer has its size in the word before its LZ4 or zstd frame."""
    if len(content) > LARGEST_SEARCHED:
        return 0
    words = np.frombuffer(content, "<u8", len(content) // 8)
    sizes = words[:-1][np.isin(words[1:].astype(np.uint32), _FRAMES)]
    return int(sizes[sizes < 2**40].sum())  # a larger one is stored data that happens to look like a frame


def from_table(source: Any, names: Names) -> Table:
    source = pa.table(source)
    return from_columns(Columns(source.schema, len(source), lambda own: source.select(own).to_batches(BATCH)), names)


def from_dataset(dataset: Any, names: Names) -> Table:
    """Reads a `datasets.Dataset` by slices, since its own table ignores `select`, `filter` and `shuffle`."""
    if not isinstance(getattr(dataset, "num_rows", None), int):
        raise InputError(
            f"expected a Dataset, such as one split that is not streamed, and found {type(dataset).__name__}"
        )
    if dataset.format["type"] == "custom":
        raise InputError("the dataset has a transform, which is not applied here; apply it with map")
    rows = dataset.with_format("arrow")

    def batches(chosen: list[str]) -> Any:
        for start in range(0, dataset.num_rows, BATCH):
            yield from rows[start : start + BATCH].select(chosen).combine_chunks().to_batches()

    return from_columns(Columns(rows[:0].schema, dataset.num_rows, batches), names)


def from_frame(frame: Any, names: Names) -> Table:
    with parsing("the data frame is no table of numbers, lists and text"):
        source = pa.Table.from_pandas(frame, nthreads=1)
    return from_table(source, names)
