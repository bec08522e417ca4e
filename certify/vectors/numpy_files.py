"""`.npy`, which is memory-mapped, and `.npz`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from certify.errors import InputError
from certify.formats import limits
from certify.proof.archive import Archive, PickledArray, open_archive
from certify.vectors.names import Names, names_ids
from certify.vectors.objects import from_object
from certify.vectors.tables import Table, sparse_vectors, table


def read_npy(path: Path, names: Names) -> Table:
    try:
        return table(open_memmap(path, mode="r"))
    except ValueError as error:
        if "Python objects" not in str(error):
            raise
        raise InputError("it holds pickled Python objects, which are never loaded; save an array") from error


def read_npz(path: Path, names: Names) -> Table:
    with open_archive(path, limits.allowance()) as archive:
        members = [name.removesuffix(".npy") for name in archive.names]
        if "format" in members and "shape" in members and "data" in members:
            raise sparse_vectors("it holds a sparse matrix")
        others = [name for name in members if not names_ids(name)]
        ids = names.ids_in(members)
        try:
            if len(others) > 1 and names.called_vectors(others) is None:
                return from_object(_arrays(archive, members, ids), names)
            return table(_array(archive, names.vectors_in(members, others)), ids and _array(archive, ids))
        except PickledArray as error:
            advice = "save ids as np.array(ids, dtype=str), or pass them in a file of their own"
            raise InputError(f"{error}, which are never loaded; {advice}") from error


def _array(archive: Archive, name: str) -> NDArray[Any]:
    array = archive.bare_array(name, limits.VECTOR_COPIES)
    limits.charge("rows", limits.ID * len(np.atleast_1d(array)))
    return array


def _arrays(archive: Archive, members: list[str], ids: str | None) -> dict[str, NDArray[Any]]:
    """Pickled ones, such as texts, may be left out only beside a table."""
    arrays = {ids: _array(archive, ids)} if ids else {}
    for name in members:
        with suppress(PickledArray):
            arrays[name] = arrays[name] if name == ids else _array(archive, name)
    if len(arrays) < len(members) and not any(array.ndim > 1 for array in arrays.values()):
        raise PickledArray("an array holds pickled Python objects")
    return arrays
