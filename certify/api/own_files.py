"""A user's witnesses, from the files and objects that hold them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import load_npz

from certify.errors import CertificateUnreadable, InputError
from certify.formats import numbers
from certify.formats.sources import naming
from certify.proof.archive import DAMAGE, open_archive, read_npy
from certify.proof.audit.corpus import Corpus, UnusableVectors, widened
from certify.proof.audit.subject import rows_by_number, rows_named
from certify.questions.audit.matching import first_number
from certify.vectors import DOCUMENTS, QUERIES, read_vectors
from certify.vectors.ids import read_ids

DUAL_PARTS = ("multipliers", "query_weights", "document_weights", "queries", "documents")


def vectors_in(source: object, ids: object, side: str, names: tuple[str, ...] | None, count: int, exact: bool) -> Any:
    """A row for each of the matrix's: by id where both have ids. Whole numbers and fractions are kept as they are.

    With `exact`, a .txt file is a bare table, and not word2vec's.
    """
    kind, is_path = QUERIES if side == "query" else DOCUMENTS, isinstance(source, str | os.PathLike)
    if not (is_path or isinstance(source, Mapping) or ids is not None):
        return source
    whole, own_ids = _whole(Path(str(source)), side, exact) if is_path else (None, None)
    if whole is None:
        corpus = read_vectors(source, ids, kind)
    else:  # only the ids are wanted of this
        corpus = read_vectors(np.zeros((len(whole), 1)), own_ids if ids is None else ids, kind)
    try:
        rows = _rows(corpus, side, names, count)
    except UnusableVectors as error:
        raise CertificateUnreadable(f"{source}: {error}" if is_path else str(error)) from error
    return widened(corpus.vectors[rows]) if whole is None else whole[rows]


def dual_in(path: Path) -> dict[str, Any]:
    """The arguments of a `Dual`: a table, a sparse matrix, or arrays with their names."""
    with naming(path):
        if path.suffix.lower() in numbers.TEXT_SUFFIXES:
            return {"multipliers": numbers.table_in(path)}
        arrays = _arrays(path)
        if "indptr" in arrays or "format" in arrays:
            try:
                return {"multipliers": _checked(load_npz(path))}
            except DAMAGE as error:
                raise InputError(f"the sparse matrix is damaged: {error}") from error
        if len(arrays) == 1:
            return {"multipliers": arrays.popitem()[1]}
        if "multipliers" not in arrays or arrays.keys() - DUAL_PARTS:
            raise InputError(f"it holds {', '.join(map(repr, list(arrays)[:8]))}; a dual has {', '.join(DUAL_PARTS)}")
        return {name: array.tolist() if name in DUAL_PARTS[3:] else array for name, array in arrays.items()}


def members_in(given: str, ids: tuple[str, ...] | None) -> list[Any]:
    """From a file with one on each line, or from a list with commas. Without ids they are numbers from 0."""
    if os.path.isfile(given):  # noqa: PTH113
        with naming(given):
            members = [str(name) for name in read_ids(Path(given), -2, ())]
    else:
        members = [name.strip() for name in given.split(",")]
    return [int(name) if ids is None and name.isdecimal() and len(name) < 19 else name for name in members]


def _checked(matrix: Any) -> Any:
    """scipy's compiled code believes the indices."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def _rows(corpus: Corpus, side: str, names: tuple[str, ...] | None, count: int) -> NDArray[Any]:
    if names and corpus.ids:
        return rows_named(names, corpus, side)
    return rows_by_number(count, corpus, side, first_number(names, corpus))


def _whole(path: Path, side: str, exact: bool) -> tuple[NDArray[Any] | None, Any]:
    """The numbers in a file that a float might round, and their ids. Other files are left to the readers of vectors."""
    suffix, names = path.suffix.lower(), QUERIES if side == "query" else DOCUMENTS
    with naming(path):
        if suffix in numbers.TEXT_SUFFIXES and (exact or suffix != ".txt"):
            return numbers.table_in(path), None
        if suffix == ".json":
            return numbers.lists_in(path), None
        arrays = _arrays(path) if suffix in (".npy", ".npz") else {}
        tables = [name for name, array in arrays.items() if array.ndim == 2]
        name = next((name for name in names.vectors if name in tables), tables[0] if len(tables) == 1 else None)
        if name is None or arrays[name].dtype.kind not in "iuU" or arrays[name].dtype == np.uint8:
            return None, None
        return numbers.exactly(arrays[name]), next((arrays[own] for own in names.ids if own in arrays), None)


def _arrays(path: Path) -> dict[str, NDArray[Any]]:
    try:
        if path.suffix.lower() == ".npy":
            with path.open("rb") as file:
                return {"": read_npy(file, path.stat().st_size)}
        with open_archive(path) as archive:
            return {name[:-4]: archive.array(name[:-4]) for name in sorted(archive.unread)}
    except DAMAGE as error:
        if isinstance(error, OSError) and error.filename:
            raise
        raise InputError(f"it is damaged, or neither .npy, .npz nor a table of numbers: {error}") from error
