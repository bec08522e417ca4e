"""Which vector is which row or column."""

from collections.abc import Sequence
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


def numbered_from(ids: tuple[str, ...] | None, vectors: Corpus, side: str, options: Options) -> int | None:
    """Returns `first_number`, or None for a match by position, which vectors with names get only on request."""
    if vectors.ids and not (ids or options.by_position) and _numbers_from(vectors) is None:
        raise InputError(
            f"the {side} vectors have ids, such as {quoted(vectors.ids[0][:40])}, that are no row or column numbers,"
            " and there are no ids to match them with; if the vectors are in the right order, pass --by-position"
        )
    return first_number(ids, vectors)


def rows_of(ids: tuple[str, ...] | None, count: int, vectors: Corpus, side: str, options: Options) -> Indices:
    """Finds the vector of each of `count` rows or columns: by id where both have ids, and otherwise by number."""
    if ids and vectors.ids:
        return rows_named(ids, vectors, side)
    return rows_by_number(count, vectors, side, numbered_from(ids, vectors, side, options))


def subject_of(reading: Reading, corpus: Corpus, options: Options) -> Subject:
    """Returns the subject with no query sampled yet.

    The checker knows no distances. To measure those, the vectors are held as for dot products, with their lengths.
    """
    matrix, unnamed = reading.matrix, reading.options.unnamed
    if reading.strays and unnamed == "negative" and len(corpus.vectors) > matrix.shape[1]:
        raise InputError(
            f"{reading.strays:,} of the ignored pairs are not in the matrix, and a document that it does not name"
            " is a negative; add such documents with --corpus"
        )
    if options.ignore_identical_ids and not (matrix.query_ids and corpus.ids):
        raise InputError("--ignore-identical-ids needs ids for the queries in the matrix, and for the document vectors")
    if not matrix.document_ids and (size := len(corpus.vectors)) > matrix.shape[1]:
        raise InputError(
            f"there are {size:,} document vectors, and the matrix has {matrix.shape[1]:,} columns without ids; if it"
            f" only stops early, as a list of neighbours does, pass --corpus-size {size}"
        )
    similarity = "dot" if options.similarity == "euclidean" else options.similarity or "cosine"
    rule = (options.threshold, similarity, options.top_k, options.lipschitz, unnamed)
    return replace(
        Subject(corpus.sha256, None, None, np.empty(0, np.int64), None, *rule, corpus),
        goal=options.goal,
        ignore_identical_ids=bool(options.ignore_identical_ids),
        skip_missing=options.skip_missing,
        numbered_from=numbered_from(matrix.document_ids, corpus, "document", options),
    )


def variants_of(options: Options, corpus: Corpus) -> list[Variant]:
    dim = corpus.vectors.shape[1]
    if (longest := max(cut or 0 for cut in options.truncate)) > dim:
        raise InputError(f"vectors of {dim} dimensions cannot be truncated to {longest}")
    return [Variant(*pair) for pair in product(options.truncate, options.quantizations)]


def query_rows(model: Corpus, matrix: Matrix, queries: Indices, corpus: Corpus, options: Options) -> Indices:
    """Where the model keeps these queries."""
    if (dim := model.vectors.shape[1]) != (wanted := corpus.vectors.shape[1]):
        raise InputError(f"query vectors have {dim} dimensions, and document vectors {wanted}")
    if matrix.query_ids is None:
        return rows_of(None, matrix.shape[0], model, "query", options)[queries]
    return rows_named(tuple(matrix.query_ids[row] for row in queries), model, "query")


def refuse_if_most_find_themselves(query_ids: Sequence[str], best_ids: Sequence[str | None], options: Options) -> None:
    """`best_ids` has each query's best document, or None where that is judged to be a positive."""
    found = sum(query == best for query, best in zip(query_ids, best_ids, strict=True))
    if options.ignore_identical_ids is None and 2 * found > len(query_ids):
        raise InputError(
            f"the best document of {found:,} of {len(query_ids):,} queries has the query's own id, and is not judged"
            " relevant; --ignore-identical-ids leaves it out, as BEIR does, and --keep-identical-ids keeps it"
        )


def how_matched(ids: tuple[str, ...] | None, vectors: Corpus, side: str, options: Options) -> str:
    first = numbered_from(ids, vectors, side, options)
    return "id" if ids else "position" if first is None else f"id, as numbers from {first}"


def _numbers_from(vectors: Corpus) -> int | None:
    ids = set(vectors.ids or ())
    first = int("0" not in ids)
    return first if ids and all(name in ids for name in map(str, range(first, first + len(ids)))) else None


def _numbers(first: int, count: int) -> tuple[str, ...]:
    return tuple(map(str, range(first, first + count)))
