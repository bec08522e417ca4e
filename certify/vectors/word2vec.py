"""Text with an id and its numbers on each line: word2vec and fastText below a header, and GloVe without one."""

import re
from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError
from certify.formats.sources import content_of
from certify.formats.text import Text
from certify.vectors.names import Names
from certify.vectors.rows import numbers, spells_number, stacked
from certify.vectors.tables import Table, table

_HEADER = re.compile(r"\s*(\d{1,12})\s+(\d{1,9})\s*")
_WORD = re.compile(r"[^ \t\n]+")  # other white space, such as a no-break space, occurs in the words of real files


def read(path: Path, names: Names) -> Table:
    text = Text(content_of(path))
    header = _HEADER.fullmatch(text.sample[0][1])
    dim = int(header[2]) if header else _dimension(*text.sample[0])
    ids: list[str] = []

    def rows() -> Iterator[tuple[str, NDArray[Any]]]:
        for number, line in islice(text.filled_lines(), bool(header), None):
            name, vector = _entry(line, dim, f"line {number}")
            ids.append(name)
            yield f"line {number}", vector

    vectors = stacked(rows())
    if header and int(header[1]) != len(ids):
        raise InputError(f"its header promises {int(header[1]):,} vectors, and it holds {len(ids):,}")
    if not header:
        _require_ids(ids, vectors, text.sample[0][0])
    return table(vectors, ids if names.ids else None)


def _dimension(number: int, line: str) -> int:
    if values := list(dropwhile(lambda word: not spells_number(word.replace(",", ".")), _WORD.findall(line)[1:])):
        return len(values)
    raise InputError(f"line {number} is not an id and its numbers, separated by spaces: {line.strip()!r:.40}")


def _entry(line: str, dim: int, where: str) -> tuple[str, NDArray[Any]]:
    """An id may hold spaces, but then no number after one, which could as well be a coordinate."""
    words = _WORD.findall(line)
    extra = len(words) - dim
    if extra < 1 or any(map(spells_number, words[1:extra])):
        raise InputError(f"{where} should have an id and {dim} numbers, and has {len(words) - 1} after its first word")
    return " ".join(words[:extra]), numbers(words[extra:], where)


def _require_ids(ids: list[str], vectors: NDArray[Any], first: int) -> None:
    """Without a header, a bare matrix or a line of column names would pass for ids and vectors."""
    count, dim = vectors.shape
    if all(map(spells_number, ids)) and (vectors.dtype.kind == "i" or not all(map(str.isdecimal, ids))):
        raise InputError(
            "the first number on each line could be an id or a coordinate; "
            f"put the line '{count} {dim}' on top if it is an id, and otherwise save the vectors as .npy"
        )
    if dim > 2 and vectors[0, 0] in (0, 1) and (np.diff(vectors[0]) == 1).all():
        raise InputError(f"line {first} numbers the columns; replace it with '{count - 1} {dim}'")
