"""An embedding that needs no solver, at any size.

Split the positives into a part with at most a in each row and a part with at most b in each column.
Give every column a coordinate for the first part, and every row one for the second. Then A = U V' with
squared lengths of at most g = sqrt a + sqrt b, and one more coordinate that moves every score down by
1/2 gives the margin 1 / (2 g + 1).
"""

import math

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, hstack, vstack

from certify.solvers.arrays import Indices, Mask, Sparse
from certify.solvers.compiled import kernel
from certify.solvers.margin.proposal import Factors, Proposal

BIAS = math.sqrt(0.5)


def biased_margin(norm: float) -> float:
    return 1 / (2 * norm + 1)


def propose(positives: Sparse) -> Proposal:
    count, size = positives.shape
    negated = 2 * np.diff(positives.indptr) > size  # such a row is sparser as its complement
    if negated.any():
        parts = [positives[~negated], csr_array(1 - positives[negated].toarray())]
        positives = csr_array(vstack(parts, format="csr")[np.argsort(np.argsort(negated, kind="stable"))])
    a, b, by_row = _best_split(positives)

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


def _best_split(positives: Sparse) -> tuple[int, int, Mask]:
    """a, b, and for each positive whether it falls in the rows' part. Tries a = 0, 1, 2, 3, 4, 6, ..."""
    count, columns = positives.shape[0], positives.T.tocsr()
    starts = np.r_[positives.indptr, positives.nnz + columns.indptr[1:]].astype(np.int64)
    neighbours = np.r_[count + positives.indices, columns.indices].astype(np.int64)
    longest = int(np.diff(positives.indptr).max())
    best = (math.sqrt(longest), longest, 0, np.arange(len(starts) - 1))
    a = 0
    while math.sqrt(a) < best[0]:
        order = np.empty(len(starts) - 1, dtype=np.int64)
        b = _peel(starts, neighbours, count, a, np.diff(starts), order)
        best = min(best, (math.sqrt(a) + math.sqrt(b), a, b, order), key=lambda split: split[0])
        a += 1 + a // 4
    _, a, b, order = best
    turn = np.argsort(order)
    return a, b, np.repeat(turn[:count], np.diff(positives.indptr)) < turn[count + positives.indices]


@kernel
def _peel(starts: Indices, neighbours: Indices, rows: int, a: int, degrees: Indices, order: Indices) -> int:
    """Removes rows with at most a positives left and columns with at most b, raising b when neither exists.

    A line owns the positives that it still has when it goes. Returns b, and fills `order`.
    """
    done = queued = 0
    b = -1
    while queued < len(order):
        b += 1
        for line in range(0 if b == 0 else rows, len(order)):
            if 0 <= degrees[line] <= (a if line < rows else b):
                order[queued], degrees[line] = line, -1
                queued += 1
        while done < queued:
            for entry in range(starts[order[done]], starts[order[done] + 1]):
                line = neighbours[entry]
                degrees[line] -= 1
                if 0 <= degrees[line] <= (a if line < rows else b):
                    order[queued], degrees[line] = line, -1
                    queued += 1
            done += 1
    return b
