"""`.npy`, and `.npz` as written by `scipy.sparse.save_npz` or `numpy.savez`."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from certify.errors import InputError
from certify.formats.arrays import from_dense, from_sparse
from certify.formats.reading import Reading, require_shape
from certify.proof.archive import DAMAGE, Archive, PickledArray, read_npy

MOST_BYTES = 8e9  # unpacked


def read_npy_file(content: bytes) -> Reading:
    with _explaining_damage():
        return from_dense(read_npy(io.BytesIO(content), len(content)), "dense .npy")


def read_npz(content: bytes) -> Reading:
    with _explaining_damage(), zipfile.ZipFile(io.BytesIO(content)) as file:
        archive = Archive(file)
        if "manifest.json" in archive.names:
            raise InputError("it is a certificate, not a matrix; check it with `certify verify`")
        if archive.unpacked_size > MOST_BYTES:
            raise InputError(
                f"it unpacks to {archive.unpacked_size / 1e9:,.0f} GB, past the limit of {MOST_BYTES / 1e9:.0f}"
            )
        arrays = {name[:-4]: archive.array(name[:-4]) for name in archive.names if name.endswith(".npy")}
        if {"format", "shape", "data"} <= set(arrays):
            return from_sparse(_sparse(arrays), "sparse .npz")

    tables = [name for name, array in arrays.items() if array.ndim == 2]
    if len(tables) > 1:
        raise InputError(f"it holds several matrices ({', '.join(map(repr, tables))}); save the one to use alone")
    if not tables:
        found = ", ".join(f"{name!r} of shape {array.shape}" for name, array in arrays.items()) or "no numpy array"
        raise InputError(f"it holds no two-dimensional array or scipy sparse matrix; found {found}")
    return from_dense(arrays[tables[0]], f"dense .npz (array {tables[0]!r})")


def _sparse(arrays: dict[str, NDArray[Any]]) -> Any:
    def integers(name: str) -> NDArray[np.int64]:
        if name not in arrays or arrays[name].dtype.kind not in "iu":
            raise ValueError(f"the sparse matrix has no integer array {name!r}")
        return arrays[name].astype(np.int64)

    shape = tuple(integers("shape").ravel().tolist())
    require_shape(shape)
    layout, data = str(arrays["format"].astype(str).item()), arrays["data"]
    parts: tuple[Any, ...]
    if layout in ("csr", "csc", "bsr"):
        parts = (data, integers("indices"), integers("indptr"))
        if parts[2].size == 0 or parts[2][-1] != len(parts[1]):  # scipy would drop the rest in silence
            raise ValueError("indptr does not end at the number of entries")
    elif layout == "coo":
        parts = (data, tuple(integers("coords")) if "coords" in arrays else (integers("row"), integers("col")))
    elif layout == "dia":
        parts = (data, np.clip(integers("offsets"), -shape[0], shape[1]))
    else:
        raise ValueError(f"{layout!r} is no sparse layout")
    return getattr(sparse, f"{layout}_array")(parts, shape=shape)


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except PickledArray as error:
        raise InputError(
            "it holds pickled objects, which are never loaded; save the matrix with scipy.sparse.save_npz or numpy.save"
        ) from error
    except (*DAMAGE, ZeroDivisionError) as error:
        raise InputError(f"the file is damaged: {error}") from error
