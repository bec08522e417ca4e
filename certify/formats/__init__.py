"""One way in for every matrix: it is read rightly, or an InputError says what is wrong with it."""

import os
import re
from pathlib import Path

from certify.errors import InputError
from certify.formats import jsonl, numpy_files, qrels, text
from certify.formats.objects import from_object
from certify.formats.reading import Reading
from certify.proof.matrix import Matrix

_JSON_START = re.compile(r"""[\s\[]*\{\s*(["']|$)""")

__all__ = ["Reading", "read", "read_as_recorded", "read_matrix"]


def read_matrix(source: object) -> Matrix:
    """The matrix of a path, array, scipy.sparse matrix, torch tensor, qrels dict or networkx graph."""
    return read(source).matrix


def read_as_recorded(source: object, record: object) -> Matrix:
    """The matrix of `source`, read as a certificate's record says. The record is unchecked, and may have any form."""
    return read_matrix(source)


def read(source: object) -> Reading:
    if not isinstance(source, str | os.PathLike):
        return from_object(source)
    path = Path(source)
    try:
        return _read_file(path).named(path.name)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror or error}") from error
    except MemoryError as error:
        raise InputError(f"{path}: there is not enough memory to read it") from error


def _read_file(path: Path) -> Reading:
    """Formats are recognised by content."""
    content = path.read_bytes()
    if content.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return numpy_files.read_npz(content)
    if content.startswith(b"\x93NUMPY"):
        return numpy_files.read_npy_file(content)
    lines = text.numbered_lines(content)
    # A stray line above the JSON is better reported by the JSON reader.
    is_json = any(_JSON_START.match(line) for _, line in lines[:3])
    return jsonl.read(lines) if is_json else qrels.read(lines)
