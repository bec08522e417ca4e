"""From (query, document, grade) triples to a matrix. Every format with ids ends here."""

import math
import re
from array import array
from collections.abc import Iterable
from numbers import Integral, Real

import numpy as np
from scipy.sparse import coo_array

from certify.errors import InputError
from certify.formats.reading import Reading, require_shape
from certify.proof.matrix import Matrix

# Names of the three fields, in lower case and without punctuation.
_FIELDS = (
    {"queryid", "qid", "query", "topic", "topicid"},
    {"corpusid", "docid", "documentid", "docno", "doc", "document", "pid", "passageid"},
    {"score", "relevance", "rel", "grade", "label"},
)
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
_WORDS = {"true": 1.0, "false": 0.0}


class Judgements:
    """Ids are text. Each id is a row or a column, in order of first appearance, whatever its grades."""

    def __init__(self) -> None:
        self.queries: dict[str, int] = {}
        self.documents: dict[str, int] = {}
        self._rows, self._columns, self._positive = array("q"), array("q"), array("b")

    def add(self, query: str, document: str, grade: float) -> None:
        self._rows.append(self.queries.setdefault(query, len(self.queries)))
        self._columns.append(self.documents.setdefault(document, len(self.documents)))
        self._positive.append(grade > 0)

    def reading(self, format: str, notes: Iterable[str] = ()) -> Reading:
        """A pair that is judged twice counts at its highest grade."""
        if not self._rows:
            raise InputError("it holds no judgements")
        shape = (len(self.queries), len(self.documents))
        require_shape(shape)
        rows, columns, positive = (np.array(self._rows), np.array(self._columns), np.array(self._positive, dtype=bool))
        ones, zeros = (
            coo_array((np.ones(chosen.sum(), dtype=bool), (rows[chosen], columns[chosen])), shape=shape).tocsr()
            for chosen in (positive, ~positive)
        )
        if conflicts := ones.multiply(zeros).nnz:
            notes = [*notes, f"pairs judged both relevant and not ({conflicts:,}) count as relevant"]
        return Reading(Matrix.full(ones, tuple(self.queries), tuple(self.documents)), format, tuple(notes))


def named_fields(names: Iterable[str]) -> tuple[int, int, int] | None:
    """Where the query, the document and the grade stand, if the names say so beyond doubt."""
    plain = [re.sub(r"[\W_]", "", name).lower() for name in names]
    places = []
    for field in _FIELDS:
        found = [place for place, name in enumerate(plain) if name in field]
        found = [place for place in found if plain[place].endswith("id")] or found  # "query_id" over "query"
        if len(found) != 1:
            return None
        places.append(found[0])
    return places[0], places[1], places[2]


def grade_of(value: object) -> float:
    """A finite number, from a number or from its spelling. Raises ValueError."""
    if isinstance(value, str):
        spelled = value.strip().replace("\u2212", "-")
        grade = float(spelled.replace(",", ".")) if _NUMBER.fullmatch(spelled) else _WORDS.get(spelled.lower())
    elif isinstance(value, Integral):
        grade = float(max(-1, min(1, int(value))))  # only its sign matters, and it may not fit a float
    else:
        grade = float(value) if isinstance(value, Real | np.bool_) else None
    if grade is None or not math.isfinite(grade):
        raise ValueError(f"the grade {value!r:.40} is not a finite number")
    return grade


def id_of(value: object) -> str:
    """1 and "1" are the same id. Raises ValueError."""
    if isinstance(value, bool) or not isinstance(value, str | Integral) or value == "":
        raise ValueError(
            f"the id {value!r:.40} is neither text nor a whole number" if value != "" else "an id is empty"
        )
    return str(value)
