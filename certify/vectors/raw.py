"""The bare arrays of nearest-neighbour benchmarks, memory-mapped. All are little-endian."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.vectors.names import Names
from certify.vectors.readers import CROP, suffix_of
from certify.vectors.tables import Table, table

_TYPES = {".fvecs": "<f4", ".bvecs": "u1", ".fbin": "<f4", ".u8bin": "u1", ".i8bin": "i1"}


def read_vecs(path: Path, names: Names) -> Table:
    """Each row is its dimension in four bytes, and then its values."""
    content, dtype = _mapped(path, 4), np.dtype(_TYPES[suffix_of(path)])
    dim = int(content[:4].view("<i4")[0])
    if dim < 1 or len(content) % (width := 4 + dim * dtype.itemsize):
        raise ValueError(f"its {len(content):,} bytes are no whole number of vectors of {dim:,} dimensions")
    rows = content.reshape(-1, width)
    dims = rows[:, :4].view("<i4")[:, 0]
    for row in np.flatnonzero(dims != dim)[:1]:
        raise ValueError(f"row {row} declares {dims[row]:,} dimensions, and row 0 has {dim:,}")
    return table(rows[:, 4:].view(dtype), bytes_are="coordinates")


def read_bin(path: Path, names: Names) -> Table:
    """The numbers of rows and of dimensions in four bytes each, and then all values.

    The header of a crop may still count the rows of the whole file.
    """
    crop = CROP.fullmatch(path.name.lower())
    content, dtype = _mapped(path, 8), np.dtype(_TYPES[suffix_of(path)])
    count, dim = map(int, content[:8].view("<u4"))
    count = int(crop["count"]) if crop else count
    if len(content) != (size := 8 + count * dim * dtype.itemsize):
        raise ValueError(f"{count:,} vectors of {dim:,} dimensions take {size:,} bytes, and it has {len(content):,}")
    return table(content[8:].view(dtype).reshape(count, dim), bytes_are="coordinates")


def _mapped(path: Path, header: int) -> NDArray[Any]:
    if path.stat().st_size < header:
        raise ValueError("it is shorter than a header")
    return np.asarray(np.memmap(path, np.uint8, "r"))
