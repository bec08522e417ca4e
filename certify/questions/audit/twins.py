"""Positives that have a negative with exactly their vector."""

import numpy as np
from scipy.sparse import csr_array

from certify.proof.arrays import Indices, row_of_entry
from certify.proof.audit.corpus import EncodedVectors, blocks
from certify.proof.audit.judgements import Judgements
from certify.proof.matrix import NEGATIVE
from certify.questions.audit.cases import Answers
from certify.solvers.arrays import HullPoints


def find_twins(judged: Judgements, sample: Indices, documents: EncodedVectors) -> Indices:
    """A query, a positive and a negative with equal vectors, for each positive that has such a negative."""
    (size, dim), positives, listed = documents.shape, judged.positives[sample], judged.listed_negatives
    query, positive = sample[row_of_entry(positives)], positives.indices.astype(np.int64)
    # Twins are equally long, which rules out most documents unread. The others get a key from a random probe.
    lengths = documents.scales if documents.cosine else documents.lengths
    alike, probe = np.flatnonzero(np.isin(lengths, lengths[positive])), np.random.default_rng(0).normal(size=dim)
    probed = np.zeros(size)
    for rows in blocks((len(alike), dim)):  # not by a BLAS product, which can round equal rows differently
        probed[alike[rows]] = np.einsum("ij,j->i", documents.rows(alike[rows]), probe) * documents.scales[alike[rows]]
    keys = np.unique(probed, return_inverse=True)[1]
    background = np.intersect1d(judged.background, alike, assume_unique=True)

    # Each positive walks through the candidates with its key, up to the first that is a negative.
    # The background serves all queries, and a listed negative only its own.
    found, alone = [np.empty((0, 3), np.int64)], np.ones(len(query), dtype=bool)
    for candidates, theirs, wanted in (
        (background, keys[background], keys[positive]),
        (listed.indices, row_of_entry(listed) * size + keys[listed.indices], query * size + keys[positive]),
    ):
        order = np.argsort(theirs, kind="stable")
        at, end = (np.searchsorted(theirs[order], wanted, side) for side in ("left", "right"))
        while len(walking := np.flatnonzero(alone & (at < end))):
            other = candidates[order[at[walking]]]
            met = judged.signs_at(query[walking], other) == NEGATIVE
            met[met] = documents.equal(positive[walking[met]], other[met])
            found.append(np.column_stack([query[walking], positive[walking], other])[met])
            at[walking] += 1
            alone[walking[met]] = False
    return np.unique(np.vstack(found), axis=0)


def between_twins(twins: Indices, shape: tuple[int, int]) -> Answers:
    """Half the weight on each of a query's first twins puts the origin in its hull."""
    rows, first = np.unique(twins[:, 0], return_index=True)
    members, count = np.sort(twins[first, 1:]).ravel(), len(rows)
    weights = csr_array((np.full(2 * count, 0.5), members, 2 * np.arange(count + 1)), shape=(count, shape[0]))
    return rows, HullPoints(np.ones((count, shape[1])), weights, np.zeros(count))
