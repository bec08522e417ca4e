"""Solves cases under their own goal: a vector for one choice, and parts that cover every choice.

`proof.audit.weights` says what the parts must be.
"""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy.sparse import csr_array

from certify.proof.arrays import Indices
from certify.questions.audit.cases import Answers, Cases, chosen, in_order
from certify.questions.audit.pursuit import TIE, CutShort, Pursuit, columns_of, without
from certify.questions.audit.top_k import within_top_k
from certify.solvers.arrays import HullPoints

# Queries go in groups, which start small so that a short time limit sees answers. One that is cut short is lost.
FIRST_GROUP, LARGEST_GROUP = 32, 512


def answers(pursuit: Pursuit, cases: Cases, rows: Indices) -> Iterator[Answers]:
    if cases.judged.goal == "all":
        yield from pursuit.solve(cases, rows, pursuit.documents, pursuit.stopped)
        return
    method, size = one_first if cases.judged.goal == "first" else within_top_k, FIRST_GROUP
    with suppress(CutShort):
        while len(rows):
            yield rows[:size], method(pursuit, cases[rows[:size]])
            rows, size = rows[size:], min(2 * size, LARGEST_GROUP)


def one_first(pursuit: Pursuit, cases: Cases) -> HullPoints:
    """A case for each positive. What is in the way of the likeliest often shows that the others do no better."""
    positives, documents = cases.judged.positives, pursuit.documents
    own, starts = columns_of(positives), positives.indptr
    owner, every = np.repeat(np.arange(len(own)), np.diff(starts)), np.arange(positives.nnz)
    alone = csr_array((positives.data, positives.indices, np.r_[every, len(every)]), (len(every), documents.shape[0]))
    each = without(cases[owner], positives[owner] > alone)
    scores = (documents.vectors(its) @ anchor for its, anchor in zip(own, pursuit.anchors(cases), strict=True))
    likeliest = pursuit.exactly(each, starts[:-1] + np.array([np.argmax(its) for its in scores]))
    in_the_way = columns_of(likeliest[1].weights)

    def bounded(row: int) -> Answers:
        members, count = np.r_[own[row], np.setdiff1d(in_the_way[row], own[row])], len(own[row])
        signs = np.c_[np.eye(count), -np.ones((count, len(members) - count))].astype(np.int8)
        return every[starts[row] :][:count], pursuit.few(members, cases, row).solved(signs).among(
            members, documents.shape[0]
        )

    bounds = in_order(pursuit.for_each(bounded, len(own)), documents.shape)
    exact = bounds[1].distances > likeliest[1].distances[owner] + TIE
    exact[likeliest[0]] = False
    rivals = pursuit.exactly(each, every[exact])
    exact[likeliest[0]] = True
    _, points = in_order([likeliest, rivals, chosen(bounds, every[~exact])], documents.shape)
    best = np.lexsort((-points.distances, ~exact, owner))[starts[:-1]]
    return HullPoints(points.directions[best], points.weights, points.distances[best])
