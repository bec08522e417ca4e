"""The sign rank: the least dimension that allows a positive margin."""

from collections.abc import Callable, Iterator
from itertools import zip_longest

import numpy as np
from scipy.sparse import csr_array, vstack

from certify.proof.witnesses.rank.order import SignChanges
from certify.questions import rank_above, rank_below
from certify.questions.clock import Stop
from certify.questions.job import Job, Role, Stage
from certify.questions.reduction import embedding_from, for_solvers
from certify.solvers.arrays import Factors
from certify.solvers.rank import planar
from certify.solvers.rank.ordering import Order
from certify.solvers.specified import in_one_dimension

# A search offers its witnesses to the job, and yields whenever it can be stopped.
Search = Callable[[Job, bool], Iterator[None]]

# Cheapest first. Each takes turns with its transpose.
QUICK: tuple[Search, ...] = (
    rank_above.plain_order,
    rank_below.shattered_sets,
    rank_below.many_patterns,
    rank_above.greedy_orders,
    rank_above.degeneracy,
    rank_below.small_norms,
)


def bracket_sign_rank(job: Job, share: float, thorough: bool) -> None:
    """Searches until the ends meet or all have stalled. Verdicts on dimensions need no `thorough` search."""
    with job.stage("sign rank", share) as stage:
        stage.method = "shattered sets, counting, Forster's bound and orders" + ", then vectors" * thorough
        _decide_up_to_two(job)
        with job.clock.share(0.4 if thorough else 1.0):
            for search in QUICK:
                if _run(job, stage, zip_longest(search(job, False), search(job, True))):
                    break
        if thorough:
            with job.clock.share(0.1):
                _run(job, stage, rank_below.vc_sets(job), until_closed=False)
            _run(job, stage, rank_above.vectors(job), until_closed=False)
        if job.bracket("sign_rank").gap == 0:
            stage.stop = Stop.CONVERGED


def _run(job: Job, stage: Stage, steps: Iterator[object], until_closed: bool = True) -> bool:
    """True if the ends have met, or the time is up."""
    stage.stop = Stop.STALLED
    for _ in steps:
        bracket = job.bracket("sign_rank")
        job.report(f"{bracket.lower} to {bracket.upper}")
        if stop := Stop.CONVERGED if until_closed and bracket.gap == 0 else job.clock.stop:
            stage.stop = stop
            return True
    return False


def _decide_up_to_two(job: Job) -> None:
    """Exactly for a full matrix, whatever the time limit. A further, empty query decides ranking on a line."""
    positives = job.matrix.positives
    if job.matrix.free and (line := in_one_dimension(for_solvers(job.merged.matrix))):
        job.offer_embedding(embedding_from(job.merged, Factors(*line)))
    found = planar.decide(positives)
    if isinstance(found, Order):
        ranked = planar.decide(vstack([positives, csr_array((1, positives.shape[1]), dtype=np.int8)], format="csr"))
        for order in (found, ranked):
            if isinstance(order, Order):
                changes = int(order.changes[: positives.shape[0]].max())
                job.offer(Role.UPPER_RANK, SignChanges(False, order.columns, order.negations, changes))
        if found.most:
            rank_below.shatter_among(job, job.merged.documents.kept[:2])
    else:
        rank_below.shatter_among(job, found)
