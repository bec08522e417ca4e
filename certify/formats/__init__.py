"""One way in for every matrix: it is read rightly, or an InputError says what is wrong with it.

A reader turns its format into `Qrels` pairs, and `rules.decide` applies the reading rules to those.
`catalog` lists the formats of files, and `objects` those of Python.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from certify.errors import InputError
from certify.formats import catalog, corpus, folders, judgements, limits, runs, sources
from certify.formats.arrays import from_array
from certify.formats.qrels import Qrels
from certify.formats.readers import irds
from certify.formats.readers.objects import from_object
from certify.formats.reading import Reading, ReadMatrix
from certify.formats.rules import decide, freed, placed, tidy
from certify.formats.tables.fields import JUDGEMENT_FORMATS
from certify.options import ReadOptions
from certify.proof.matrix import Matrix

__all__ = ["Ignoring", "ReadOptions", "Reading", "read", "read_as_recorded", "read_matrix", "recorded_options"]


@dataclass(frozen=True)
class Ignoring:
    """For `read_as_recorded`: a source, and the pairs to ignore in it."""

    source: object
    ignore: object


def read_matrix(source: object, **options: Any) -> Matrix:
    """The matrix of a path, array, sparse matrix, tensor, data frame, graph, qrels dict or iterable of qrels.

    The options are those of the command: `format`, `key`, `columns`, `blank`, `header`, `min_grade`, `top_k`,
    `graph`, `transpose`, `corpus`, `corpus_size`, `unjudged` and `ignore`. A certificate about the result records them.
    """
    return ReadMatrix.of(read(source, **options))


def read(source: object, **options: Any) -> Reading:
    """Like `read_matrix`, together with how it was read."""
    ignore, documents = options.get("ignore"), None
    checked = ReadOptions.checked(options if isinstance(ignore, str | os.PathLike) else options | {"ignore": None})
    if checked.corpus:
        with sources.naming(checked.corpus), sources.opened(checked.corpus) as content:
            documents = corpus.ids_in(content)
    return _read_ignoring(source, checked, documents, ignore)


def recorded_options(record: object) -> ReadOptions:
    """The options with which a certificate's file was read. The record is unchecked, and may have any form."""
    given = record.get("options", {}) if isinstance(record, dict) and record.get("source") is not None else {}
    with sources.naming("the certificate's record of its reading"):
        if not isinstance(given, dict):
            raise InputError("the options are not an object")
        return ReadOptions.checked(given)


def read_as_recorded(source: object, record: object, document_ids: Iterable[str] | None = None) -> Reading:
    """`source`, read as a certificate's record says.

    No file but `source` is opened: the certificate's own `document_ids` stand in for a recorded corpus. The
    options of a file are not applied to a Python object, which is taken to be the result, nor the reverse.
    """
    source, ignore = (source.source, source.ignore) if isinstance(source, Ignoring) else (source, None)
    if not isinstance(source, str | os.PathLike):
        return read(source, ignore=ignore)
    options = recorded_options(record)
    if options.ignore and ignore is None:
        raise InputError(
            f"the certificate leaves out the pairs in {options.ignore.name!r:.60}; pass that file to --ignore"
        )
    return _read_ignoring(source, options, document_ids if options.corpus else None, ignore)


def _read_ignoring(source: object, options: ReadOptions, documents: Iterable[str] | None, ignore: object) -> Reading:
    reading = _read(source, replace(options, ignore=None), documents)
    if ignore is None:
        return reading
    with sources.naming(os.fsdecode(ignore) if isinstance(ignore, str | os.PathLike) else "the pairs to ignore"):
        pairs, strays = placed(_listed(ignore, options), reading.matrix)
    note = f"ignored pairs ({pairs.nnz:,}) are free" + f", and {strays:,} more are not in the matrix" * bool(strays)
    matrix, used = tidy(freed(reading.matrix, pairs)), replace(reading.options, ignore=options.ignore)
    return replace(reading, matrix=matrix, notes=(*reading.notes, note), options=used, strays=strays)


