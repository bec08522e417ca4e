"""Vectors for the whole matrix by Gauss-Newton, in falling dimension."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, vstack

from certify.proof.arrays import Floats
from certify.proof.claims import Evidence
from certify.proof.witnesses.margin.embedding import Embedding
from certify.questions.budget import Budget
from certify.questions.evidence import bracket, dimension_to_beat, embedding_of, narrowest
from certify.questions.problem import Problem
from certify.questions.reduction import embedding_from, for_solvers, in_range
from certify.questions.stage import Steps
from certify.solvers.arrays import Factors
from certify.solvers.rank import descent, separation
from certify.solvers.specified import Partial

# The failures at one dimension that end a first descent.
ATTEMPTS = 2
# Vectors with a smaller margin, such as a curve's, are no start.
ROBUST = 1e-5


@dataclass
class Allowance:
    """The time and the work that several descents share."""

    budget: Budget
    work: float

    def of(self, steps: Iterable[separation.Step]) -> Iterator[separation.Step]:
        for step in () if self.budget.stop else steps:
            yield step
            self.work -= step.work
            if self.budget.stop or self.work < 0:
                return


def descend(problem: Problem, known: Evidence, allowance: Allowance, turn: int, most: int | None = None) -> Steps[None]:
    """From the vectors of the least dimension so far, if they are a start. A later turn goes on to its allowance.

    With `most`, it looks at no dimension above that.
    """
    matrix, rank = for_solvers(problem.merged.matrix), bracket(known, "sign_rank")
    upper, rows, best = dimension_to_beat(known), matrix.offsets.shape[0], None
    if (held := narrowest(known, ROBUST)) and embedding_of(held).dim == upper and separation.has_room(matrix, upper):
        best = separation.at_first_length(matrix, np.vstack(embedding_of(held).unit_vectors()))
    attempts = np.inf if turn else ATTEMPTS
    if most is not None and most < upper - 1:
        upper, best, attempts = most + 1, None, 1
    for step in allowance.of(descent.falling(matrix, rank.lower, upper, problem.rng("descent", turn), attempts, best)):
        if step.wrong == 0 and step.vectors.shape[1] < upper:
            upper = step.vectors.shape[1]
            yield embedding_from(problem.merged, Factors(step.vectors[:rows], step.vectors[rows:]))
        yield None


def for_ranking(problem: Problem, known: Evidence, allowance: Allowance) -> Steps[None]:
    """Moves the documents of the least dimension to one side of a hyperplane, which saves a dimension in ranking."""
    if not (held := narrowest(known)) or (problem.merged.documents.signs < 0).any():
        return
    matrix, dim = with_empty_row(for_solvers(problem.merged.matrix)), embedding_of(held).dim
    if bracket(known, "ranking").upper < max(dim, 2) or dim > bracket(known, "sign_rank").upper:
        return
    queries, documents = embedding_of(held).unit_vectors()
    start = np.vstack([queries, -documents.mean(axis=0), documents])
    if (documents @ start[len(queries)] < 0).all():
        yield embedding_from(problem.merged, facing_away(start, len(queries)))
    elif separation.has_room(matrix, dim):
        for step in allowance.of(descent.mending(matrix, start)):
            if step.wrong == 0:
                yield embedding_from(problem.merged, facing_away(step.vectors, len(queries)))
            yield None


def turned(embedding: Embedding) -> Embedding:
    """So that the mean of the documents is on the first axis. Trained ones then all lie on its side."""
    queries, documents = embedding.queries, embedding.documents
    found = facing_away(np.vstack([queries, -documents.mean(axis=0), documents]), len(queries))
    return replace(embedding, queries=in_range(found.rows), documents=in_range(found.columns))


def with_empty_row(matrix: Partial) -> Partial:
    """A last query, to which every document is a negative."""
    row = csr_array(np.full((1, matrix.offsets.shape[1]), -1 - matrix.unlisted, dtype=np.int8))
    return Partial(vstack([matrix.offsets, row], format="csr"), matrix.unlisted)


def facing_away(vectors: Floats, count: int) -> Factors:
    """Without the query in row `count`, turned so that it would point against the first axis."""
    basis, triangle = np.linalg.qr(vectors[[count]].T, mode="complete")
    turned = vectors @ basis * (1 if triangle[0, 0] < 0 else -1)
    return Factors(turned[:count], turned[count + 1 :])
