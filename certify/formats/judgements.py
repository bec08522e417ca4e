"""Collects (query, document, grade) triples. Every format that lists pairs by id ends here."""

from array import array

import numpy as np

from certify.errors import InputError
from certify.formats.graded import Graded
from certify.formats.limits import require_entries, require_shape
from certify.formats.reading import Tally


class Judgements:
    """Ids are text. Each id is a row or a column, in order of first appearance, whatever its grades.

    In a graph each id is both.
    """

    def __init__(self, graph: bool = False) -> None:
        self.queries: dict[str, int] = {}
        self.documents = self.queries if graph else {}
        self._rows, self._columns, self._grades = array("i"), array("i"), array("d")

    def add_query(self, query: str) -> None:
        self.queries.setdefault(query, len(self.queries))

    def add(self, query: str, document: str, grade: float) -> None:
        queries, documents = self.queries, self.documents
        self._rows.append(queries.setdefault(query, len(queries)))
        self._columns.append(documents.setdefault(document, len(documents)))
        self._grades.append(grade)

    def graded(self, format: str) -> Graded:
        if not self._rows:
            raise InputError("it holds no judgements")
        require_shape(shape := (len(self.queries), len(self.documents)))
        require_entries(len(self._rows))
        rows, columns, grades = np.asarray(self._rows), np.asarray(self._columns), np.asarray(self._grades)
        tally = Tally(*np.unique(grades, return_counts=True))
        return Graded(shape, rows, columns, grades, tally, format, False, tuple(self.queries), tuple(self.documents))
