"""The ground truth of nearest-neighbour benchmarks: for each query, the numbers of its documents in order."""

import io
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError
from certify.formats.choices import undecided
from certify.formats.entries import NEIGHBOURS
from certify.formats.extras import optional
from certify.formats.hdf5 import nodes_of, require_own_data
from certify.formats.id_arrays import from_neighbours
from certify.formats.limits import require_entries, require_shape, reserve
from certify.formats.qrels import Qrels
from certify.formats.runs import NotJudgements
from certify.options import ReadOptions
from certify.proof.archive import DAMAGE


def is_ivecs(content: bytes) -> bool:
    length = int.from_bytes(content[:4], "little")
    if not 0 < length < 2**16 or len(content) % (4 * length + 4):
        return False
    return bool((np.frombuffer(content, "<i4")[:: length + 1] == length).all())


def read_ivecs(content: bytes, options: ReadOptions) -> Qrels:
    """Each row is its length, and then that many 32-bit numbers."""
    if not is_ivecs(content):
        raise InputError("it is no .ivecs file with rows of one length")
    numbers = np.frombuffer(content, "<i4")
    return _lists(numbers.reshape(-1, numbers[0] + 1)[:, 1:], ".ivecs", options)


def is_ibin(content: bytes) -> bool:
    entries = int.from_bytes(content[:4], "little") * int.from_bytes(content[4:8], "little")
    return entries > 0 and len(content) - 8 in (4 * entries, 8 * entries)


def read_ibin(content: bytes, options: ReadOptions) -> Qrels:
    """big-ann-benchmarks writes the numbers of rows and of columns, all neighbours, and perhaps all their distances."""
    if not is_ibin(content):
        raise InputError("it is no .ibin file of the size that its header declares")
    count, length = np.frombuffer(content, "<u4", 2).tolist()
    return _lists(np.frombuffer(content, "<i4", count * length, 8).reshape(count, length), ".ibin", options)


def is_hdf5(content: bytes) -> bool:
    return content.startswith(b"\x89HDF") and b"neighbors" in content


def read_hdf5(content: bytes, options: ReadOptions) -> Qrels:
    """In a file of ann-benchmarks, the table `neighbors` numbers the rows of `train`, or for sets of `size_train`."""
    if options.key not in (None, "neighbors"):
        raise InputError(f"{options.key!r:.40} is no matrix of an ann-benchmarks file; --key may be neighbors")
    h5py = optional("h5py")
    try:
        with h5py.File(io.BytesIO(content), "r") as file:
            nodes = nodes_of(file)
            table = nodes["neighbors"]
            require_own_data(table)
            if table.ndim != 2 or table.dtype.kind not in "iu":
                raise InputError("its neighbours are no table of whole numbers")
            require_entries(table.size)
            reserve("chunks", table.dtype.itemsize * math.prod(table.chunks or ()))
            numbers, documents = table[()], len(nodes.get("size_train", nodes.get("train", ())))
    except (*DAMAGE, AttributeError) as error:
        raise InputError(f"the HDF5 file is damaged, or has no table called neighbors: {error}") from error
    qrels = _lists(numbers, "HDF5", options)
    require_shape(shape := (qrels.shape[0], max(qrels.shape[1], documents)))
    return replace(qrels, shape=shape)


def _lists(numbers: NDArray[Any], format: str, options: ReadOptions) -> Qrels:
    options.refuse(f"an {format} file", "columns")
    if not options.top_k and options.format != "sets":
        raise NotJudgements(*undecided([NEIGHBOURS], f"it is an {format} file of nearest neighbours").args)
    return from_neighbours(numbers, format)
