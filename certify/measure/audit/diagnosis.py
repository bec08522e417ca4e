"""All that is measured beside an audit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from certify.formats import Reading
from certify.measure.audit import control, labels
from certify.measure.audit.adapter import Fitting
from certify.measure.audit.blockers import in_the_way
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
    audit = largest(audits)
    found = Measurements(
        top_k=options.top_k,
        near_duplicates=list(labels.near_duplicates(audit)),
        conflicts=[*labels.judged_both_ways(reading), *labels.copied_queries(audit, rng(options.seed, "copies"))],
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
        rows, own, shuffled = control.beside_control(audit, proposer, options.seed, budget.named("control"))
        turns = dict(zip(rows.tolist(), zip(own.tolist(), shuffled.tolist(), strict=True), strict=True))
        beside = control.compared(audit, rows, own, shuffled) if turns else None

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
        worst=list(_worst(audit, evaluation.rows, scores.ndcg)),
        adapter=adapter,
        sizes=bench.sizes("judgements", budget),
        each=each,
    )


def _worst(audit: Audit, rows: Indices, ndcg: Floats) -> Iterator[Worst]:
    """Of those that are not served: by their loss, and then from the furthest."""
    if audit.model is None:  # there was nothing to rank
        return
    failing = np.flatnonzero(np.isin(rows, audit.sample) & ~audit.model.queries.served[rows])
    distance = np.nan_to_num(audit.turns.degrees.lower) if audit.turns else -audit.model.queries.margin
    for place in failing[np.lexsort((-distance[rows[failing]], ndcg[failing]))[:WORST]]:
        row = int(rows[place])
        negatives = in_the_way(audit, row)[1].tolist()
        named = [audit.task.judged.document_id(document) for document in negatives[:NAMED]]
        yield Worst(row, audit.task.matrix.query_id(row), float(ndcg[place]), named, len(negatives[NAMED:]))
