"""The user's own vectors, from which training starts."""

import os
from dataclasses import dataclass
from pathlib import Path

from certify.errors import InputError
from certify.formats.sources import members_of
from certify.proof.arrays import Floats
from certify.proof.audit.corpus import Corpus, UnusableVectors, Variant, encoded
from certify.proof.audit.subject import rows_by_number, rows_named
from certify.proof.certificate import Checked, verify_file
from certify.proof.matrix import Matrix
from certify.vectors import QUERIES, read_vectors


@dataclass(frozen=True, eq=False)
class Initial:
    """A unit row for each row and column of the matrix as read, in any one dimension."""

    queries: Floats | None
    documents: Floats


def read_initial(source: object, matrix: Matrix) -> Initial:
    """From document vectors, a pair (queries, documents), a certificate, or a file as `--save-embedding` writes."""
    members = members_of(Path(source)) if isinstance(source, str | os.PathLike) else []
    if isinstance(source, str | os.PathLike) and "manifest.json" in members:
        source = verify_file(Path(source))
    queries: Corpus | None = None
    if isinstance(source, Checked):
        if not (source.embedding and source.embedding.vectors):
            raise InputError("the certificate holds no vectors to start from")
        queries = read_vectors(source.embedding.queries, source.matrix.query_ids)
        documents = read_vectors(source.embedding.documents, source.matrix.document_ids)
    elif isinstance(source, tuple) and len(source) == 2:
        queries, documents = read_vectors(source[0], side=QUERIES), read_vectors(source[1])
    else:
        documents = read_vectors(source)
        queries = read_vectors(source, side=QUERIES) if "queries.npy" in members else None

    if queries and (dims := (queries.vectors.shape[1], documents.vectors.shape[1]))[0] != dims[1]:
        raise InputError("the query vectors have dimension {}, and the documents {}".format(*dims))
    try:
        rows = _matched(queries, matrix.query_ids, matrix.shape[0], "query") if queries else None
        return Initial(rows, _matched(documents, matrix.document_ids, matrix.shape[1], "document"))
    except UnusableVectors as error:
        raise InputError(str(error)) from error


def _matched(given: Corpus, ids: tuple[str, ...] | None, count: int, side: str) -> Floats:
    """By id where both have ids, and otherwise by position."""
    vectors = given.vectors[rows_named(ids, given, side) if ids and given.ids else rows_by_number(count, given, side)]
    return encoded(vectors, Variant(), True, lambda row: f"{side} {ids[row] if ids else row!r}").vectors()
