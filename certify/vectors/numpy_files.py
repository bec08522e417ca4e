"""`.npy`, which is memory-mapped, and `.npz`."""

from pathlib import Path

from numpy.lib.format import open_memmap

from certify.errors import InputError
from certify.proof.archive import PickledArray, open_archive
from certify.vectors.names import DOCUMENTS, QUERIES, Names
from certify.vectors.tables import Table, table


def read_npy(path: Path, names: Names) -> Table:
    return table(open_memmap(path, mode="r"))


def read_npz(path: Path, names: Names) -> Table:
    with open_archive(path) as archive:
        members = [name.removesuffix(".npy") for name in archive.names]
        tables = [name for name in members if name not in DOCUMENTS.ids + QUERIES.ids]
        ids = names.ids_in(members)
        try:
            return table(archive.array(names.vectors_in(members, tables)), ids and archive.array(ids))
        except PickledArray as error:
            advice = "save ids as np.array(ids, dtype=str), or pass them in a file of their own"
            raise InputError(f"{error}, which are never loaded; {advice}") from error
