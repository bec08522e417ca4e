"""Searches for lower bounds on the sign rank. Each offers its witnesses, and yields when it can be stopped."""

import math
from collections.abc import Iterator

import numpy as np

from certify.proof.arrays import Indices, Sparse
from certify.proof.counting import PatternCount, VCSet
from certify.proof.forster import Forster, WeightedForster
from certify.proof.shattering import ShatteredSet
from certify.questions.job import Job, Role
from certify.questions.reduction import in_range, oriented
from certify.solvers import forster, patterns, shattering
from certify.solvers.arrays import Mask, signs_of
from certify.solvers.submatrix import hard_submatrix

# These searches hold their matrix whole, up to the square of this many entries.
SHATTERING_LINES = 3000
# Forster's weights cost an SVD a step. Sparse matrices, where they seldom help, get the smaller submatrix.
WEIGHTED_LINES, SPARSE_WEIGHTED_LINES, SPARSE = 400, 100, 0.1
# What better multipliers have been seen to add to the weighted bound, at most.
MULTIPLIERS_GAIN = 1.25


def shatter_among(job: Job, columns: Indices) -> None:
    """The largest shattered set of these few columns, and of the rows as seen on them."""
    ones, rows = np.unique(job.matrix.signs(columns=columns) > 0, axis=0, return_index=True)
    for transposed, (lines, members) in ((False, (rows, columns)), (True, (columns, rows))):
        for found in filter(None, shattering.search(ones.T if transposed else ones)):
            job.offer(Role.LOWER_RANK, ShatteredSet(transposed, members[found.columns], lines[found.rows]))


def shattered_sets(job: Job, transposed: bool) -> Iterator[None]:
    ones, lines, members = _searched(job, transposed)
    for found in shattering.search(ones):
        if found:
            job.offer(Role.LOWER_RANK, ShatteredSet(transposed, members[found.columns], lines[found.rows]))
        yield


def many_patterns(job: Job, transposed: bool) -> Iterator[None]:
    ones, lines, members = _searched(job, transposed)
    for found in patterns.search(ones, job.bracket("sign_rank").lower, job.rng()):
        if found:
            job.offer(Role.LOWER_RANK, PatternCount(transposed, members[found.columns], lines[found.rows]))
        yield


def vc_sets(job: Job) -> Iterator[None]:
    """A set shows every subset if, with one more document that nobody wants, it is shattered up to negation."""
    queries = job.merged.queries
    rows = np.unique(2 * queries.labels + (queries.signs < 0), return_index=True)[1]  # here a complement is another row
    columns = job.merged.documents.kept
    ones, lines, members = _dense(job, job.matrix.positives[rows][:, columns], rows, columns)
    for found in shattering.search(np.c_[np.zeros(len(ones), dtype=bool), ones], anchored=True):
        if found:
            job.offer(Role.VC_SET, VCSet(members[found.columns[1:] - 1], lines[found.rows]))
        yield


def small_norms(job: Job, transposed: bool) -> Iterator[None]:
    """Forster's bound: on the matrix, on the lines that the best weights favour, and with those weights."""
    positives, queries, documents = oriented(job.merged, False)

    def gains(bound: float) -> bool:
        return bool(bound > job.bracket("sign_rank").lower * (1 + 1e-9))

    if transposed or not gains(math.sqrt(min(positives.shape))):  # the bound is symmetric, and never passes that root
        return
    ones, rows, columns = _searched(job, False)
    if gains(forster.plain(np.where(ones, 1, -1).astype(np.int8), job.rng())):
        job.offer(Role.LOWER_RANK, Forster(rows, columns))
    yield

    lines = SPARSE_WEIGHTED_LINES if positives.nnz < SPARSE * math.prod(positives.shape) else WEIGHTED_LINES
    j, i = hard_submatrix(positives, lines) if max(positives.shape) > lines else map(np.arange, positives.shape)
    S, rows, columns = signs_of(positives[j][:, i]), queries.kept[j], documents.kept[i]
    best = forster.weigh(S)
    rows, columns = rows[best.rows], columns[best.columns]
    if gains(best.bound):
        heavy = [w > w.max() / 2 for w in (best.row_weights, best.column_weights)]
        job.offer(Role.LOWER_RANK, Forster(rows[heavy[0]], columns[heavy[1]]))
    yield
    for found in forster.improve(best) if gains(MULTIPLIERS_GAIN * best.bound) else ():
        if gains(found.bound):
            parts = map(in_range, (found.row_weights, found.column_weights, found.multipliers))
            job.offer(Role.LOWER_RANK, WeightedForster(rows, columns, *parts))
        yield


def _searched(job: Job, transposed: bool) -> tuple[Mask, Indices, Indices]:
    positives, rows, columns = oriented(job.merged, transposed)
    return _dense(job, positives, rows.kept, columns.kept)


def _dense(job: Job, positives: Sparse, rows: Indices, columns: Indices) -> tuple[Mask, Indices, Indices]:
    """The matrix or a hard part of it, with the names of its lines. The seed decides the order of equal choices."""
    j, i = map(np.arange, positives.shape)
    if len(rows) * len(columns) > SHATTERING_LINES**2:
        j, i = hard_submatrix(positives, SHATTERING_LINES)
    i = job.rng().permutation(i)
    return positives[j][:, i].toarray() > 0, rows[j], columns[i]