def _listed(ignore: object, options: ReadOptions) -> Qrels:
    """Pairs in the layout of the matrix: its `columns` apply to a file of them, and its `transpose` to any."""
    if isinstance(ignore, str | os.PathLike):
        listed = _from_name(os.fsdecode(ignore), ReadOptions(columns=options.columns and options.columns[:2]))
    else:
        is_pairs = isinstance(ignore, list | set) and all(isinstance(pair, tuple) and len(pair) == 2 for pair in ignore)
        listed = from_object(ignore, ReadOptions(format="pairs" if is_pairs else None))
    if listed.masked or (listed.is_array and not set(listed.tally.values[:4].tolist()) <= {-1, 0, 1}):
        raise InputError("an array of them must hold 0 and 1, with nothing masked")
    return listed.transposed() if options.transpose else listed


def _read(source: object, options: ReadOptions, documents: Iterable[str] | None) -> Reading:
    if options.format not in (None, *catalog.NAMES):
        raise InputError(f"there is no format {options.format!r:.40}; --format may be {', '.join(catalog.NAMES)}")
    if isinstance(source, Matrix | Reading):
        return _read_again(source, options, documents)
    if not isinstance(source, str | os.PathLike):
        return _decided(from_object(source, options), options, documents)
    name = os.fsdecode(source)
    with sources.naming("standard input" if name == sources.STANDARD_INPUT else name):
        reading = _decided(_from_name(name, options), options, documents)
    return reading.named(name if name.startswith(irds.PREFIX) else Path(name).absolute().name)


def _decided(qrels: Qrels, options: ReadOptions, documents: Iterable[str] | None) -> Reading:
    said_to_be_grades = bool(options.columns) or options.format in (*JUDGEMENT_FORMATS, "lists")
    return decide(runs.settled(qrels, options, said_to_be_grades), options, documents)


def _from_name(name: str, options: ReadOptions) -> Qrels:
    if name.startswith(irds.PREFIX):
        return irds.read(name.removeprefix(irds.PREFIX), options)
    path = Path(name)
    if name != sources.STANDARD_INPUT and path.is_dir():
        return _from_folder(path, options)
    with sources.opened(name) as content:
        return catalog.read_content(content, options).noting(*folders.shard_notes(path))


def _from_folder(folder: Path, options: ReadOptions) -> Qrels:
    shards, paths = [], folders.split_of(folder, options.key)
    with limits.priced(sum(path.stat().st_size for path in paths)):
        for path in paths:
            with sources.naming(inner := path.relative_to(folder).as_posix()):
                shards.append(catalog.read_content(sources.content_of(path), replace(options, key=None)))
    if len(shards) == 1:
        qrels, held = shards[0].noting(*folders.shard_notes(paths[0])), f"{inner} is"
    else:
        qrels, held = judgements.joined(shards), f"{len(shards):,} shards, up to {inner}, are"
    if not (options.corpus or options.corpus_size) and (folder / "corpus.jsonl").exists():
        qrels = qrels.noting("documents that only corpus.jsonl names are left out, unless it is given to --corpus")
    return replace(qrels, format=f"a BEIR folder, whose {held} {qrels.format}")


def _read_again(source: Matrix | Reading, options: ReadOptions, documents: Iterable[str] | None) -> Reading:
    matrix = source.matrix if isinstance(source, Reading) else source
    if options == ReadOptions():
        earlier = source.reading if isinstance(source, ReadMatrix) else source
        matrix = tidy(matrix)
        return replace(earlier, matrix=matrix) if isinstance(earlier, Reading) else Reading(matrix, "Matrix")
    options.refuse("a Matrix", "format", "key", "columns", "blank", "header", "min_grade", "top_k")
    if matrix.free:
        raise InputError("reading options do not apply to a Matrix with free pairs")
    qrels = from_array(matrix.positives, "Matrix")
    return decide(replace(qrels, query_ids=matrix.query_ids, document_ids=matrix.document_ids), options, documents)
