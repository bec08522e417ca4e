"""`.npy`, which is memory-mapped, and `.npz`."""

from pathlib import Path

from numpy.lib.format import open_memmap

from certify.errors import InputError
from certify.proof.archive import PickledArray, open_archive
from certify.vectors.ids import ID_NAMES, id_name
from certify.vectors.tables import Table, table, vector_name


def read_npy(path: Path, with_ids: bool) -> Table:
    return table(open_memmap(path, mode="r"))


def read_npz(path: Path, with_ids: bool) -> Table:
    with open_archive(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.names]
        ids = id_name(names) if with_ids else None
        try:
            vectors = archive.array(vector_name(names, [name for name in names if name not in ID_NAMES]))
            return table(vectors, ids and archive.array(ids))
        except PickledArray as error:
            advice = "save ids as np.array(ids, dtype=str), or pass them in a file of their own"
            raise InputError(f"{error}, which are never loaded; {advice}") from error
