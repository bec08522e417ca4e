"""An embedding that needs no solver, at any size.

Split the positives into a part with at most a in each row and a part with at most b in each column.
Give every column a coordinate for the first part, and every row one for the second. Then A = U V' with
squared lengths of at most g = sqrt a + sqrt b, and one more coordinate that moves every score down by
1/2 gives the margin 1 / (2 g + 1).
"""

import math

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, hstack, vstack

from certify.solvers.arrays import Factors, Sparse
from certify.solvers.margin.proposal import Proposal
from certify.solvers.peeling import peel

BIAS = math.sqrt(0.5)


def biased_margin(norm: float) -> float:
    return 1 / (2 * norm + 1)


def propose(positives: Sparse) -> Proposal:
    count, size = positives.shape
    negated = 2 * np.diff(positives.indptr) > size  # such a row is sparser as its complement
    if negated.any():
        parts = [positives[~negated], csr_array(1 - positives[negated].toarray())]
        positives = csr_array(vstack(parts, format="csr")[np.argsort(np.argsort(negated, kind="stable"))])
    a, b, turns = peel(positives, math.sqrt)
    by_row = np.repeat(turns[:count], np.diff(positives.indptr)) < turns[count + positives.indices]

    def factors() -> Factors:
        first, second = (
            csr_array((part, positives.indices, positives.indptr), positives.shape) for part in (by_row, ~by_row)
        )
        rows, columns = [csr_array((count, 0))], [csr_array((size, 0))]
        if a:
            rows.append(first * a**-0.25)
            columns.append(eye_array(size, format="csr") * a**0.25)
        if b:
            rows.append(eye_array(count, format="csr") * b**0.25)
            columns.append(second.T.tocsr() * b**-0.25)
        signs = np.where(negated, -1.0, 1.0)
        sparse_rows = csr_array(diags_array(signs) @ hstack(rows, format="csr"))
        return Factors(-BIAS * signs[:, None], np.full((size, 1), BIAS), sparse_rows, hstack(columns, format="csr"))

    return Proposal(lower=biased_margin(math.sqrt(a) + math.sqrt(b)), factors=factors)
