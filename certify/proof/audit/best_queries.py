"""Each query's best margin with a model's own documents, from below and above, by its minimum-norm point."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from certify.proof.arrays import (
    Floats,
    Indices,
    Sparse,
    floats,
    indices,
    longest_row,
    require,
    row_of_entry,
    sparse_floats,
    tiles,
)
from certify.proof.audit.corpus import EncodedVectors, Variant, blocks, encoded
from certify.proof.audit.judgements import Judgements
from certify.proof.audit.scoring import Scores, score, work_of_scoring
from certify.proof.audit.subject import KEPT_NUMBER, Subject, Task, one_of
from certify.proof.matrix import FREE, Matrix
from certify.proof.quantization import BITS
from certify.proof.rounding import gamma
from certify.proof.witness import SPARSE_STEP, Finding, Witness


@dataclass(frozen=True, eq=False)
class BestQueries(Witness):
    """For some sampled queries, a vector u and weights w > 0 on documents V, in one variant.

    The margin of u is a lower bound on the query's best margin. For any unit u, with P and N the
    weighted means of the positives and of the negatives that have weight,

        at threshold zero:     margin <= |sum_i w_i S[j, i] V[i]| / sum_i w_i,
        with its own threshold:  margin <= |P - N| / 2.

    Proof. The least of some scores is at most their weighted mean, which is the product of u with a
    point. The first bound applies this to the signed scores. The second applies it to the positives'
    and, reversed, to the negatives', whose gap is twice the margin. Without weights on both sides,
    the bound is the length L of the longest document.

    Both are the length of a sum of V[i] with coefficients whose magnitudes add up to 1. Let M be the
    mean of the lengths |V[i]| under those magnitudes. With k weights in dimension d, a coefficient
    times its scale has a relative error of gamma(k + d/2 + 5), the sum adds gamma(k) M and the length
    gamma(d/2 + 2) M. So gamma(2k + d + 12) M covers everything, underflow and the final addition
    included. M itself is computed with a relative error below gamma(2k + d + 12).

    A row of `twins` is a query, a positive and a negative whose vectors are equal.
    """

    kind = "best_queries"
    argument = "For each solved query, a vector gives the lower bound, and weights on documents the upper bound."

    subject: Subject
    truncate: int | None
    quantize: str | None
    queries: Indices
    vectors: Floats
    weights: Sparse
    twins: Indices

    @property
    def variant(self) -> Variant:
        return Variant(self.truncate, self.quantize)

    def work(self, matrix: Matrix) -> float:
        self._validate(matrix)
        subject, dim = self.subject, self.vectors.shape[1]
        size, full_dim = subject.corpus.vectors.shape
        sparse_steps = size * full_dim + (self.weights.nnz + 2 * len(self.twins)) * dim
        task = subject.task(matrix)
        kept = task.judged.listing.offsets.nnz
        work = SPARSE_STEP * sparse_steps + work_of_scoring(task.judged, self.queries, dim, 1)
        if subject.queries is not None:  # scored as they are, truncated, and quantized
            work += 3 * work_of_scoring(task.judged, subject.sample, full_dim, task.depth)
            kept += len(subject.sample) * task.depth
        return float(work + KEPT_NUMBER * kept)

    def check(self, matrix: Matrix) -> "Brackets":
        self._validate(matrix)
        task = self.subject.task(matrix)
        documents = task.documents(self.variant)
        _confirm_twins(self.twins.astype(np.int64), task.judged, documents)
        scores, ceilings, mean_lengths = None, np.empty(0), np.empty(0)
        if len(self.queries):
            judged = task.judged.with_rows(self.queries)
            scores = score(judged, self.unit_vectors(), documents)
            ceilings, mean_lengths = _ceilings(self.weights, judged, documents, self.subject.threshold)
        model = None if self.subject.queries is None else task.model_scores(self.variant, documents)
        return Brackets(
            self,
            (),
            task=task,
            scores=scores,
            ceilings=ceilings,
            mean_lengths=mean_lengths,
            ceiling_doubt=float(gamma(2 * longest_row(self.weights) + documents.shape[1] + 12)),
            model=model,
            longest=documents.longest,
            doubt=documents.doubt,
            drift=documents.drift,
        )

    def unit_vectors(self) -> Floats:
        return encoded(self.vectors, Variant(), True, lambda _: "a best query").vectors()

    def _validate(self, matrix: Matrix) -> None:
        require(isinstance(self.subject, Subject), "best queries must refer to an audit's subject")
        self.subject.task(matrix)
        (size, dim), cut = self.subject.corpus.vectors.shape, self.truncate
        require(cut is None or (type(cut) is int and 1 <= cut <= dim), f"truncate must be from 1 to {dim}")
        require(self.quantize is None or one_of(self.quantize, BITS), "the quantization is unknown")
        queries = indices(self.queries, (None,), "the solved queries", below=matrix.shape[0], distinct=True)
        require(np.isin(queries, self.subject.sample).all(), "a solved query is not in the sample")
        floats(self.vectors, (len(queries), cut or dim), "best queries")
        weights = sparse_floats(self.weights, (len(queries), size), "hull weights")
        require((weights.data > 0).all(), "a hull weight is not positive")
        twins = indices(self.twins, (None, 3), "twins", below=max(matrix.shape[0], size))
        require((twins < [matrix.shape[0], size, size]).all(), "twins holds an index out of range")


@dataclass(frozen=True, eq=False, kw_only=True)
class Brackets(Finding):
    """What checking one variant computed. The values still lack their rounding errors."""

    task: Task
    scores: Scores | None  # of the best queries, if there are any
    ceilings: Floats
    mean_lengths: Floats  # of the documents that carry each ceiling, by their weights
    ceiling_doubt: float  # as a share of those
    model: Scores | None
    longest: float
    doubt: float
    drift: float

    def longest_between(self, multiplier: float) -> tuple[float, float]:
        """Bounds on the length of the longest document."""
        return self.longest * (1 - multiplier * self.doubt), self.longest * (1 + multiplier * self.doubt)

    def upper_bounds(self, multiplier: float) -> tuple[Floats, Floats]:
        """For each solved query, its best margin from above, and the mean length behind that from below."""
        doubt = multiplier * self.ceiling_doubt
        upper = np.minimum(self.ceilings + doubt * (1 + doubt) * self.mean_lengths, self.longest_between(multiplier)[1])
        return upper, (1 - doubt) * self.mean_lengths


def _ceilings(weights: Sparse, judged: Judgements, documents: EncodedVectors, threshold: str) -> tuple[Floats, Floats]:
    count, row = weights.shape[0], row_of_entry(weights)
    signs = judged.signs_at(row, weights.indices)
    require((signs != FREE).all(), "a hull weight lies on a free pair")
    sides = 1 if threshold == "zero" else 2
    group = sides * row + (signs < 0) * (sides - 1)
    totals = np.bincount(group, weights.data, sides * count)
    shares = weights.data / (sides * totals[group])
    mean_lengths = np.bincount(row, shares * (1.0 if documents.cosine else documents.lengths[weights.indices]), count)
    coefficients = signs * shares * documents.scales[weights.indices]
    combinations = csr_array((coefficients, weights.indices, weights.indptr), weights.shape)

    lengths = np.empty(count)
    for rows in tiles((np.diff(weights.indptr) + 1.0) * documents.shape[1]):
        part = combinations[rows]
        used, place = np.unique(part.indices, return_inverse=True)
        points = csr_array((part.data, place, part.indptr), (part.shape[0], len(used))) @ documents.rows(used)
        lengths[rows] = np.sqrt(np.einsum("ij,ij->i", points, points))
    return np.where((totals.reshape(count, sides) > 0).all(axis=1), lengths, np.inf), mean_lengths.astype(np.float64)


def _confirm_twins(twins: Indices, judged: Judgements, documents: EncodedVectors) -> None:
    query, positive, negative = twins.T
    opposed = (judged.signs_at(query, positive) > 0) & (judged.signs_at(query, negative) < 0)
    require(opposed.all(), "twins must be a positive and a negative")
    for part in blocks((len(twins), documents.shape[1])):
        require(documents.equal(positive[part], negative[part]).all(), "twins have different vectors")
