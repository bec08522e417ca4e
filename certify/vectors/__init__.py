"""One way in for a model's vectors: they are read rightly, or an InputError says what is wrong with them."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from certify.errors import InputError
from certify.formats.sources import naming
from certify.proof.archive import DAMAGE
from certify.proof.audit.corpus import Corpus
from certify.vectors import numpy_files, parquet, tensors
from certify.vectors.ids import read_ids, validated_ids
from certify.vectors.names import DOCUMENTS, QUERIES, Names
from certify.vectors.tables import Table, from_object

__all__ = ["DOCUMENTS", "QUERIES", "files_of", "read_if_given", "read_vectors", "remarks"]

READERS: dict[str, Callable[[Path, Names], Table]] = {
    ".npy": numpy_files.read_npy,
    ".npz": numpy_files.read_npz,
    ".safetensors": tensors.read_safetensors,
    ".pt": tensors.read_torch,
    ".pth": tensors.read_torch,
    ".parquet": parquet.read,
    ".pq": parquet.read,
}


def read_vectors(source: object, ids: object = None, side: Names = DOCUMENTS, *, packed: bool = False) -> Corpus:
    """From a file, a folder of shards, an array, a tensor or a dict. `ids` is a file or a list, and overrides."""
    if isinstance(source, Corpus):
        return source
    ids_path = Path(ids) if isinstance(ids, str | os.PathLike) else None
    names = side if ids is None else replace(side, ids=())
    if isinstance(source, str | os.PathLike):
        origin, table = f"{source}: ", _read_files(files_of(Path(source), ids_path), names)
    else:
        origin, table = "", from_object(source, names)
    count = len(table.vectors)
    if ids_path:
        with _reading(ids_path):
            return Corpus(table.vectors, validated_ids(read_ids(ids_path, count, side.ids), count))
    try:
        ids = table.ids if ids is None else ids
        return Corpus(table.vectors, None if ids is None else validated_ids(ids, count))
    except InputError as error:
        raise InputError(f"{origin}{error}") from error


def read_if_given(source: object, ids: object, side: Names = DOCUMENTS, *, packed: bool = False) -> Corpus | None:
    if source is None and ids is not None:
        raise InputError(f"ids need their vectors: pass --{side.vectors[0]} too")
    return None if source is None else read_vectors(source, ids, side, packed=packed)


def remarks(corpus: Corpus) -> list[str]:
    """Warnings about vectors that may not be what they were read as."""
    return []


def files_of(path: Path, but: Path | None = None) -> list[Path]:
    """The file, or a folder's shards with their numbers in order: part-2 comes before part-10."""
    with _reading(path):
        if not path.is_dir():
            return [path]
        shards = [file for file in path.iterdir() if file.suffix.lower() in READERS and not file.name.startswith(".")]
        shards = [file for file in shards if but is None or file.resolve() != but.resolve()]
        if not shards:
            raise InputError(f"the folder holds no file of vectors ({', '.join(READERS)})")
    return sorted(shards, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(30), file.name))


def _read_files(paths: list[Path], names: Names) -> Table:
    shards: list[Table] = []
    for path in paths:
        with _reading(path):
            path.stat()
            if path.suffix.lower() not in READERS:
                raise InputError(f"vectors are read from {', '.join(READERS)}")
            shards.append(shard := READERS[path.suffix.lower()](path, names))
            if shard.form != shards[0].form:
                raise InputError(f"it holds {shard.form}, and {paths[0].name} holds {shards[0].form}")
    return shards[0] if len(shards) == 1 else _joined(shards)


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
