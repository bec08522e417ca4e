"""Confirms that rows and columns are copies of others, so that they can share a vector."""

from dataclasses import dataclass

import numpy as np

from certify.proof.arrays import Indices, Signs, indices, require, row_of_entry
from certify.proof.matrix import NEGATIVE, Matrix
from certify.proof.thresholds import GLOBAL, PER_QUERY, ZERO, rule


@dataclass(frozen=True, eq=False)
class Classes:
    """Row j of the original is `signs[j]` times row `labels[j]` of the merged matrix. Likewise for columns."""

    representatives: Indices  # for each original row, the original row that stands for it
    kept: Indices  # the rows that stand for themselves, in order
    labels: Indices
    signs: Signs

    @property
    def sizes(self) -> Indices:
        return np.bincount(self.labels)


@dataclass(frozen=True, eq=False)
class Merged:
    """S[j, i] = queries.signs[j] * documents.signs[i] * matrix[queries.labels[j], documents.labels[i]]."""

    matrix: Matrix
    queries: Classes
    documents: Classes
    threshold: str = ZERO  # the rule under which it has the same margins


def merge(
    matrix: Matrix, query_representatives: object, document_representatives: object, threshold: object = ZERO
) -> Merged:
    """The submatrix of representatives, after confirming the identity in `Merged` for every pair.

    Columns are compared on the kept rows only: the other rows are copies of those.

    A negated vector serves a complement only if the threshold is negated with it. So under `per-query` only queries may
    be complements, and under `global` none.
    """
    queries = _confirm(matrix, query_representatives, "query representatives")
    columns = _only(matrix, queries).transposed
    documents = _confirm(columns, document_representatives, "document representatives")
    plain = {ZERO: [], PER_QUERY: [documents], GLOBAL: [queries, documents]}[rule(threshold)]
    require(all((side.signs > 0).all() for side in plain), f"complements cannot share a vector under {threshold}")
    return Merged(_only(columns, documents).transposed, queries, documents, rule(threshold))


def _only(matrix: Matrix, classes: Classes) -> Matrix:
    return matrix if len(classes.kept) == matrix.shape[0] else matrix.with_rows(classes.kept)


def _confirm(matrix: Matrix, proposed: object, name: str) -> Classes:
    """Each row must equal its representative or be its negation, free pairs included."""
    count, width = matrix.shape
    representatives = indices(proposed, (count,), name, below=count)
    if (representatives == np.arange(count)).all():
        return Classes(representatives, representatives, representatives, np.ones(count, dtype=np.int8))
    require((representatives[representatives] == representatives).all(), f"{name} must stand for themselves")
    listed = np.diff(matrix.offsets.indptr)
    # With this rule the gather below is no larger than the matrix.
    require((listed[representatives] <= listed).all(), f"{name} must be the sparsest of their classes")

    own, theirs = matrix.offsets, matrix.offsets[representatives]
    equal = (own - theirs).count_nonzero(axis=1) == 0
    total = own + theirs  # the sum of the two rows of S, less twice `unlisted`
    if matrix.unlisted == NEGATIVE:
        opposite = np.bincount(row_of_entry(total)[total.data == 2], minlength=count) == width
    else:
        opposite = total.count_nonzero(axis=1) == 0
    require((equal | opposite).all(), f"{name} join rows or columns that are neither equal nor complementary")

    kept, labels = np.unique(representatives, return_inverse=True)
    return Classes(representatives, kept, labels, np.where(equal, 1, -1).astype(np.int8))
