"""Searches for vectors in few dimensions, which bound the sign rank from above. The solvers load numba."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from certify.proof.arrays import Floats, Signs
from certify.proof.claims import Evidence
from certify.proof.witnesses.rank.blocks import Blocks
from certify.questions.budget import Budget
from certify.questions.embedding.constructions import on_the_curve
from certify.questions.evidence import best_in, bracket, embedding_of
from certify.questions.problem import Problem
from certify.questions.reduction import embedding_from, in_range
from certify.questions.stage import Steps
from certify.solvers import machine
from certify.solvers.arrays import Factors, unit
from certify.solvers.margin.blocks import BlockClass, block_classes

if TYPE_CHECKING:
    from certify.solvers.rank.separation import Step

# Unless the search is endless: the failures at one dimension that end the descent, and its multiplications, about 35 s.
ATTEMPTS = 2
MOST_WORK = 4e10
# The blocks of either side get this share of the remaining time, and of that work.
BLOCKS_TIME, BLOCKS_WORK = 0.4, 0.25
# Vectors within blocks need this margin, so that no other machine's rounding can reject them.
PORTABLE = 1e-12


@dataclass
class _Allowance:
    """The time and the multiplications that several descents share."""

    budget: Budget
    work: float

    def of(self, steps: Iterable["Step"]) -> Iterator["Step"]:
        for step in steps:
            yield step
            self.work -= step.work
            if self.budget.stop or self.work < 0:
                return


def search(problem: Problem, known: Evidence, budget: Budget, endless: bool) -> Steps[None]:
    """The curve through the best order, vectors for each block apart, and then for the whole in falling dimension."""
    if budget.stop is None:
        yield from on_the_curve(problem, known, budget, bracket(known, "sign_rank").upper)
    known = yield None
    rank, work = bracket(known, "sign_rank"), math.inf if endless else MOST_WORK
    if rank.gap == 0 and known.has_vectors(rank.upper) and bracket(known, "ranking").upper < max(rank.upper, 2):
        return
    with machine.one_blas_thread():
        for transposed in (False, True):
            allowance = _Allowance(budget.share(BLOCKS_TIME), BLOCKS_WORK * work)
            yield from _blocks_apart(problem, known, allowance, transposed)
            known = yield None
        yield from _whole(problem, known, _Allowance(budget, work))


def _whole(problem: Problem, known: Evidence, allowance: _Allowance) -> Steps[None]:
    from certify.solvers.rank import descent, separation

    matrix, rank = problem.merged.matrix, bracket(known, "sign_rank")
    if not separation.has_room(math.prod(matrix.shape), matrix.free):
        return
    S, upper = matrix.signs(), rank.upper + (not known.has_vectors(rank.upper))
    attempts = math.inf if allowance.work == math.inf else ATTEMPTS
    if held := best_in(known, rank.upper):
        yield from _for_ranking(problem, known, allowance, S, np.vstack(embedding_of(held).unit_vectors()))
    for step in allowance.of(descent.falling(S, rank.lower, upper, problem.rng("descent"), attempts)):
        if step.wrong == 0 and step.vectors.shape[1] < upper:
            upper = step.vectors.shape[1]
            known = yield embedding_from(problem.merged, Factors(step.vectors[: len(S)], step.vectors[len(S) :]))
            yield from _for_ranking(problem, known, allowance, S, step.vectors)
        yield None


def _for_ranking(problem: Problem, known: Evidence, allowance: _Allowance, S: Signs, vectors: Floats) -> Steps[None]:
    """Tries to move the documents to one side of a hyperplane, which saves a dimension in ranking."""
    from certify.solvers.rank import descent, separation

    if bracket(known, "ranking").upper < max(vectors.shape[1], 2) or (problem.merged.documents.signs < 0).any():
        return
    start = np.insert(vectors, len(S), -vectors[len(S) :].mean(axis=0), axis=0)
    for step in allowance.of(separation.descend(_with_empty_row(S), start, descent.PATIENCE // 2)):
        if step.wrong == 0:
            yield embedding_from(problem.merged, _facing_away(step.vectors, len(S)))
        yield None


def _blocks_apart(problem: Problem, known: Evidence, allowance: _Allowance, transposed: bool) -> Steps[None]:
    from certify.solvers.rank import separation

    positives, rank = problem.matrix.oriented(transposed).positives, bracket(known, "sign_rank")
    if rank.upper <= max(rank.lower, 3):
        return
    classes = sorted(block_classes(positives), key=lambda block: -math.prod(block.shape))
    if math.prod(classes[0].shape) > min(separation.MOST_ENTRIES, math.prod(problem.merged.matrix.shape) / 3):
        return
    dim, found = max(rank.lower - 1, 2), {}
    for block in classes:
        if min(block.shape) > 0:
            factors = yield from _one_block(problem, allowance, block.signs(positives), dim, rank.upper - 1)
            if factors is None:
                return
            found[block], dim = factors, max(dim, factors.rows.shape[1])
    yield _assembled(classes, found, dim, positives.shape, transposed)


def _one_block(problem: Problem, allowance: _Allowance, S: Signs, lower: int, upper: int) -> Steps[Factors | None]:
    from certify.solvers.rank import descent

    best = None
    for step in allowance.of(descent.falling(_with_empty_row(S), lower, upper, problem.rng("blocks"), ATTEMPTS)):
        if step.wrong == 0 and step.vectors.shape[1] < upper:
            found = _facing_away(step.vectors, len(S))
            if (S * (unit(found.rows) @ unit(found.columns).T)).min() > PORTABLE:
                best, upper = found, step.vectors.shape[1]
        yield None
    return best


def _assembled(
    classes: list[BlockClass], found: dict[BlockClass, Factors], dim: int, shape: tuple[int, ...], transposed: bool
) -> Blocks:
    labels = [np.zeros(side, dtype=np.int64) for side in shape]
    vectors = [np.eye(1, dim).repeat(side, axis=0) for side in shape]
    first = 0
    for block in classes:
        for side, members in enumerate((block.rows, block.columns)):
            labels[side][members] = first + np.arange(block.copies)[:, None]
            if factors := found.get(block):
                own = factors.columns if side else factors.rows
                vectors[side][members] = np.pad(own, ((0, 0), (0, dim - own.shape[1])))
        first += block.copies
    return Blocks(transposed, labels[0], labels[1], in_range(vectors[0]), in_range(vectors[1]))


def _with_empty_row(S: Signs) -> Signs:
    return np.pad(S, ((0, 1), (0, 0)), constant_values=-1)


def _facing_away(vectors: Floats, count: int) -> Factors:
    """Without the query in row `count`, turned so that it would point against the first axis."""
    basis, triangle = np.linalg.qr(vectors[[count]].T, mode="complete")
    turned = vectors @ basis * -np.sign(triangle[0, 0])
    return Factors(turned[:count], turned[count + 1 :])
