"""The ground truth of nearest-neighbour benchmarks: for each query, the numbers of its documents in order."""

import io
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError
from certify.formats.arrays import from_neighbours
from certify.formats.catalog import is_ibin, is_ivecs
from certify.formats.libraries import hdf5_nodes, optional, parsing, require_own_data
from certify.formats.limits import require_entries, require_shape, reserve
from certify.formats.qrels import Qrels
from certify.formats.refusals import TOP_K, Undecided
from certify.options import ReadOptions


def read_ivecs(content: bytes, options: ReadOptions) -> Qrels:
    """Each row is its length, and then that many 32-bit numbers."""
    if not is_ivecs(content):
        raise InputError("it is no .ivecs file with rows of one length")
    numbers = np.frombuffer(content, "<i4")
    return _lists(numbers.reshape(-1, numbers[0] + 1)[:, 1:], ".ivecs", options)


def read_ibin(content: bytes, options: ReadOptions) -> Qrels:
    """big-ann-benchmarks writes the numbers of rows and of columns, all neighbours, and perhaps all their distances."""
    if not is_ibin(content):
        raise InputError("it is no .ibin file of the size that its header declares")
    count, length = np.frombuffer(content, "<u4", 2).tolist()
    return _lists(np.frombuffer(content, "<i4", count * length, 8).reshape(count, length), ".ibin", options)


def read_hdf5(content: bytes, options: ReadOptions) -> Qrels:
    """In a file of ann-benchmarks, the table `neighbors` numbers the rows of `train`, or for sets of `size_train`."""
    if options.key not in (None, "neighbors"):
        raise InputError(f"{options.key!r:.40} is no matrix of an ann-benchmarks file; --key may be neighbors")
    failure = "the HDF5 file is damaged, or has no table called neighbors"
    with parsing(failure), optional("h5py").File(io.BytesIO(content), "r") as file:
        require_own_data(table := (nodes := hdf5_nodes(file))["neighbors"])
        if table.ndim != 2 or table.dtype.kind not in "iu":
            raise InputError("its neighbours are no table of whole numbers")
        require_entries(table.size)
        reserve("chunks", table.dtype.itemsize * math.prod(table.chunks or ()))
        numbers, documents = table[()], len(nodes.get("size_train", nodes.get("train", ())))
    qrels = _lists(numbers, "HDF5", options)
    require_shape(shape := (qrels.shape[0], max(qrels.shape[1], documents)))
    return replace(qrels, shape=shape)


def _lists(numbers: NDArray[Any], format: str, options: ReadOptions) -> Qrels:
    options.refuse(f"an {format} file", "columns")
    if not options.top_k and options.format != "sets":
        raise Undecided(f"it is an {format} file of nearest neighbours", TOP_K, {"format": "sets"})
    return from_neighbours(numbers, format)
