"""A system's results, matched with the rows and columns of a matrix."""

from dataclasses import dataclass

import numpy as np

from certify.errors import InputError
from certify.formats import Reading
from certify.formats.qrels import Qrels
from certify.measure.audit.rankers import ByRun
from certify.measure.audit.retrieval import Chosen, Truth
from certify.options import Options
from certify.proof.arrays import Indices
from certify.proof.audit.judgements import UNNAMED, Judgements
from certify.proof.audit.subject import quoted
from certify.proof.matrix import FREE
from certify.questions.audit.answer import drawn


@dataclass(frozen=True, eq=False)
class Run:
    """Its documents and the matrix's are numbered together, in the order of their ids."""

    reading: Reading
    listed: Qrels
    rows: Indices  # of the matrix for each of its queries, or -1
    numbers: Indices  # of its documents
    places: Indices  # the numbers of the matrix's documents
    judged: Judgements

    @classmethod
    def of(cls, reading: Reading, listed: Qrels, options: Options) -> "Run":
        """Raises InputError if the run cannot be about these judgements, or is these judgements."""
        matrix = reading.matrix
        rows = _found(listed.query_ids, listed.shape[0], matrix.query_ids, matrix.shape[0], "query")
        columns = _found(listed.document_ids, listed.shape[1], matrix.document_ids, matrix.shape[1], "document")
        if not (matrix.query_ids or listed.query_ids or listed.shape[0] == matrix.shape[0]):
            raise InputError(f"it has {listed.shape[0]:,} queries without ids, and the matrix {matrix.shape[0]:,}")
        _refuse_judgements(reading, listed, rows[listed.rows], columns[listed.columns])
        if reading.strays and reading.options.unnamed == "negative" and (columns < 0).any():
            raise InputError(
                f"{reading.strays:,} of the ignored pairs are not in the matrix, and may be in this run; add their"
                " documents with --corpus"
            )
        ours = matrix.document_ids or tuple(map(str, range(matrix.shape[1])))
        theirs = listed.document_ids or ours[: listed.shape[1]]
        number = {name: place for place, name in enumerate(sorted({*ours, *theirs}))}
        places, numbers = (np.array([number[name] for name in ids], np.int64) for ids in (ours, theirs))
        ids = tuple(number) if matrix.document_ids else None
        judged = Judgements.placed(matrix, places, len(number), ids, UNNAMED[reading.options.unnamed])
        if options.ignore_identical_ids:
            if not (matrix.query_ids and ids):
                raise InputError("--ignore-identical-ids needs ids for the queries and the documents of the matrix")
            judged = judged.without_identical_ids()
        return cls(reading, listed, rows, numbers, places, judged)

    def measured_on(self, chosen: Chosen | None, options: Options) -> tuple[Truth, ByRun]:
        """If no other system has `chosen` the queries, they are drawn as they would be for a model."""
        matrix, sample = self.reading.matrix, drawn(np.flatnonzero(self.judged.rankable), options)
        chosen = chosen or Chosen.around(sample, self.judged, matrix, options)
        rows, documents = self.rows[self.listed.rows], self.numbers[self.listed.columns]
        kept = np.isin(rows, chosen.rows)
        kept[kept] = self.judged.signs_at(rows[kept], documents[kept]) != FREE
        queries = np.searchsorted(chosen.rows, rows[kept])
        ranker = ByRun.of(len(chosen.rows), queries, documents[kept], self.listed.grades[kept])
        return Truth.about(self.reading, self.judged, self.places, chosen, options.top_k), ranker


def _found(theirs: tuple[str, ...] | None, count: int, ours: tuple[str, ...] | None, size: int, side: str) -> Indices:
    """Returns the row or column of each of the run's queries or documents, or -1. Without ids, they are numbers."""
    if ours and not theirs:
        raise InputError(f"the matrix has {side} ids and the run has none; pass them in its order with --{side}-ids")
    places = {name: place for place, name in enumerate(ours or map(str, range(size)))}
    names = theirs or tuple(map(str, range(count)))
    found = np.array([places.get(name, -1) for name in names], np.int64)
    if not ours and found.min() < 0:
        more = "; if the corpus is larger, pass --corpus-size" if side == "document" else ""
        raise InputError(
            f"the matrix has no {side} ids, so a run must name each {side} by its number from 0 to {size - 1:,}, and"
            f" this one has {quoted(names[found.argmin()][:40])}{more}"
        )
    if ours and found.max() < 0:
        examples = f"it has {quoted(names[0][:40])}, and they have {quoted(ours[0][:40])}"
        raise InputError(f"it has no {side} in common with the judgements: {examples}")
    return found


def _refuse_judgements(reading: Reading, listed: Qrels, rows: Indices, columns: Indices) -> None:
    """A run is the judgements again if it has the same numbers as often, and lists every positive."""
    ours, theirs = reading.grades, listed.tally
    if ours and np.array_equal(ours.values, theirs.values) and np.array_equal(ours.counts, theirs.counts):
        both = (rows >= 0) & (columns >= 0)
        if (reading.matrix.signs_at(rows[both], columns[both]) > 0).sum() == reading.matrix.positives.nnz:
            raise InputError("it holds the judgements themselves, and a run holds the results of a system")
