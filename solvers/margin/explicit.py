"""An embedding that needs no solver, at any size.

Split the positives into a part with at most a in each row and a part with at most b in each column.
Give every column a coordinate for the first part, and every row one for the second. Then A = U V' with
squared lengths of at most g = sqrt a + sqrt b, and one more coordinate that moves every score down by
1/2 gives the margin 1 / (2 g + 1). A free threshold takes the place of that coordinate, for a margin of 1 / (2 g).
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, hstack, vstack

from certify.solvers.arrays import Factors, Sparse
from certify.solvers.margin.balancing import Sharing
from certify.solvers.margin.proposal import Proposal
from certify.solvers.margin.unbiasing import of_one_length
from certify.solvers.peeling import peel

BIAS = math.sqrt(0.5)


def of_norm(norm: float, factors: Callable[[], Factors], rule: Sharing | None) -> Proposal:
    """For factors of A with squared lengths of at most `norm`, beside one dense coordinate that holds the bias."""

    def unbiased(rule: Sharing) -> Factors:
        found = factors()
        return of_one_length(replace(found, rows=0 * found.rows, columns=0 * found.columns), rule)

    if rule:
        return Proposal(lower=1 / (2 * norm), factors=partial(unbiased, rule))
    return Proposal(lower=1 / (2 * norm + 1), factors=factors)


def propose(positives: Sparse, rule: Sharing | None = None) -> Proposal:
    count, size = positives.shape
    # Such a row is sparser as its complement, which a threshold for all rows would not serve.
    negated = (2 * np.diff(positives.indptr) > size) & (rule != "all")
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

    return of_norm(math.sqrt(a) + math.sqrt(b), factors, rule)
