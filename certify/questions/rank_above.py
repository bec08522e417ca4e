"""Searches for upper bounds on the sign rank. Each offers its witnesses, and yields when it can be stopped."""

import math
from collections.abc import Generator, Iterator

import numpy as np

from certify.proof.arrays import Floats, Signs
from certify.proof.matrix import Matrix
from certify.proof.merging import Merged
from certify.proof.witnesses.rank.blocks import Blocks
from certify.proof.witnesses.rank.degeneracy import Degeneracy
from certify.questions import constructions
from certify.questions.best_queries import unit
from certify.questions.job import Job, Role
from certify.questions.reduction import embedding_from, in_range, merge_duplicates, order_from, oriented
from certify.solvers import machine
from certify.solvers.arrays import Factors
from certify.solvers.margin.blocks import BlockClass, block_classes
from certify.solvers.rank import ordering

# Without a time limit: the failures at one dimension that end the descent, and its multiplications, about 35 s.
ATTEMPTS = 2
MOST_WORK = 4e10
# Vectors within blocks need this margin, so that no other machine's rounding can reject them.
PORTABLE = 1e-12


def plain_order(job: Job, transposed: bool) -> Iterator[None]:
    positives, _, columns = oriented(_completed(job), transposed)
    job.offer(Role.UPPER_RANK, order_from(ordering.at_once(positives), columns, transposed))
    yield


def greedy_orders(job: Job, transposed: bool) -> Iterator[None]:
    positives, _, columns = oriented(_completed(job), transposed)
    for found in ordering.search(positives, job.rng()):
        if found:
            job.offer(Role.UPPER_RANK, order_from(found, columns, transposed))
        yield


def degeneracy(job: Job, transposed: bool) -> Iterator[None]:
    if not transposed:  # the bound is symmetric
        from certify.solvers.peeling import peel  # loads numba

        _, _, turns = peel(job.matrix.positives, float)
        job.offer(Role.UPPER_RANK, Degeneracy(len(turns) - 1 - turns))
        yield


def vectors(job: Job) -> Iterator[None]:
    """The curve through the best order, vectors for each block apart, and then for the whole in falling dimension."""
    if job.clock.stop is None:
        constructions.try_the_curve(job, job.bracket("sign_rank").upper)
    yield
    rank = job.bracket("sign_rank")
    if rank.gap == 0 and job.evidence.has_vectors(rank.upper) and job.bracket("ranking").upper < max(rank.upper, 2):
        return
    with machine.one_blas_thread():
        for transposed in (False, True):
            with job.clock.share(0.4):
                yield from _within_budget(job, _blocks_apart(job, transposed), MOST_WORK / 4)
        yield from _within_budget(job, _whole(job), MOST_WORK)


def _completed(job: Job) -> Merged:
    """An order's check counts free pairs as negatives, so lines are merged as they are in that completion."""
    return merge_duplicates(Matrix.full(job.matrix.positives)) if job.matrix.free else job.merged


def _within_budget(job: Job, costs: Iterator[float], budget: float) -> Iterator[None]:
    for cost in costs:
        budget -= cost
        if job.clock.stop or (budget < 0 and not job.options.time_limit):
            return
        yield


def _whole(job: Job) -> Iterator[float]:
    from certify.solvers.rank import descent, separation

    if not separation.has_room(math.prod(job.merged.matrix.shape), job.merged.matrix.free):
        return
    S, rank, rng = job.merged.matrix.signs(), job.bracket("sign_rank"), job.rng()
    upper = rank.upper + (not job.evidence.has_vectors(rank.upper))
    attempts = math.inf if job.options.time_limit else ATTEMPTS
    if held := job.embeddings.best(rank.upper):
        yield from _for_ranking(job, S, np.vstack(held.arrays()))
    for step in descent.falling(S, rank.lower, upper, rng, attempts):
        if step.wrong == 0 and step.vectors.shape[1] < upper:
            upper = step.vectors.shape[1]
            job.offer_embedding(embedding_from(job.merged, Factors(step.vectors[: len(S)], step.vectors[len(S) :])))
            yield from _for_ranking(job, S, step.vectors)
        yield step.work


def _for_ranking(job: Job, S: Signs, vectors: Floats) -> Iterator[float]:
    """Tries to move the documents to one side of a hyperplane, which saves a dimension in ranking."""
    from certify.solvers.rank import descent, separation

    if job.bracket("ranking").upper < max(vectors.shape[1], 2) or (job.merged.documents.signs < 0).any():
        return
    start = np.insert(vectors, len(S), -vectors[len(S) :].mean(axis=0), axis=0)
    for step in separation.descend(_with_empty_row(S), start, descent.PATIENCE // 2):
        if step.wrong == 0:
            job.offer_embedding(embedding_from(job.merged, _facing_away(step.vectors, len(S))))
        yield step.work


def _blocks_apart(job: Job, transposed: bool) -> Iterator[float]:
    from certify.solvers.rank import separation

    positives, rank = job.matrix.oriented(transposed).positives, job.bracket("sign_rank")
    if rank.upper <= max(rank.lower, 3):
        return
    classes = sorted(block_classes(positives), key=lambda block: -math.prod(block.shape))
    largest = math.prod(classes[0].shape)
    if largest > min(separation.MOST_ENTRIES, math.prod(job.merged.matrix.shape) / 3):
        return
    dim, found = max(rank.lower - 1, 2), {}
    for block in classes:
        if min(block.shape) > 0:
            factors = yield from _one_block(job, block.signs(positives), dim, rank.upper - 1)
            if factors is None:
                return
            found[block], dim = factors, max(dim, factors.rows.shape[1])
    job.offer(Role.UPPER_RANK, _assembled(classes, found, dim, positives.shape, transposed))


def _one_block(job: Job, S: Signs, lower: int, upper: int) -> Generator[float, None, Factors | None]:
    from certify.solvers.rank import descent

    best = None
    for step in descent.falling(_with_empty_row(S), lower, upper, job.rng(), ATTEMPTS):
        if step.wrong == 0 and step.vectors.shape[1] < upper:
            found = _facing_away(step.vectors, len(S))
            if (S * (unit(found.rows) @ unit(found.columns).T)).min() > PORTABLE:
                best, upper = found, step.vectors.shape[1]
        yield step.work
    return best


def _assembled(
    classes: list[BlockClass], found: dict[BlockClass, Factors], dim: int, shape: tuple[int, ...], transposed: bool
) -> Blocks:
    labels = [np.zeros(side, dtype=np.int64) for side in shape]
    vectors = [np.eye(1, dim).repeat(side, axis=0) for side in shape]
    first = 0
    for block in classes:
        for side, lines in enumerate((block.rows, block.columns)):
            labels[side][lines] = first + np.arange(block.copies)[:, None]
            if factors := found.get(block):
                own = factors.columns if side else factors.rows
                vectors[side][lines] = np.pad(own, ((0, 0), (0, dim - own.shape[1])))
        first += block.copies
    return Blocks(transposed, labels[0], labels[1], in_range(vectors[0]), in_range(vectors[1]))


def _with_empty_row(S: Signs) -> Signs:
    return np.pad(S, ((0, 1), (0, 0)), constant_values=-1)


def _facing_away(vectors: Floats, count: int) -> Factors:
    """Without the query in row `count`, turned so that it would point against the first axis."""
    basis, triangle = np.linalg.qr(vectors[[count]].T, mode="complete")
    turned = vectors @ basis * -np.sign(triangle[0, 0])
    return Factors(turned[:count], turned[count + 1 :])
