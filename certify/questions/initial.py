"""The user's own vectors, from which training starts."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from certify.errors import InputError
from certify.proof.archive import DAMAGE, open_archive
from certify.proof.arrays import Floats
from certify.proof.certificate import Certificate, verify_file
from certify.proof.matrix import Matrix
from certify.solvers import machine


@dataclass(frozen=True, eq=False)
class Initial:
    """A row for each line of the matrix as read, in any one dimension."""

    queries: Floats | None
    documents: Floats


def read_initial(source: object, matrix: Matrix) -> Initial:
    """From document vectors, a pair (queries, documents), a certificate, or a file as `--save-embedding` writes."""
    if isinstance(source, str | os.PathLike):
        try:
            return _from_file(Path(source), matrix)
        except InputError as error:
            raise InputError(f"{source}: {str(error).removeprefix(f'{source}: ')}") from error
    if isinstance(source, Certificate):
        if not (source.embedding and source.embedding.vectors):
            raise InputError("the certificate holds no vectors to start from")
        own = source.matrix
        return _matched(matrix, source.embedding.queries, source.embedding.documents, own.query_ids, own.document_ids)
    if isinstance(source, tuple) and len(source) == 2:
        return _matched(matrix, source[0], source[1])
    return _matched(matrix, None, source)


def _from_file(path: Path, matrix: Matrix) -> Initial:
    try:
        if path.suffix == ".npy":
            return _matched(matrix, None, np.load(path, mmap_mode="r", allow_pickle=False))
        with open_archive(path) as archive:
            if "manifest.json" in archive.names:
                return read_initial(verify_file(path), matrix)
            if archive.unpacked_size > machine.memory():
                raise InputError("it unpacks to more than the memory holds")
            names = (("queries",), ("documents", "embeddings"), ("query_ids",), ("document_ids", "ids"))
            parts = [next((archive.array(n) for n in either if f"{n}.npy" in archive.names), None) for either in names]
    except DAMAGE as error:
        raise InputError(f"cannot read vectors from it: {getattr(error, 'strerror', None) or error}") from error
    if parts[1] is None:
        raise InputError("it has no array named documents or embeddings")
    return _matched(matrix, *parts)


def _matched(matrix: Matrix, queries: Any, documents: Any, query_ids: Any = None, document_ids: Any = None) -> Initial:
    columns = _side(documents, document_ids, matrix.document_ids, matrix.shape[1], "document")
    rows = None if queries is None else _side(queries, query_ids, matrix.query_ids, matrix.shape[0], "query")
    if rows is not None and rows.shape[1] != columns.shape[1]:
        raise InputError(f"the query vectors have dimension {rows.shape[1]}, and the documents {columns.shape[1]}")
    return Initial(rows, columns)


def _side(given: Any, ids: Any, wanted: tuple[str, ...] | None, count: int, name: str) -> Floats:
    """By id where both have ids, and otherwise by position."""
    try:
        vectors = np.array(given.detach().cpu().double() if hasattr(given, "detach") else given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {name} vectors are not an array of numbers") from error
    if vectors.ndim != 2:
        raise InputError(f"the {name} vectors need two dimensions, and have the shape {vectors.shape}")
    if ids is not None and wanted is not None:
        places = {own: place for place, own in enumerate(np.ravel(ids).astype(str).tolist())}
        if len(places) != len(vectors):
            raise InputError(f"there are {len(places):,} different {name} ids for {len(vectors):,} vectors")
        if missing := [own for own in wanted if own not in places]:
            raise InputError(f"there is no vector for the {name} {missing[0]!r}")
        vectors = vectors[[places[own] for own in wanted]]
    if len(vectors) != count:
        raise InputError(f"there are {len(vectors):,} {name} vectors, and the matrix needs {count:,}")
    largest = np.abs(vectors).max(axis=1, keepdims=True, initial=0)
    if len(faulty := np.flatnonzero(~np.isfinite(largest) | (largest == 0))):
        which = faulty[0] if wanted is None else repr(wanted[faulty[0]])
        raise InputError(f"the vector of {name} {which} is zero, or holds NaN or infinity")
    return np.asarray(vectors / largest)
