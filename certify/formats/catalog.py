"""The formats of files: how each is recognised, what `--format` calls it, and what reads it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import Generic, TypeVar

from certify.errors import InputError
from certify.formats.qrels import Qrels
from certify.formats.readers import (
    edge_lists,
    graphs,
    json_files,
    letor,
    market,
    matlab,
    neighbours,
    numpy_files,
    parquet,
    svmlight,
    xlsx,
)
from certify.formats.tables import adjacency, delimited, detection
from certify.formats.tables.fields import DENSE_FORMATS, PAIR_FORMATS
from certify.formats.text import Text
from certify.options import ReadOptions

Content = TypeVar("Content", bytes, Text)


@dataclass(frozen=True)
class Format(Generic[Content]):
    title: str
    names: tuple[str, ...]
    recognises: Callable[[Content], object]
    read: Callable[[Content, ReadOptions], Qrels]
    takes: tuple[str, ...] = ()  # of the options that only some formats can use


def _starts(pattern: bytes) -> Callable[[bytes], object]:
    return re.compile(pattern, re.DOTALL).match


def _is_workbook(content: bytes) -> bool:
    return content.startswith(b"PK") and b"xl/workbook.xml" in content


def _read_table(text: Text, options: ReadOptions) -> Qrels:
    return detection.read(delimited.sheet_of(text, options), options)


_TABLE = ("columns", "blank", "header")

# The first that recognises a file reads it.
BINARY: tuple[Format[bytes], ...] = (
    Format("a workbook", ("xlsx",), _is_workbook, xlsx.read, ("key", *_TABLE)),
    Format("an .npz", ("npz",), _starts(rb"PK(\x03\x04|\x05\x06)"), numpy_files.read_npz, ("key", "columns")),
    Format("an .npy", ("npy",), _starts(rb"\x93NUMPY"), numpy_files.read_npy_file, ("columns",)),
    Format("Parquet", ("parquet",), _starts(rb"PAR1[\x00-\x1f](?<![\t\r\n])"), parquet.read, _TABLE),
    Format("an ann-benchmarks file", ("hdf5",), neighbours.is_hdf5, neighbours.read_hdf5, ("key", "columns")),
    Format("an .ivecs", ("ivecs",), neighbours.is_ivecs, neighbours.read_ivecs, ("columns",)),
    Format("an .ibin", ("ibin",), neighbours.is_ibin, neighbours.read_ibin, ("columns",)),
    Format("a MATLAB file", ("mat", "matlab"), matlab.recognises, matlab.read, ("key", "columns")),
)
TEXT: tuple[Format[Text], ...] = (
    Format("Matrix Market", ("mtx",), market.recognises, market.read),
    Format("GraphML", ("graphml",), graphs.is_graphml, graphs.read_graphml),
    Format("GML", ("gml",), graphs.is_gml, graphs.read_gml),
    Format("Pajek", ("pajek",), graphs.is_pajek, graphs.read_pajek),
    Format("JSON", ("json", "jsonl", "mteb"), json_files.recognises, json_files.read, ("key", *_TABLE)),
    Format("a networkx edge list", ("edgelist",), edge_lists.recognises, edge_lists.read),
    Format("LETOR", ("letor",), letor.recognises, letor.read),
    Format("svmlight", ("svmlight",), svmlight.recognises, svmlight.read),
    Format("text in columns", ("csv", "tsv", "text", "trec", "beir"), lambda _: True, _read_table, _TABLE),
)

# These say what the columns of a table mean, whatever kind of file holds it.
LAYOUTS = (*PAIR_FORMATS, "training", "topic", *adjacency.FORMATS, *DENSE_FORMATS)
NAMES = (*chain(*(format.names for format in BINARY), *(format.names for format in TEXT)), *LAYOUTS)

_NOT_READ = {
    rb"\x80[\x02-\x05]": numpy_files.PICKLED,
    rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "of compressed files only gzip is read; unpack it first",
    rb".{257}ustar[\0 ][ 0]": "it is a tar archive; unpack it first",
    rb"\xd0\xcf\x11\xe0": "it is in an old format of Office; save it as .xlsx or .csv",
    rb"version https://git-lfs": "it is a Git LFS pointer; fetch the file with `git lfs pull`",
}


def read_content(content: bytes, options: ReadOptions) -> Qrels:
    if binary := _pick(BINARY, content, options):
        return binary.read(content, options)
    for pattern, advice in _NOT_READ.items():
        if _starts(pattern)(content):
            raise InputError(advice)
    text = Text(content)
    format = _pick(TEXT, text, options)
    assert format, "the last text format takes anything"
    return format.read(text, options)


def _pick(formats: tuple[Format[Content], ...], content: Content, options: ReadOptions) -> Format[Content] | None:
    if options.format is None:
        fitting = (format for format in formats if format.recognises(content))
    elif options.format in LAYOUTS:
        fitting = (format for format in formats if "columns" in format.takes and format.recognises(content))
    else:
        fitting = (format for format in formats if options.format in format.names)
    if format := next(fitting, None):
        options.refuse(format.title, *(name for name in ("key", *_TABLE) if name not in format.takes))
    return format
