"""Hull weights prove, query by query, that fixed document vectors allow no larger margin."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from certify.proof.arrays import Sparse, longest_row, require, row_of_entry, sparse_floats
from certify.proof.matrix import FREE, Matrix
from certify.proof.merging import merge
from certify.proof.rounding import gamma, round_up
from certify.proof.witness import SPARSE_STEP, Bound, Finding, Witness
from certify.proof.witnesses.margin.embedding import Embedding


@dataclass(frozen=True, eq=False)
class HullWeights(Witness):
    """For each merged query j, weights w > 0 on some of the embedding's documents V, taken as unit vectors.

        the margin of any unit query u <= |sum_i w_i S[j, i] V[i]| / sum_i w_i.

    Proof. The least of the signed scores is at most their weighted mean, which is the product of u
    with the point on the right. A query without weights has the trivial bound 1.

    With k weights in dimension d, the computed point is within gamma(k + d/2 + 3) sum w of the true
    one. Its length, the sum and the quotient add a relative gamma(k + d/2 + 3) to a ratio that is at
    most 1. Squares that underflow lose less than 1e-100. So gamma(2k + d + 10) covers everything.
    """

    kind = "hull_weights"
    argument = "No query vector has a margin above the length of a weighted mean of signed documents."

    embedding: Embedding
    weights: Sparse

    def work(self, matrix: Matrix) -> float:
        weights = sparse_floats(self.weights, (None, None), "hull weights")
        queries, documents = self._embedding().vectors()
        return 10.0 * weights.nnz * documents.terms + SPARSE_STEP * (queries.dense.size + documents.dense.size)

    def check(self, matrix: Matrix) -> Finding:
        embedding = self._embedding()
        merged = merge(matrix, embedding.query_representatives, embedding.document_representatives)
        _, documents = embedding.vectors()
        require(documents.sparse.shape[1] == 0, "hull weights need an embedding without sparse coordinates")
        require(len(documents.dense) == merged.matrix.shape[1], "hull weights need a vector for each document")
        weights = sparse_floats(self.weights, merged.matrix.shape, "hull weights")
        require((weights.data > 0).all(), "a hull weight is not positive")
        row = row_of_entry(weights)
        signs = merged.matrix.signs_at(row, weights.indices)
        require((signs != FREE).all(), "a hull weight lies on a free pair")

        signed = csr_array((weights.data * signs, weights.indices, weights.indptr), shape=weights.shape)
        points = np.asarray(signed @ documents.unit().dense)
        lengths = np.sqrt(np.einsum("ij,ij->i", points, points))
        totals = np.bincount(row, weights.data, len(lengths))
        computed = np.divide(lengths, totals, out=np.ones_like(lengths), where=totals > 0)

        error = round_up(gamma(2 * longest_row(weights) + documents.terms + 10))
        ceilings = np.minimum(np.nextafter(computed + error, np.inf), 1.0)
        worst = Bound("fixed_documents", "upper", float(ceilings.min()), self.kind, slack=3 * error)
        return Finding(self, (worst,), ceilings[merged.queries.labels])

    def _embedding(self) -> Embedding:
        require(isinstance(self.embedding, Embedding), "hull weights must refer to an embedding")
        return self.embedding
