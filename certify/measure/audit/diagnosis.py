"""All that is measured beside an audit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from certify.formats import Reading
from certify.measure.audit import control, labels
from certify.measure.audit.adapter import Fitting
from certify.measure.audit.blockers import in_the_way_of
from certify.measure.audit.clustering import clustering
from certify.measure.audit.indexes import name_of
from certify.measure.audit.next_step import next_step
from certify.measure.audit.record import Measurements, PerQuery, Worst
from certify.measure.audit.sizes import Bench
from certify.options import Options
from certify.proof.arrays import Floats, Indices
from certify.proof.audit.results import Audit, largest
from certify.questions.audit.proposing import Proposer
from certify.questions.budget import Budget
from certify.questions.problem import rng

WORST = 10  # queries
NAMED = 3  # documents in the way of each


def measured(
    audits: Sequence[Audit], reading: Reading, bench: Bench | None, proposer: Proposer, options: Options, budget: Budget
) -> Measurements:
    """The time limit ends the control. Ctrl-C leaves out whatever has not begun."""
    audit, random = largest(audits), rng(options.seed, "copies")
    found = Measurements(
        top_k=options.top_k,
        near_duplicates=list(labels.near_duplicates(audit, random)),
        conflicts=[*labels.judged_both_ways(reading), *labels.copied_queries(audit, random)],
        clustering=clustering(audit, rng(options.seed, "clustering")),
    )
    if bench:
        found = _with_queries(found, audit, bench, proposer, options, budget)
    return replace(found, next_step=next_step(audit, found))


def _with_queries(
    found: Measurements, audit: Audit, bench: Bench, proposer: Proposer, options: Options, budget: Budget
) -> Measurements:
    turns: dict[int, tuple[float, float]] = {}
    beside = adapter = None
    if audit.turns and audit.turns.solved > 1:
        rows, own, permuted = control.beside_control(audit, proposer, options.seed, budget.named("control"))
        turns = dict(zip(rows.tolist(), zip(own.tolist(), permuted.tolist(), strict=True), strict=True))
        beside = control.compared(audit, rows, own, permuted) if turns else None

    budget, evaluation = budget.named("measuring"), bench.evaluation
    budget.tick("ranking")
    scores = bench.scores_of(name_of(audit.witness.variant, bench.source.full.shape[1]))
    if Fitting.suits(audit) and not budget.interrupted.is_set():
        budget.tick("fitting an adapter")
        adapter = Fitting(audit, bench.scanner).held_out(evaluation, rng(options.seed, "folds"))
    each = [
        PerQuery(row, ndcg, *turns.get(row, (None, None)))
        for row, ndcg in zip(evaluation.rows.tolist(), scores.ndcg.tolist(), strict=True)
    ]
    return replace(
        found,
        counted=evaluation.counted,
        quality=scores.means(),
        control=beside,
        worst=list(_worst(audit, evaluation.rows, scores.ndcg, budget)),
        adapter=adapter,
        sizes=bench.sizes("judgements", budget),
        each=each,
    )


def _worst(audit: Audit, rows: Indices, ndcg: Floats, budget: Budget) -> Iterator[Worst]:
    """Yields the queries that are not served, from the least nDCG up, and among equals from the least margin."""
    if audit.model is None:  # there was nothing to rank
        return
    failing = np.flatnonzero(np.isin(rows, audit.sample) & ~audit.model.queries.served[rows])
    places = failing[np.lexsort((audit.model.queries.margin[rows[failing]], ndcg[failing]))[:WORST]]
    in_the_way = in_the_way_of(audit, rows[places], budget)
    for row, own in zip(rows[places].tolist(), ndcg[places].tolist(), strict=True):
        negatives = in_the_way[row][1].tolist()
        named = [audit.task.judged.document_id(document) for document in negatives[:NAMED]]
        yield Worst(row, audit.task.matrix.query_id(row), own, named, len(negatives[NAMED:]))
