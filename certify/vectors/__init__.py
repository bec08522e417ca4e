"""One way in for a model's vectors: they are read rightly, or an InputError says what is wrong with them."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from certify.errors import InputError
from certify.formats.libraries import parsing
from certify.formats.limits import priced
from certify.formats.sources import naming
from certify.options import Options
from certify.proof.audit.corpus import Corpus
from certify.vectors.folders import Files, files_in, id_files_of, require_one_corpus
from certify.vectors.ids import read_ids, validated_ids
from certify.vectors.names import DOCUMENTS, QUERIES, Names
from certify.vectors.objects import from_object
from certify.vectors.packing import aligned, refuse_if_like_bits, settled
from certify.vectors.readers import reader_of
from certify.vectors.tables import Table, Vectors, as_list

__all__ = ["DOCUMENTS", "QUERIES", "Vectors", "aligned", "files_of", "ids_given", "read_audited", "read_vectors"]

_DEFAULTS = Options()


def read_vectors(source: object, ids: object = None, side: Names = DOCUMENTS, options: Options = _DEFAULTS) -> Vectors:
    """Reads a file, a folder of shards, an array, a tensor, a data frame, a dataset or a dict.

    `ids` is a file or a list, and overrides. What may be taken for something that it is not is refused.
    """
    origin = source if isinstance(source, str | os.PathLike) else None
    if origin is not None and os.path.isdir(origin):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        shards = _files(Path(origin), Path(ids) if isinstance(ids, str | os.PathLike) else None).shards
        with naming(origin):
            require_one_corpus(shards)
    found = _read(source, ids, replace(side, may_repeat=options.chunks and side is DOCUMENTS), options)
    if options.packed is not False:
        with naming(origin or side.vectors[0]):
            refuse_if_like_bits(found.vectors)
    return found


def ids_given(ids: object, side: Names) -> tuple[str, ...]:
    """Reads a file or a list of ids that comes without vectors."""
    with _reading(Path(ids)) if isinstance(ids, str | os.PathLike) else naming(side.ids[0]):
        names = read_ids(Path(ids)) if isinstance(ids, str | os.PathLike) else as_list(ids)
        return validated_ids(names, len(names))


def read_audited(source: object, ids: object, options: Options) -> Corpus | None:
    """Reads the documents that a certificate is to be about. Its digest settles every doubt, so none is raised here."""
    if source is None and ids is not None:
        raise InputError("ids need their vectors: pass --documents too")
    return source if source is None or isinstance(source, Corpus) else _read(source, ids, DOCUMENTS, options)


def files_of(path: Path, but: Path | None = None) -> list[Path]:
    """The file, or all in a folder that may be read: the shards in order, and then their id files and listings."""
    files = _files(path, but)
    return [*files.shards, *files.id_files, *files.listings]


def _files(path: Path, but: Path | None) -> Files:
    with _reading(path):
        return files_in(path, but) if path.is_dir() else Files([path])


def _read(source: object, ids: object, side: Names, options: Options) -> Vectors:
    ids_path = Path(ids) if isinstance(ids, str | os.PathLike) else None
    names = side if ids is None else replace(side, ids=())
    if isinstance(source, str | os.PathLike):
        origin, shards = str(source), _read_files(Path(source), ids_path, names, options)
    else:
        with naming(origin := side.vectors[0]):
            shards = [settled(from_object(source, names), options)]
    bits, metrics = max(shard.bits for shard in shards), frozenset(shard.metric for shard in shards if shard.metric)
    lacks_bit_order = options.bit_order is None and any(shard.bytes_are == "bits" for shard in shards)
    table = shards[0] if len(shards) == 1 else _joined(shards)
    if ids_path:
        found: tuple[str, ...] | None = _ids_from(ids_path, table, side)
    else:
        with naming(origin if ids is None else side.ids[0]):
            ids = table.ids if ids is None else ids
            found = None if ids is None else validated_ids(ids, len(table.vectors), side.may_repeat)
    owners = found if side.may_repeat and found and len(set(found)) < len(found) else None
    return Vectors(
        table.vectors,
        None if owners else found,
        bits=bits,
        metrics=metrics,
        lacks_bit_order=lacks_bit_order,
        like_bits=table.like_bits,
        owners=owners,
    )


def _read_files(source: Path, ids_path: Path | None, names: Names, options: Options) -> list[Table]:
    files = _files(source, ids_path)
    shards: list[Table] = []
    for path in files.shards:
        with _reading(path):
            shards.append(shard := settled(reader_of(path)(path, names), options))
            if shard.form != shards[0].form:
                raise InputError(f"it holds {shard.form}, and {files.shards[0].name} holds {shards[0].form}")
    if names.ids and shards[0].ids is None:
        with naming(source):
            id_files = id_files_of(files)
        for place, path in enumerate(files.shards if id_files else ()):
            shards[place] = replace(shards[place], ids=list(_ids_from(id_files[path], shards[place], names)))
    return shards


def _ids_from(path: Path, table: Table, side: Names) -> tuple[str, ...]:
    count = len(table.vectors)
    with _reading(path):
        return validated_ids(read_ids(path, table.ids or range(count), side.ids), count, side.may_repeat)


def _joined(shards: list[Table]) -> Table:
    """Empties the list as it goes, so that the corpus is not in memory twice."""
    ids = None if shards[0].ids is None else [name for shard in shards for name in shard.ids or ()]
    stop, first = sum(len(shard.vectors) for shard in shards), shards[0]
    vectors = np.empty((stop, first.vectors.shape[1]), first.vectors.dtype)
    while shards:
        part = shards.pop().vectors
        vectors[stop - len(part) : stop] = part
        stop -= len(part)
    return replace(first, vectors=vectors, ids=ids)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """Names the file in any failure, and prices what is read from it. A pipe has no size to go by."""
    with naming(path), priced(path.stat().st_size if path.is_file() else math.inf):  # noqa: SIM117
        with parsing("it is damaged, or not what its name says"):
            yield
