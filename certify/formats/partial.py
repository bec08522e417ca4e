"""Free pairs: those that are neither positive nor negative, and constrain nothing."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import coo_array, csr_array

from certify.errors import InputError
from certify.proof.arrays import Sparse
from certify.proof.matrix import FREE, NEGATIVE, Matrix, pattern

if TYPE_CHECKING:
    from certify.formats.graded import Graded


def tidy(matrix: Matrix) -> Matrix:
    """Lists the rarer of the free pairs and the negatives. A matrix with nothing free becomes a full one."""
    count, size = matrix.shape
    unlisted = NEGATIVE if 2 * matrix.free <= count * size - matrix.positives.nnz else FREE
    if unlisted == matrix.unlisted:
        return matrix
    others = pattern(matrix.offsets.toarray() == 0)  # no more than twice what is listed already
    return Matrix(matrix.positives, others, unlisted, matrix.query_ids, matrix.document_ids)


def freed(matrix: Matrix, pairs: Sparse) -> Matrix:
    """With these pairs free too, be they positives or negatives."""
    ones = pattern(pairs)
    positives = pattern(matrix.positives > ones)
    others = matrix.exceptions + ones if matrix.unlisted == NEGATIVE else matrix.exceptions > ones
    return Matrix(positives, pattern(others), matrix.unlisted, matrix.query_ids, matrix.document_ids)


def placed(listed: "Graded", matrix: Matrix) -> tuple[Sparse, int]:
    """Every listed pair, whatever its grade, in the matrix's own lines, and how many of them it does not have.

    Ids are matched with the matrix's ids, which are its numbers from 0 if it has none. An array goes by position.
    """
    pairs = listed.pairs(np.ones(len(listed.rows), dtype=bool))
    entries, places, ids = pairs.tocoo(), [], (listed.query_ids, listed.document_ids)
    names = (matrix.query_id, matrix.document_id)
    for lines, given, name, ours, theirs in zip(entries.coords, ids, names, matrix.shape, pairs.shape, strict=True):
        if given is None and ours != theirs:
            raise InputError("it is {:,} x {:,}, and the matrix is {:,} x {:,}".format(*pairs.shape, *matrix.shape))
        numbers = {} if given is None else {name(line): line for line in range(ours)}
        places.append(lines if given is None else np.array([numbers.get(own, -1) for own in given])[lines])
    inside = (places[0] >= 0) & (places[1] >= 0)
    if entries.nnz and not inside.any():
        raise InputError("the matrix has none of its pairs; --corpus adds documents that the qrels leave out")
    found = coo_array((np.ones(inside.sum(), dtype=bool), (places[0][inside], places[1][inside])), matrix.shape)
    return csr_array(found), int((~inside).sum())
