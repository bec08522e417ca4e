"""Which vector is which row or column, and what the user should hear of that."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from certify.errors import InputError
from certify.formats import Reading
from certify.options import Options
from certify.proof.arrays import Indices
from certify.proof.audit import Subject
from certify.proof.audit.corpus import Corpus, Variant
from certify.proof.audit.subject import quoted, rows_by_number, rows_named
from certify.proof.matrix import Matrix


def first_number(ids: tuple[str, ...] | None, vectors: Corpus) -> int | None:
    """Where the matrix has no `ids`, and those of the vectors are its numbers in another order: 0 or 1."""
    first = None if ids else _numbers_from(vectors)
    return None if first is None or vectors.ids == _numbers(first, len(vectors.vectors)) else first


def subject_of(reading: Reading, corpus: Corpus, options: Options) -> Subject:
    """With no query sampled yet."""
    matrix, unnamed = reading.matrix, reading.options.unnamed
    if reading.strays and unnamed == "negative" and len(corpus.vectors) > matrix.shape[1]:
        raise InputError(
            f"{reading.strays:,} of the ignored pairs are not in the matrix, and a document that it does not name"
            " is a negative; add such documents with --corpus"
        )
    if options.ignore_identical_ids and not (matrix.query_ids and corpus.ids):
        raise InputError("--ignore-identical-ids needs ids for the queries in the matrix, and for the document vectors")
    rule = (options.threshold, options.similarity, options.top_k, options.lipschitz, unnamed)
    return replace(
        Subject(corpus.sha256, None, None, np.empty(0, np.int64), None, *rule, corpus),
        goal=options.goal,
        ignore_identical_ids=options.ignore_identical_ids,
        skip_missing=options.skip_missing,
        numbered_from=first_number(matrix.document_ids, corpus),
    )


def variants_of(options: Options, corpus: Corpus) -> list[Variant]:
    dim = corpus.vectors.shape[1]
    if (longest := max(cut or 0 for cut in options.truncate)) > dim:
        raise InputError(f"vectors of {dim} dimensions cannot be truncated to {longest}")
    return [Variant(*pair) for pair in product(options.truncate, options.quantizations)]


def query_rows(model: Corpus, matrix: Matrix, queries: Indices, corpus: Corpus) -> Indices:
    """Where the model keeps these queries."""
    if (dim := model.vectors.shape[1]) != (wanted := corpus.vectors.shape[1]):
        raise InputError(f"query vectors have {dim} dimensions, and document vectors {wanted}")
    if matrix.query_ids is None:
        return rows_by_number(matrix.shape[0], model, "query", first_number(None, model))[queries]
    return rows_named(tuple(matrix.query_ids[row] for row in queries), model, "query")


def how_matched(ids: tuple[str, ...] | None, vectors: Corpus) -> str:
    first = first_number(ids, vectors)
    return "id" if ids else "position" if first is None else f"id, as numbers from {first}"


def notes_on(matrix: Matrix | None, corpus: Corpus, model: Corpus | None, options: Options) -> Iterator[str]:
    sides = [("document", matrix.document_ids, corpus), ("query", matrix.query_ids, model)] if matrix else []
    for side, ids, vectors in sides:
        if vectors and vectors.ids and not ids and _numbers_from(vectors) is None:
            yield (
                f"The {side} vectors' ids, such as {quoted(vectors.ids[0][:40])}, were not used to match them: the"
                " matrix has none, and these are not its row or column numbers. The vectors are taken in their order."
            )
    queries = matrix.query_ids if matrix else model and model.ids
    if not options.ignore_identical_ids and (shared := len(set(queries or ()).intersection(corpus.ids or ()))):
        yield (
            f"Queries that have the id of a document: {shared:,}. If they are those documents, as in ArguAna or"
            " Quora, --ignore-identical-ids keeps each from retrieving itself, as BEIR does."
        )


def _numbers_from(vectors: Corpus) -> int | None:
    ids = set(vectors.ids or ())
    first = int("0" not in ids)
    return first if ids and all(name in ids for name in map(str, range(first, first + len(ids)))) else None


def _numbers(first: int, count: int) -> tuple[str, ...]:
    return tuple(map(str, range(first, first + count)))
