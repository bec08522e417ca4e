"""The dual with equal weights proves the paper's spectral bound on the margin."""

from dataclasses import dataclass

import numpy as np

from certify.proof.arrays import Floats, Indices
from certify.proof.matrix import Matrix
from certify.proof.merging import merge
from certify.proof.norms import norm_work
from certify.proof.witness import Finding, Witness
from certify.proof.witnesses.margin.dual import Dual


@dataclass(frozen=True, eq=False)
class SpectralDual(Witness):
    """The dual with equal weight on all queries and on all documents: Theorem 1.2 of the paper.

        margin <= sqrt(N n) ||J||_op / sum |J|.

    J is equal on copies, up to their signs, so it is stored for the merged matrix. There it is a
    `Dual` whose squared weights are the numbers of copies.
    """

    kind = "spectral_dual"
    argument = "A dual with equal weight on all queries and on all documents."

    query_representatives: Indices
    document_representatives: Indices
    multipliers: Floats

    def work(self, matrix: Matrix) -> float:
        return norm_work(self.multipliers)

    def check(self, matrix: Matrix) -> Finding:
        merged = merge(matrix, self.query_representatives, self.document_representatives)
        rows, columns = merged.queries, merged.documents
        dual = Dual(rows.kept, columns.kept, np.sqrt(rows.sizes), np.sqrt(columns.sizes), self.multipliers)
        return Finding(self, (dual.bound(matrix, self.kind),))
