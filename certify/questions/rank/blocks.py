"""Vectors for each block of a block-diagonal matrix apart, which bound the sign rank from above."""

import math

import numpy as np

from certify.proof.claims import Evidence
from certify.proof.merging import Classes
from certify.proof.witnesses.rank.blocks import Blocks
from certify.questions.evidence import bracket
from certify.questions.problem import Problem
from certify.questions.rank.separating import ATTEMPTS, Allowance, facing_away, with_empty_row
from certify.questions.reduction import in_range, oriented
from certify.questions.stage import Steps
from certify.solvers.arrays import Factors, Sparse, signs_of, unit
from certify.solvers.margin.blocks import BlockClass
from certify.solvers.rank import descent
from certify.solvers.specified import Partial

# The checker scores the pairs of a block one by one.
MOST_ENTRIES = 6_000_000
# Vectors within blocks need this margin, so that no other machine's rounding can reject them.
PORTABLE = 1e-12


def apart(problem: Problem, known: Evidence, allowance: Allowance, transposed: bool, turn: int) -> Steps[None]:
    rank = bracket(known, "sign_rank")
    if rank.upper <= max(rank.lower, 3):
        return
    positives, rows, columns = oriented(problem.without_copies.merged, transposed)
    classes = [BlockClass(own.columns, own.rows) if transposed else own for own in problem.without_copies.blocks]
    classes.sort(key=lambda block: -math.prod(block.shape))
    heights, widths = rows.sizes, columns.sizes
    entries = max((heights[block.rows].sum(axis=1) * widths[block.columns].sum(axis=1)).max() for block in classes)
    if entries > MOST_ENTRIES or math.prod(classes[0].shape) > math.prod(problem.merged.matrix.shape) / 3:
        return
    dim, found, rng = max(rank.lower - 1, 2), {}, problem.rng("blocks", turn)
    for block in classes:
        if min(block.shape) > 0:
            ones = positives[block.rows[0]][:, block.columns[0]]
            if (factors := (yield from _one_block(ones, allowance, dim, rank.upper - 1, rng))) is None:
                return
            found[block], dim = factors, max(dim, factors.rows.shape[1])
    yield _assembled(classes, found, dim, (rows, columns), transposed)


def _one_block(
    ones: Sparse, allowance: Allowance, lower: int, upper: int, rng: np.random.Generator
) -> Steps[Factors | None]:
    best = None
    for step in allowance.of(descent.falling(with_empty_row(Partial(2 * ones, -1)), lower, upper, rng, ATTEMPTS)):
        if step.wrong == 0 and step.vectors.shape[1] < upper:
            found = facing_away(step.vectors, ones.shape[0])
            if (signs_of(ones) * (unit(found.rows) @ unit(found.columns).T)).min() > PORTABLE:
                best, upper = found, step.vectors.shape[1]
        yield None
    return best


def _assembled(
    classes: list[BlockClass], found: dict[BlockClass, Factors], dim: int, sides: tuple[Classes, ...], transposed: bool
) -> Blocks:
    """Every copy of a row or column gets the block and the vector of its representative."""
    labels = [np.zeros(len(side.kept), dtype=np.int64) for side in sides]
    vectors = [np.eye(1, dim).repeat(len(side.kept), axis=0) for side in sides]
    first = 0
    for block in classes:
        for side, members in enumerate((block.rows, block.columns)):
            labels[side][members] = first + np.arange(block.copies)[:, None]
            if factors := found.get(block):
                own = factors.columns if side else factors.rows
                vectors[side][members] = np.pad(own, ((0, 0), (0, dim - own.shape[1])))
        first += block.copies
    rows, columns = (side.labels for side in sides)
    return Blocks(
        transposed, labels[0][rows], labels[1][columns], in_range(vectors[0])[rows], in_range(vectors[1])[columns]
    )
