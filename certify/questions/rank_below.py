"""Searches for lower bounds on the sign rank. Each offers its witnesses, and yields when it can be stopped."""

import math
from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from certify.proof.arrays import Indices, Signs
from certify.proof.witnesses.rank.counting import PatternCount
from certify.proof.witnesses.rank.forster import Forster, WeightedForster
from certify.proof.witnesses.rank.shattering import ShatteredSet
from certify.proof.witnesses.rank.vc_set import VCSet
from certify.questions.job import Job, Role
from certify.questions.reduction import for_solvers, in_range, oriented
from certify.solvers.rank import forster, patterns, shattering
from certify.solvers.specified import Partial, without_free_pairs
from certify.solvers.submatrix import hard_submatrix

# These searches hold their matrix whole, up to the square of this many entries.
SHATTERING_LINES = 3000
# Forster's weights cost an SVD a step. Sparse matrices, where they seldom help, get the smaller submatrix.
WEIGHTED_LINES, SPARSE_WEIGHTED_LINES, SPARSE = 400, 100, 0.1
# What better multipliers have been seen to add to the weighted bound, at most.
MULTIPLIERS_GAIN = 1.25


def shatter_among(job: Job, columns: Indices) -> None:
    """The largest shattered set of these few columns, and of the rows as seen on them."""
    signs, rows = np.unique(job.matrix.signs(columns=columns), axis=0, return_index=True)
    for transposed, (lines, members) in ((False, (rows, columns)), (True, (columns, rows))):
        for found in filter(None, shattering.search(signs.T if transposed else signs)):
            job.offer(Role.LOWER_RANK, ShatteredSet(transposed, members[found.columns], lines[found.rows]))


def shattered_sets(job: Job, transposed: bool) -> Iterator[None]:
    signs, lines, members = _searched(job, transposed)
    for found in shattering.search(signs):
        if found:
            job.offer(Role.LOWER_RANK, ShatteredSet(transposed, members[found.columns], lines[found.rows]))
        yield


def many_patterns(job: Job, transposed: bool) -> Iterator[None]:
    if job.matrix.free:
        return
    signs, lines, members = _searched(job, transposed)
    for found in patterns.search(signs > 0, job.bracket("sign_rank").lower, job.rng()):
        if found:
            job.offer(Role.LOWER_RANK, PatternCount(transposed, members[found.columns], lines[found.rows]))
        yield


def vc_sets(job: Job) -> Iterator[None]:
    """A set shows every subset if, with one more document that nobody wants, it is shattered up to negation."""
    queries = job.merged.queries
    rows = np.unique(2 * queries.labels + (queries.signs < 0), return_index=True)[1]  # here a complement is another row
    columns = job.merged.documents.kept
    signs, lines, members = _dense(
        job, Partial(job.matrix.offsets[rows][:, columns], job.matrix.unlisted), rows, columns
    )
    for found in shattering.search(np.pad(signs, ((0, 0), (1, 0)), constant_values=-1), anchored=True):
        if found:
            job.offer(Role.VC_SET, VCSet(members[found.columns[1:] - 1], lines[found.rows]))
        yield


def small_norms(job: Job, transposed: bool) -> Iterator[None]:
    """Forster's bound: on the matrix, on the lines that the best weights favour, and with those weights."""

    def gains(bound: float) -> bool:
        return bool(bound > job.bracket("sign_rank").lower * (1 + 1e-9))

    if transposed:  # the bound is symmetric
        return
    S, rows, columns = _searched(job, False)
    j, i = without_free_pairs(S)
    S, rows, columns = S[np.ix_(j, i)], rows[j], columns[i]
    if not gains(math.sqrt(min(S.shape))):  # it never passes that root
        return
    if gains(forster.plain(S, job.rng())):
        job.offer(Role.LOWER_RANK, Forster(rows, columns))
    yield

    if max(S.shape) > (lines := SPARSE_WEIGHTED_LINES if (S > 0).mean() < SPARSE else WEIGHTED_LINES):
        j, i = hard_submatrix(csr_array(S > 0, dtype=np.int8), lines)
        S, rows, columns = S[np.ix_(j, i)], rows[j], columns[i]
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


def _searched(job: Job, transposed: bool) -> tuple[Signs, Indices, Indices]:
    _, rows, columns = oriented(job.merged, transposed)
    return _dense(job, for_solvers(job.merged.matrix.oriented(transposed)), rows.kept, columns.kept)


def _dense(job: Job, matrix: Partial, rows: Indices, columns: Indices) -> tuple[Signs, Indices, Indices]:
    """The matrix or a hard part of it, with the names of its lines. The seed decides the order of equal choices."""
    j, i = map(np.arange, matrix.offsets.shape)
    if len(rows) * len(columns) > SHATTERING_LINES**2:
        j, i = matrix.hard_lines(SHATTERING_LINES)
    i = job.rng().permutation(i)
    return matrix.signs(j, i), rows[j], columns[i]
