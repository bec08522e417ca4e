"""Collects (query, document, grade) triples. Every format that lists pairs by id ends here."""

from array import array
from collections.abc import Iterable
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError
from certify.formats.limits import require_entries, require_shape
from certify.formats.reading import Tally
from certify.formats.rules import Qrels

# A dict of more ids than this leaves the processor's cache, and sorting becomes the quicker way to number
# documents. Queries come in runs, so theirs stays quick.
CACHED_IDS = 200_000


class Judgements:
    """Ids are text. Each id is a row or a column, in order of first appearance, whatever its grades.

    In a graph each id is both. A reader uses either `add` or `extend`.
    """

    def __init__(self, graph: bool = False) -> None:
        self.queries: dict[str, int] = {}
        self._documents = self.queries if graph else {}
        self._rows, self._columns, self._grades = array("i"), array("i"), array("d")
        self._unnumbered: list[str] = []  # the documents of the triples past the end of `_columns`

    def add_query(self, query: str) -> None:
        self.queries.setdefault(query, len(self.queries))

    def add(self, query: str, document: str, grade: float) -> None:
        self._rows.append(self.queries.setdefault(query, len(self.queries)))
        self._columns.append(self._documents.setdefault(document, len(self._documents)))
        self._grades.append(grade)

    def extend(self, queries: list[str], documents: list[str], grades: list[float]) -> None:
        """Like `add` for each triple, several times faster."""
        self._grades.frombytes(np.fromiter(grades, np.double).tobytes())
        if self._documents is self.queries:
            nodes = _numbered(chain.from_iterable(zip(queries, documents, strict=True)), self.queries)
            self._rows.frombytes(nodes[::2].tobytes())
            self._columns.frombytes(nodes[1::2].tobytes())
            return
        self._rows.frombytes(_numbered(queries, self.queries).tobytes())
        if len(self._documents) < CACHED_IDS:
            self._columns.frombytes(_numbered(documents, self._documents).tobytes())
        else:
            self._unnumbered += documents

    def qrels(self, format: str) -> Qrels:
        if not self._rows:
            raise InputError("it holds no judgements")
        require_entries(len(self._rows))
        rows, columns, grades = np.asarray(self._rows), np.asarray(self._columns), np.asarray(self._grades)
        documents = tuple(self._documents)
        if self._unnumbered:
            numbers, documents = _numbered_by_sorting([*documents, *self._unnumbered])
            columns = np.concatenate([columns, numbers[len(self._documents) :]])
        require_shape(shape := (len(self.queries), len(documents)))
        tally = Tally(*np.unique(grades, return_counts=True))
        return Qrels(shape, rows, columns, grades, tally, format, False, tuple(self.queries), documents)


def _numbered(ids: Iterable[str], numbers: dict[str, int]) -> NDArray[np.intc]:
    """`numbers.setdefault(id, len(numbers))` for each id, without a loop in Python."""
    return np.fromiter(map(numbers.setdefault, ids, map(len, repeat(numbers))), np.intc)


def _numbered_by_sorting(ids: list[str]) -> tuple[NDArray[np.intc], tuple[str, ...]]:
    """Each id's number, and the distinct ids. Sorting hashes finds where each id first appears."""
    hashes, names = np.fromiter(map(hash, ids), np.int64, len(ids)), np.fromiter(ids, object, len(ids))
    order = np.argsort(hashes)
    starts = np.flatnonzero(np.r_[True, np.diff(hashes[order]) != 0])
    first = np.empty_like(order)
    first[order] = np.repeat(np.minimum.reduceat(order, starts), np.diff(starts, append=len(ids)))
    is_new = first == np.arange(len(ids))
    if (names[~is_new] != names[first[~is_new]]).any():  # two ids share a hash
        numbers: dict[str, int] = {}
        return _numbered(ids, numbers), tuple(numbers)
    return (np.cumsum(is_new, dtype=np.intc) - 1)[first], tuple(names[is_new].tolist())
