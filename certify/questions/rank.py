"""The sign rank: the least dimension that allows a positive margin."""

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from certify.proof.arrays import Sparse
from certify.proof.merging import Classes
from certify.proof.order import SignChanges
from certify.proof.shattering import ShatteredSet
from certify.questions.clock import Stop
from certify.questions.conclusion import tightest
from certify.questions.job import Job, Role
from certify.solvers import ordering, shattering
from certify.solvers.submatrix import hard_submatrix

# The search for a shattered set holds its matrix whole, up to the square of this many entries.
SHATTERING_LINES = 4000


def bracket_sign_rank(job: Job, share: float) -> None:
    """Four searches take turns, on the matrix and on its transpose, until the ends meet or all have stalled."""
    with job.stage("sign rank", share) as stage:
        stage.method = "shattered sets and orders"
        searches = [search(job, transposed) for search in (_orders, _shattered_sets) for transposed in (False, True)]
        bracket = tightest(job.evidence.bounds("sign_rank"))
        for offers in zip_longest(*searches):
            if any([job.offer(*offer) for offer in offers if offer]):  # noqa: C419  each one is to be offered
                bracket = tightest(job.evidence.bounds("sign_rank"))
                job.report(f"{bracket.lower} to {bracket.upper}")
            if stop := Stop.CONVERGED if bracket.lower == bracket.upper else job.clock.stop:
                stage.stop = stop
                return


def _oriented(job: Job, transposed: bool) -> tuple[Sparse, Classes, Classes]:
    merged = job.merged
    if transposed:
        return merged.matrix.transposed.positives, merged.documents, merged.queries
    return merged.matrix.positives, merged.queries, merged.documents


def _orders(job: Job, transposed: bool) -> Iterator[tuple[Role, SignChanges] | None]:
    positives, _, columns = _oriented(job, transposed)
    last = None
    for found in ordering.search(positives, np.random.default_rng(job.options.seed)):
        if found is last:
            yield None
            continue
        last = found
        # Copies stand side by side, negated so that they agree, and add no change.
        places = np.argsort(found.columns)[columns.labels]
        order = np.argsort(places, kind="stable")
        negations = (found.negations[places] * columns.signs)[order]
        yield Role.ORDER, SignChanges(transposed, order, negations, found.most)


def _shattered_sets(job: Job, transposed: bool) -> Iterator[tuple[Role, ShatteredSet] | None]:
    positives, rows, columns = _oriented(job, transposed)
    patterns, members = rows.kept, columns.kept
    if len(patterns) * len(members) > SHATTERING_LINES**2:
        j, i = hard_submatrix(positives, SHATTERING_LINES)
        positives, patterns, members = positives[j][:, i], patterns[j], members[i]
    for found in shattering.search(positives.toarray() > 0):
        if found is None:
            yield None
        else:
            yield Role.SHATTERED_SET, ShatteredSet(transposed, members[found.columns], patterns[found.rows])
