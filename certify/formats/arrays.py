"""From a dense or sparse array to graded pairs: as entries, or on request as records, neighbours or scores."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse

from certify.errors import InputError
from certify.formats import entries
from certify.formats.limits import require_entries, require_shape, reserve
from certify.formats.qrels import Meaning, Qrels
from certify.formats.reading import Tally
from certify.formats.refusals import TOP_K, Offer, Undecided, showing
from certify.options import DENSE, JUDGEMENTS, ReadOptions

_COLUMNS: list[Offer] = [{"columns": places} for places in ((1, 2, 3), (1, 3, 4), *combinations((1, 2, 3), 2))]


def from_numbers(array: Any, format: str, options: ReadOptions, named: bool = False) -> Qrels:
    """Reads entries, unless an option or the numbers say otherwise. An array that is `named` holds no records."""
    if issparse(array):
        options.refuse("a sparse matrix", "columns")
        qrels = from_array(array, f"scores in {format}" if options.top_k else format)
        scores = _stored(array) if options.top_k else None  # what is not stored is below a negative score
        return qrels if scores is None else replace(qrels, rows=scores.row, columns=scores.col, grades=scores.data)
    _require_numbers(array)
    if options.format == "sets":
        return from_neighbours(array, format)
    if options.columns or options.format in JUDGEMENTS:
        return _from_records(array, format, options)
    is_open = options.format not in DENSE and not entries.are_plain(array)
    records = is_open and not named and entries.are_records(array)
    neighbours = is_open and entries.are_neighbours(array)
    if options.graph and 2 in array.shape and (records or neighbours or (is_open and array.shape != (2, 2))):
        return _from_records(array, format, options)
    if options.top_k:
        return from_neighbours(array, format) if neighbours and not named else _from_scores(array, format, options)
    if not (records or neighbours or (is_open and options.min_grade is None and entries.are_scores(array))):
        return from_array(array, format).resolving(format="dense")
    offers: list[Offer] = [TOP_K, {"format": "sets"}] if neighbours else []
    if records:
        offers = [{"format": "pairs"}, {"graph": True}] if 2 in array.shape else [*_COLUMNS, *offers]
    with showing(" ".join(f"{number:g}" for number in row[:30]) for row in array):
        what = "ids" if records or neighbours else "a system's scores, which --min-grade can cut too"
        raise Undecided(f"its numbers look less like grades than like {what}", *offers or [TOP_K], {"format": "dense"})


def from_array(array: Any, format: str) -> Qrels:
    """The numbers are known to be entries."""
    _require_numbers(array)
    shape, stored = (int(array.shape[0]), int(array.shape[1])), _stored(array) if issparse(array) else None
    values = array if stored is None else stored.data
    distinct, counts = np.unique(values[values != 0], return_counts=True)
    if zeros := shape[0] * shape[1] - int(counts.sum()):
        place = np.count_nonzero(distinct < 0)
        distinct, counts = np.insert(distinct, place, 0), np.insert(counts, place, zeros)
    listed = values != 0 if (tally := Tally(distinct, counts)).has_three_signs else values > 0
    require_entries(int(np.count_nonzero(listed)))
    rows, columns = np.nonzero(listed) if stored is None else (stored.row[listed], stored.col[listed])
    return Qrels(shape, rows, columns, values[listed], format, entries=tally)


def from_neighbours(array: NDArray[Any], format: str) -> Qrels:
    """Row j lists the columns of query j, the nearest first."""
    rows, places = np.nonzero(~entries.padding(array))
    require_entries(len(rows))
    if not len(columns := array[rows, places]) or columns.min() < 0 or not entries.are_whole(columns):
        raise InputError("documents are numbered with whole numbers from 0, and -1 may only fill the end of a row")
    require_shape(shape := (len(array), int(columns.max()) + 1))
    format = f"each query's documents by number, in {format}"
    return Qrels(shape, rows, columns.astype(np.intc), np.ones(len(rows), np.int8), format, ranks=places)


def _from_scores(array: NDArray[Any], format: str, options: ReadOptions) -> Qrels:
    """Lists each query's best alone, in order."""
    if len(np.unique(array)) <= 2:
        raise InputError("--top-k is for a system's scores, and this matrix has only two values")
    scores, sign = array.T if options.transpose else array, 1 if options.format == "distances" else -1
    best = np.array([np.argsort(sign * row.astype(float), kind="stable")[: options.top_k] for row in scores])
    rows, columns, shape = np.arange(len(best)).repeat(best.shape[1]), best.ravel(), (len(scores), scores.shape[1])
    grades, tally = scores[rows, columns], Tally.of(np.arange(2))
    qrels = Qrels(shape, rows, columns, grades, f"scores in {format}", meaning=Meaning.SCORES, entries=tally)
    return qrels.transposed() if options.transpose else qrels


