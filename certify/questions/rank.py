"""The sign rank: the least dimension that allows a positive margin."""

from collections.abc import Iterator
from itertools import zip_longest

import numpy as np

from certify.proof.arrays import Sparse
from certify.proof.merging import Classes
from certify.proof.order import SignChanges
from certify.proof.shattering import ShatteredSet
from certify.proof.witness import Witness
from certify.questions.clock import Stop
from certify.questions.conclusion import tightest
from certify.questions.job import Job, Role
from certify.solvers import ordering, shattering
from certify.solvers.submatrix import hard_submatrix

# The search for a shattered set holds its matrix whole, up to the square of this many entries.
SHATTERING_LINES = 3000

Offers = Iterator[tuple[Role, Witness] | None]


def bracket_sign_rank(job: Job, share: float) -> None:
    """Searches, cheapest first, until the ends meet or all have stalled. Each takes turns with its transpose."""
    with job.stage("sign rank", share) as stage:
        stage.method = "shattered sets and orders"
        bracket = tightest(job.evidence.bounds("sign_rank"))
        for search in (_plain_order, _shattered_sets, _greedy_orders):
            for offers in zip_longest(search(job, False), search(job, True)):
                for role, witness in filter(None, offers):
                    job.offer(role, witness)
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


def _plain_order(job: Job, transposed: bool) -> Offers:
    positives, _, columns = _oriented(job, transposed)
    yield Role.ORDER, _with_copies(ordering.at_once(positives), columns, transposed)


def _greedy_orders(job: Job, transposed: bool) -> Offers:
    positives, _, columns = _oriented(job, transposed)
    for found in ordering.search(positives, np.random.default_rng(job.options.seed)):
        yield None if found is None else (Role.ORDER, _with_copies(found, columns, transposed))


def _with_copies(found: ordering.Order, columns: Classes, transposed: bool) -> SignChanges:
    """Copies stand side by side, negated so that they agree, and add no change."""
    places = np.argsort(found.columns)[columns.labels]
    order = np.argsort(places, kind="stable")
    return SignChanges(transposed, order, (found.negations[places] * columns.signs)[order], found.most)


def _shattered_sets(job: Job, transposed: bool) -> Offers:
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
