"""What every format is read into, and the rules that make a 0/1 matrix of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from certify.errors import InputError
from certify.formats.limits import require_shape
from certify.formats.options import ReadOptions
from certify.formats.partial import freed, tidy
from certify.formats.reading import Reading, Tally
from certify.proof.arrays import Indices, Sparse
from certify.proof.matrix import FREE, Matrix, pattern


@dataclass(frozen=True, eq=False)
class Graded:
    """The pair (rows[k], columns[k]) has the grade grades[k].

    Judgements list every line of their file, so judged negatives differ from unjudged pairs and a
    pair may be listed twice. An array lists its entries above 0, and its -1 too where 0 is a third kind.
    """

    shape: tuple[int, int]
    rows: Indices
    columns: Indices
    grades: NDArray[Any]
    tally: Tally
    format: str
    is_array: bool
    query_ids: tuple[str, ...] | None = None
    document_ids: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()
    masked: tuple[Indices, Indices] | None = None  # rows and columns

    def noting(self, *notes: str) -> "Graded":
        return replace(self, notes=(*self.notes, *notes))

    def transposed(self) -> "Graded":
        swapped = replace(self, shape=(self.shape[1], self.shape[0]), rows=self.columns, columns=self.rows)
        return replace(
            swapped, query_ids=self.document_ids, document_ids=self.query_ids, masked=self.masked and self.masked[::-1]
        )

    def pairs(self, chosen: NDArray[np.bool_]) -> Sparse:
        rows, columns = self.rows[chosen], self.columns[chosen]
        return coo_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape=self.shape).tocsr()


def decide(graded: Graded, options: ReadOptions, corpus: Iterable[str] | None) -> Reading:
    """A pair is a positive if its highest grade is high enough. Every other pair is a negative, unless it is free."""
    if graded.is_array:
        graded = graded.noting(*_on_entries(graded.tally, options))
    if options.graph and (graded.shape[0] != graded.shape[1] or graded.query_ids != graded.document_ids):
        raise InputError("--graph needs pairs, or a square matrix whose rows and columns have the same names")
    if options.transpose:
        graded = graded.transposed()
    if corpus is not None:
        graded = _with_corpus(graded, corpus)
    elif options.corpus_size:
        graded = _with_corpus_size(graded, options.corpus_size)

    with np.errstate(over="ignore"):  # the threshold is rounded to the grades' own precision
        positive = graded.grades > 0 if options.min_grade is None else graded.grades >= options.min_grade
    ones, zeros = graded.pairs(positive), graded.pairs(~positive)
    if conflicts := int(ones.multiply(zeros).nnz):
        graded = graded.noting(f"pairs judged both relevant and not ({conflicts:,}) count as relevant")
    if not ones.nnz:
        graded = graded.noting("no pair is a positive")
    repeats = len(positive) - int(ones.nnz + zeros.nnz - conflicts)
    if options.unjudged == "ignore" or (graded.is_array and graded.tally.has_three_signs):
        matrix = Matrix(pattern(ones), pattern(zeros > ones), FREE, graded.query_ids, graded.document_ids)
        graded = graded.noting(*["no pair is a negative"] * (not matrix.exceptions.nnz))
    else:
        matrix = Matrix.full(ones, graded.query_ids, graded.document_ids)
    if graded.masked:
        matrix = freed(matrix, coo_array((np.ones(len(graded.masked[0])), graded.masked), graded.shape).tocsr())
    return Reading(tidy(matrix), graded.format, graded.notes, None, options, graded.tally, repeats)


def _on_entries(entries: Tally, options: ReadOptions) -> Iterator[str]:
    min_grade = options.min_grade
    if options.unjudged and (options.unjudged == "ignore") != entries.has_three_signs:
        raise InputError("--unjudged does not apply to a matrix of entries: there a 0 is free exactly if others are -1")
    if min_grade is not None and min_grade <= 0:
        raise InputError("--min-grade must be above 0 for a matrix of entries, whose zeros are never positives")
    values = set(entries.values[:4].tolist())
    if values <= {0, 1}:
        return
    if values <= {-1, 1}:
        yield "entries are signs: +1 is a positive"
    elif entries.has_three_signs:
        yield "entries are -1, 0 and +1: a 0 is a free pair, which constrains nothing"
    elif min_grade is None:
        yield "entries are not all 0 or 1: those above 0 are positives"


def _with_corpus(graded: Graded, corpus: Iterable[str]) -> Graded:
    if (own := graded.document_ids) is None:
        raise InputError("its documents have no ids to find in a corpus; use --corpus-size")
    listed = dict.fromkeys(corpus)
    absent = [name for name in own if name not in listed]
    if len(absent) == graded.shape[1]:
        raise InputError(f"the corpus has none of its documents, such as {absent[0]!r:.60}")
    if absent:
        graded = graded.noting(f"documents that the corpus lacks ({len(absent):,}, such as {absent[0]!r:.60}) are kept")
    ids = tuple(dict.fromkeys(chain(own, listed)))
    return _widened(graded, len(ids), ids)


def _with_corpus_size(graded: Graded, size: int) -> Graded:
    if size < graded.shape[1]:
        raise InputError(f"it has {graded.shape[1]:,} documents, more than --corpus-size {size}")
    if graded.document_ids is None:
        return _widened(graded, size, None)
    taken = set(graded.document_ids)
    fresh = (name for number in count(1) if (name := f"unjudged-{number}") not in taken)
    return _widened(graded, size, tuple(islice(chain(graded.document_ids, fresh), size)))


def _widened(graded: Graded, size: int, ids: tuple[str, ...] | None) -> Graded:
    require_shape(shape := (graded.shape[0], size))
    added = f"documents without a judgement ({size - graded.shape[1]:,}) were added"
    return replace(graded, shape=shape, document_ids=ids).noting(added)
