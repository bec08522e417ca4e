"""HDF5: datasets by the usual names, or `train` and `test` as ann-benchmarks writes them."""

import math
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from certify.errors import InputError
from certify.formats.libraries import hdf5_nodes, optional, require_own_data
from certify.formats.limits import ID, VECTOR_COPIES, charge, reserve
from certify.vectors.names import Names
from certify.vectors.objects import from_object
from certify.vectors.tables import Table, table

_SPLITS = {"documents": "train", "queries": "test"}
_ANSWERS = ("neighbors", "distances")  # tables, but not of vectors
_METRICS = {"angular": "cosine", "l2": "euclidean", "ip": "dot"}  # other spellings in the attribute `distance`


def read(path: Path, names: Names) -> Table:
    h5py = optional("h5py")
    names = replace(names, vectors=(*names.vectors, _SPLITS[names.vectors[0]]))
    with path.open("rb") as stream, h5py.File(stream, "r") as file:
        datasets = _datasets(file, names, h5py)
        name = names.called_vectors([name for name, node in datasets.items() if node.ndim > 1])
        distance = datasets.get(name or "", file).attrs.get("distance", file.attrs.get("distance", ""))
        spelled = " ".join(np.asarray(distance).astype(str).flat).strip().lower()
        metric = _METRICS.get(spelled, spelled) or None
        if name is None:
            arrays = {name: _values(node, path, metric) for name, node in datasets.items() if name not in _ANSWERS}
            found = from_object(arrays, names)
        else:
            ids = names.ids_in(datasets)
            found = table(_values(datasets[name], path, metric), ids and _array(datasets[ids], path))
    if metric and found.vectors.dtype == np.uint8:
        found = replace(found, bytes_are="bits" if metric == "hamming" else "coordinates")
    return replace(found, metric=metric)


def _values(dataset: Any, path: Path, metric: str | None) -> Any:
    """Booleans become +1 and -1, as packed bits do. Under a metric other than Hamming's they are 1 and 0."""
    values = _array(dataset, path)
    may_be_bits = metric == "hamming" and dataset.dtype.kind in "iuf" and dataset.ndim > 1
    if not (dataset.dtype == bool or (may_be_bits and ((values == 0) | (values == 1)).all())):
        return values
    return np.where(values, np.int8(1), np.int8(-1 if metric in (None, "hamming") else 0))


def _datasets(file: Any, names: Names, h5py: Any) -> dict[str, Any]:
    """Those in the group named for this side, if there is one. They go by their last names, where those differ."""
    nodes = hdf5_nodes(file)
    groups = [name for name, node in nodes.items() if isinstance(node, h5py.Group)]
    if any("pandas_type" in nodes[name].attrs for name in groups):
        raise InputError("it holds a pandas frame in the layout of PyTables; save it with to_parquet")
    start = f"{group}/" if (group := names.called_vectors(groups)) else ""
    found = {name: node for name, node in nodes.items() if isinstance(node, h5py.Dataset) and name.startswith(start)}
    short = {PurePosixPath(name).name: node for name, node in found.items()}
    return short if len(short) == len(found) else found


def _array(dataset: Any, path: Path) -> Any:
    """Memory-mapped, if it is plain numbers in one piece."""
    require_own_data(dataset)
    if dataset.size and dataset.id.get_storage_size() == 0:
        raise InputError(f"the dataset {dataset.name!r:.40} was never written")
    charge("datasets", VECTOR_COPIES * dataset.nbytes + ID * sum((dataset.shape or ())[:1]))
    reserve("chunks", dataset.dtype.itemsize * math.prod(dataset.chunks or ()))
    if _longest_text(dataset, path) > path.stat().st_size:
        raise ValueError(f"an entry of {dataset.name!r:.40} is longer than the file")
    plain = dataset.dtype.kind in "iuf" and dataset.id.get_type() == optional("h5py").h5t.py_create(dataset.dtype)
    if plain and dataset.ndim > 1 and (offset := dataset.id.get_offset()) and offset % dataset.dtype.itemsize == 0:
        return np.memmap(path, dataset.dtype, "r", offset, dataset.shape)
    return dataset[()]


def _longest_text(dataset: Any, path: Path) -> int:
    """HDF5 allocates the length that a string declares, in the first four of its 16 bytes, before it checks it."""
    offset = dataset.id.get_offset()
    if dataset.dtype.kind != "O" or not offset or dataset.id.get_storage_size() != 16 * dataset.size:
        return 0
    return int(np.memmap(path, "<u4", "r", offset, (dataset.size, 4))[:, 0].max())
