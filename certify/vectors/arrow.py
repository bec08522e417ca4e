"""Arrow's files and streams, and the tables, data frames and datasets of a program."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from certify.errors import InputError
from certify.formats.extras import optional
from certify.formats.limits import ID, VECTOR_COPIES, charge
from certify.vectors.columns import Columns, from_columns
from certify.vectors.names import Names
from certify.vectors.parquet import BATCH
from certify.vectors.tables import Table

_FRAMES = (0x184D2204, 0xFD2FB528)
LARGEST_SEARCHED = 2**25  # bytes; a larger file may take over 16 GB anyway
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def read(path: Path, names: Names) -> Table:
    pyarrow = optional("pyarrow")
    try:
        with pyarrow.memory_map(str(path)) as file:
            content = file.read_buffer()
        charge("buffers", VECTOR_COPIES * _unpacked_size(content))
        if content[:6].to_pybytes() == b"ARROW1":
            found = pyarrow.ipc.open_file(content).read_all()
        else:
            found = pyarrow.ipc.open_stream(content).read_all()
            if content[-8:].to_pybytes() != _END_OF_STREAM:  # cut between two batches, it reads without an error
                raise ValueError("the stream was cut short, or its writer was not closed")
        charge("rows", ID * found.num_rows)
        found.validate(full=True)
        return from_table(found, names)
    except pyarrow.ArrowException as error:
        raise ValueError(error) from error


def _unpacked_size(content: Any) -> int:
    """pyarrow does not tell, but each compressed buffer has its size in the word before its LZ4 or zstd frame."""
    if len(content) > LARGEST_SEARCHED:
        return 0
    words = np.frombuffer(content, "<u8", len(content) // 8)
    sizes = words[:-1][np.isin(words[1:].astype(np.uint32), _FRAMES)]
    return int(sizes[sizes < 2**40].sum())  # a larger one is stored data that happens to look like a frame


def from_table(source: Any, names: Names) -> Table:
    def batches(chosen: list[str]) -> Any:
        return source.select(chosen).to_batches(BATCH)

    return from_columns(Columns(source.schema, source.num_rows, batches), names)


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
    pyarrow = optional("pyarrow")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # pyarrow remarks on names that mix text and numbers
            source = pyarrow.Table.from_pandas(frame, nthreads=1)
    except (pyarrow.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise InputError(f"the data frame is no table of numbers, lists and text: {error.args[-1]!s:.120}") from error
    return from_table(source, names)
