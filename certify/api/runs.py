"""A system's results, from the arguments that name them."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from certify.errors import InputError
from certify.formats import Reading, catalog, read_run, spellings
from certify.formats.qrels import Meaning, Qrels
from certify.measure.audit.runs import Run
from certify.options import Options
from certify.proof.audit.subject import MAX_TOP_K
from certify.report.numbers import counted
from certify.vectors import DOCUMENTS, QUERIES, ids_given


def named_runs(given: object) -> dict[str, tuple[object, str | None]]:
    """Returns each run with its format, or with None where its content is to decide."""
    runs = {} if given is None else given
    if not (isinstance(runs, Mapping) and all(isinstance(name, str) and name for name in runs)):
        raise InputError("runs must be a dict from names to runs, such as {'bm25': 'bm25.run'}")
    return {name: _with_format(run) for name, run in runs.items()}


def run_of(
    source: object, format: str | None, reading: Reading, document_ids: object, query_ids: object, options: Options
) -> tuple[Run, str]:
    """Returns the run, and in words how it was read. The ids are for a run that has only numbers."""
    matrix = reading.matrix
    listed = read_run(source, format, max(matrix.shape[1], MAX_TOP_K) if matrix.free else MAX_TOP_K)
    if query_ids is not None and not listed.query_ids:
        listed = listed.named(ids_given(query_ids, QUERIES), listed.document_ids or ())
    if document_ids is not None and not listed.document_ids:
        listed = _with_documents(listed, ids_given(document_ids, DOCUMENTS))
    elif not listed.document_ids and listed.meaning is Meaning.SCORES and listed.shape[1] < matrix.shape[1]:
        raise InputError(
            f"it holds scores for {listed.shape[1]:,} documents, and the matrix has {matrix.shape[1]:,}; if these are"
            " the numbers of documents, give it the format sets"
        )
    run = Run.of(reading, listed, options)
    size = f"{counted(len(listed.rows), 'result')} for {counted(listed.shape[0], 'query', 'queries')}"
    others = [f"queries that the matrix lacks ({count:,}) are left out"] if (count := (run.rows < 0).sum()) else []
    others += spellings.notes_on_unmatched(listed.query_ids or (), matrix.query_ids or (), "query")
    others += spellings.notes_on_unmatched(listed.document_ids or (), matrix.document_ids or (), "document")
    return run, "; ".join([size, *listed.notes, *others])


def _with_format(run: object) -> tuple[object, str | None]:
    """Whole numbers in an array are documents, as in the pair of distances and numbers that FAISS returns."""
    if isinstance(run, tuple) and len(run) == 2:
        if isinstance(run[1], str):
            if run[1] not in catalog.NAMES:
                raise InputError(f"there is no format {run[1]!r:.40}; a run's may be scores, distances or lists")
            return run[0], run[1]
        if all(isinstance(part, np.ndarray) and part.ndim == 2 for part in run):
            run = run[1]
    return run, "sets" if isinstance(run, np.ndarray) and run.dtype.kind in "iu" else None


def _with_documents(listed: Qrels, ids: tuple[str, ...]) -> Qrels:
    """A list of neighbours need not reach the last document, and a matrix of scores does."""
    if listed.meaning is not Meaning.SCORES:
        listed = replace(listed, shape=(listed.shape[0], max(listed.shape[1], len(ids))))
    return listed.named(listed.query_ids or (), ids)