def _from_records(array: NDArray[Any], format: str, options: ReadOptions) -> Qrels:
    """Ids are numbers here, so they come in increasing order."""
    fields = entries.as_records(array)
    numbers = [str(number) for number in range(1, min(fields.shape[1], 1000) + 1)]
    if not 1 < len(asked := options.columns or numbers) < 4 or not {*asked} <= {*numbers}:
        raise InputError(f"it has {fields.shape[1]:,} columns; pick two or three by number, as with --columns 1,2")
    places = list(map(numbers.index, asked))
    if not entries.are_whole(ids := fields[:, places[:2]]):
        raise InputError("the query and the document must be two columns of whole numbers")
    queries, documents = (np.unique(ids if options.graph else side) for side in ids.T)
    require_shape(shape := (len(queries), len(documents)))
    rows, columns = np.searchsorted(queries, ids[:, 0]), np.searchsorted(documents, ids[:, 1])
    grades = fields[:, places[2]] if places[2:] else np.ones(len(fields))
    query_ids, document_ids = (tuple(str(int(number)) for number in side.tolist()) for side in (queries, documents))
    title = f"{'judgements' if places[2:] else 'pairs'} in the {'rows' if fields is array else 'columns'} of {format}"
    return Qrels(shape, rows, columns, grades, title, query_ids, document_ids)


def _require_numbers(array: Any) -> None:
    if array.dtype.kind not in "biuf":
        raise InputError(f"entries must be real numbers, not {array.dtype.name}")
    require_shape(array.shape)
    if not issparse(array):
        # Tests of its entries take two masks, and their tally takes two copies of all but the zeros.
        reserve("entries", 2 * (array.size + array.itemsize * int(np.count_nonzero(array))))
    if array.dtype.kind == "f" and not issparse(array) and not (finite := np.isfinite(array)).all():
        row, column = np.unravel_index(finite.argmin(), array.shape)
        raise _not_finite(array[row, column], row, column)


def _stored(array: Any) -> Any:
    """Entries that are stored twice add up, as in scipy, whose compiled code believes the indices."""
    require_entries(array.nnz)
    try:
        if array.format == "coo":
            array = type(array)((array.data, array.coords), shape=array.shape)  # checks the range
        elif hasattr(array, "check_format"):
            array = array.copy()
            array.check_format(full_check=True)
            if (np.diff(array.indptr) < 0).any():
                raise ValueError("indptr must not decrease")
        summed = csr_array(array.astype(np.promote_types(array.dtype, np.float32)))
    except ValueError as error:
        raise InputError(f"the sparse matrix is damaged: {error}") from error
    summed.sum_duplicates()
    stored = summed.tocoo()
    for bad in np.flatnonzero(~np.isfinite(stored.data))[:1]:
        raise _not_finite(stored.data[bad], stored.row[bad], stored.col[bad])
    return stored


def _not_finite(value: float, row: object, column: object) -> InputError:
    return InputError(f"the entry in row {row}, column {column} (from 0) is {'NaN' if np.isnan(value) else 'infinite'}")
