"""An order in which each row and column has few positives with earlier ones bounds the sign rank from above."""

from dataclasses import dataclass

import numpy as np

from certify.proof.arrays import Indices, indices, row_of_entry
from certify.proof.matrix import Matrix
from certify.proof.witness import Bound, Finding, Witness


@dataclass(frozen=True, eq=False)
class Degeneracy(Witness):
    """A place for each query and then each document, such that a query has at most a positives among earlier
    documents, and a document at most b among earlier queries. Then sign rank <= 2 a + 2 b + 2.

    Proof. For a row or column v let p_v(x) = 1 - 2 prod (x - w)^2, over the places w of its earlier partners. That is
    1 at those places and at most -1 at any other integer. Score a pair in places j and i by K^j p_j(i) + K^i p_i(j).
    For a large K the later one's term decides the sign, and rightly. The two terms have ranks 2 a + 1 and 2 b + 1.
    Free pairs count as negative.
    """

    kind = "degeneracy"
    argument = "The rows and columns have an order in which each has few positives with earlier ones."

    places: Indices

    def work(self, matrix: Matrix) -> float:
        return 0.0

    def check(self, matrix: Matrix) -> Finding:
        nodes = sum(matrix.shape)
        places = indices(self.places, (nodes,), "places", below=nodes, distinct=True)
        rows, columns = row_of_entry(matrix.positives), matrix.positives.indices.astype(np.int64)
        query_is_later = places[rows] > places[matrix.shape[0] + columns]
        a, b = (int(np.bincount(owners).max(initial=0)) for owners in (rows[query_is_later], columns[~query_is_later]))
        return Finding(self, (Bound("sign_rank", "upper", 2 * a + 2 * b + 2, self.kind),))
