"""Judgements that contradict each other: about copies of a document, about copies of a query, or about one pair."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from certify.formats import Reading
from certify.measure.audit.record import Conflict, NearDuplicate
from certify.proof.audit.corpus import Variant, widened
from certify.proof.audit.results import Audit
from certify.proof.matrix import NEGATIVE
from certify.solvers.arrays import unit_rows

# Near-duplicates differ by at most this share of their length: a cosine of 0.9999, which rounding to bfloat16 keeps.
NEAR = 0.0142
# In few dimensions unrelated vectors come that near too. So copies must be so near that only this many would by chance.
BY_CHANCE = 0.01
TREE_AXES = 12  # on which copies of a query are sought: a tree is quick in so few, and unrelated queries still differ


def nearness(pairs: int, dim: int) -> float:
    """Returns the distance within which one of so many pairs counts as copies, as a share of their length.

    A share of the order of r^(dim - 1) of a sphere lies within r of a point. In one dimension, nothing counts.
    """
    return min(NEAR, float((BY_CHANCE / max(pairs, 1)) ** (1 / (dim - 1)))) if dim > 1 else -1.0


def near_duplicates(audit: Audit) -> Iterator[NearDuplicate]:
    """Yields a positive and a negative that are copies, for each query whose proof of next to no margin has such.

    They are compared as they were given, since it is no fault of the labels if shrinking has merged them.
    """
    task, rows, name = audit.task, audit.witness.queries, audit.task.judged.document_id
    given = task.subject.corpus.vectors
    near = nearness(task.judged.positives.nnz * len(given), given.shape[1])
    for row in rows[audit.query_margins.upper[rows] <= NEAR / 2 * audit.longest].tolist():
        members, _ = audit.weights_of(audit.witness, row)
        relevant, vectors = np.isin(members, task.judged.positives_of(row)), widened(given[members])
        vectors = unit_rows(vectors) if audit.similarity == "cosine" else vectors
        ours, theirs = vectors[relevant], vectors[~relevant]
        excess = cdist(ours, theirs) - near * np.linalg.norm(ours, axis=1, keepdims=True)
        if excess.size and excess.min() <= 0:
            first, second = np.unravel_index(excess.argmin(), excess.shape)
            pair = (name(int(members[relevant][first])), name(int(members[~relevant][second])))
            fails = not audit.model.queries.served[row] if audit.model else None
            yield NearDuplicate(task.matrix.query_id(row), *pair, fails)


def judged_both_ways(reading: Reading) -> Iterator[Conflict]:
    """Yields each pair that the input lists both as relevant and as not. It was read as relevant."""
    if (listed := reading.graded) is None or not reading.repeats:
        return
    matrix, least = reading.matrix, reading.options.min_grade
    denied = listed.grades <= 0 if least is None else listed.grades < least
    pairs = np.unique(np.c_[listed.rows[denied], listed.columns[denied]], axis=0)
    for row, column in pairs[matrix.signs_at(*pairs.T) > 0].tolist():
        yield Conflict(matrix.query_id(row), matrix.document_id(column), None)


def copied_queries(audit: Audit, random: np.random.Generator) -> Iterator[Conflict]:
    """Yields each query that has a positive which is a negative for a copy of that query.

    Copies are sought on a few orthonormal axes, which can only bring vectors nearer, and then confirmed on all.
    """
    task, rows = audit.task, audit.sample
    if task.subject.queries is None or len(rows) < 2:
        return
    vectors = task.queries(Variant()).vectors()
    shadows = vectors @ np.linalg.qr(random.normal(size=(vectors.shape[1], TREE_AXES)))[0]
    nearest = np.asarray(KDTree(shadows).query(shadows, k=2, distance_upper_bound=NEAR)[1])
    others = np.where(nearest[:, 0] == np.arange(len(rows)), nearest[:, 1], nearest[:, 0])
    own = np.flatnonzero((others < len(rows)) & vectors.any(axis=1))
    own = own[np.linalg.norm(vectors[own] - vectors[others[own]], axis=1) <= nearness(len(rows) ** 2, vectors.shape[1])]

    # Each query is compared with its nearest copy, both ways round.
    first, second = np.r_[rows[own], rows[others[own]]], np.r_[rows[others[own]], rows[own]]
    place, documents = task.judged.positives[first].nonzero()
    opposed = np.flatnonzero(task.judged.signs_at(second[place], documents) == NEGATIVE)
    for entry in opposed[np.unique(first[place[opposed]], return_index=True)[1]]:
        query, copy = (task.matrix.query_id(int(side[place[entry]])) for side in (first, second))
        yield Conflict(query, task.judged.document_id(int(documents[entry])), copy)
