"""One way in for a model's vectors: they are read rightly, or an InputError says what is wrong with them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from certify.errors import InputError
from certify.formats.sources import naming
from certify.proof.archive import DAMAGE
from certify.proof.audit.corpus import Corpus
from certify.vectors.folders import Files, files_in, id_files_of
from certify.vectors.ids import read_ids, validated_ids
from certify.vectors.names import DOCUMENTS, QUERIES, Names
from certify.vectors.objects import from_object
from certify.vectors.packing import remarks, settled
from certify.vectors.readers import reader_of
from certify.vectors.tables import Table

__all__ = ["DOCUMENTS", "QUERIES", "files_of", "read_if_given", "read_vectors", "remarks"]


def read_vectors(source: object, ids: object = None, side: Names = DOCUMENTS, *, packed: bool = False) -> Corpus:
    """From a file, a folder of shards, an array, a tensor, a data frame or a dict.

    `ids` is a file or a list, and overrides. With `packed`, each byte holds the signs of eight coordinates.
    """
    if isinstance(source, Corpus):
        return source
    ids_path = Path(ids) if isinstance(ids, str | os.PathLike) else None
    names = side if ids is None else replace(side, ids=())
    if isinstance(source, str | os.PathLike):
        origin, table = str(source), _read_files(Path(source), ids_path, names, packed)
    else:
        with naming(origin := side.vectors[0]):
            table = settled(from_object(source, names), packed)
    count = len(table.vectors)
    if ids_path:
        return Corpus(table.vectors, _ids_from(ids_path, count, side))
    with naming(origin if ids is None else side.ids[0]):
        ids = table.ids if ids is None else ids
        return Corpus(table.vectors, None if ids is None else validated_ids(ids, count))


def read_if_given(source: object, ids: object, side: Names = DOCUMENTS, *, packed: bool = False) -> Corpus | None:
    if source is None and ids is not None:
        raise InputError(f"ids need their vectors: pass --{side.vectors[0]} too")
    return None if source is None else read_vectors(source, ids, side, packed=packed)


def files_of(path: Path, but: Path | None = None) -> list[Path]:
    """The file, or all in a folder that may be read: the shards in order, and then their id files and listings."""
    files = _files(path, but)
    return [*files.shards, *files.id_files, *files.listings]


def _files(path: Path, but: Path | None) -> Files:
    with _reading(path):
        return files_in(path, but) if path.is_dir() else Files([path])


def _read_files(source: Path, ids_path: Path | None, names: Names, packed: bool) -> Table:
    files = _files(source, ids_path)
    shards: list[Table] = []
    for path in files.shards:
        with _reading(path):
            shards.append(shard := settled(reader_of(path)(path, names), packed))
            if shard.form != shards[0].form:
                raise InputError(f"it holds {shard.form}, and {files.shards[0].name} holds {shards[0].form}")
    if names.ids and shards[0].ids is None:
        with naming(source):
            id_files = id_files_of(files)
        for place, path in enumerate(files.shards if id_files else ()):
            vectors = shards[place].vectors
            shards[place] = Table(vectors, list(_ids_from(id_files[path], len(vectors), names)))
    return shards[0] if len(shards) == 1 else _joined(shards)


def _ids_from(path: Path, count: int, side: Names) -> tuple[str, ...]:
    with _reading(path):
        return validated_ids(read_ids(path, count, side.ids), count)


def _joined(shards: list[Table]) -> Table:
    """Empties the list as it goes, so that the corpus is not in memory twice."""
    ids = None if shards[0].ids is None else [name for shard in shards for name in shard.ids or ()]
    stop, first = sum(len(shard.vectors) for shard in shards), shards[0].vectors
    vectors = np.empty((stop, first.shape[1]), first.dtype)
    while shards:
        part = shards.pop().vectors
        vectors[stop - len(part) : stop] = part
        stop -= len(part)
    return Table(vectors, ids)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    with naming(path):
        try:
            yield
        except (*DAMAGE, AttributeError) as error:  # torch's loader raises that too
            if isinstance(error, OSError) and error.filename:
                raise
            reason = str(error).partition("\n")[0]
            raise InputError(f"it is damaged, or not what its name says: {reason}") from error
