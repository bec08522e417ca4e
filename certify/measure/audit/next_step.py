"""The one thing to do next, from an audit's four findings."""

import numpy as np

from certify.measure.audit.record import Adapter, Measurements, Step
from certify.proof.audit.results import Audit

MAJOR = 0.25  # a cause of this share of the failures is worth mending before the model is


def next_step(audit: Audit, found: Measurements) -> Step | None:
    """What no query vector can mend comes first, and no remedy is advised for queries that noise would equal.

    Without the model's queries, each counts as failing. It is None if no query has anything to rank.
    """
    failures = audit.audited - (audit.model.served if audit.model else 0)
    # Under another goal, a query may pass over the copy.
    duplicates = sum(pair.fails is not False for pair in found.near_duplicates) if audit.goal == "all" else 0
    with_several = (np.diff(audit.task.judged.positives.indptr)[audit.sample] > 1).sum()
    in_conflict = len({conflict.query for conflict in found.conflicts or ()})
    if audit.audited == 0:
        return None
    if failures == 0:
        return "smaller_index"
    if audit.dimension and audit.dimension.verdict == "impossible" and audit.goal == "all":
        return "more_dimensions"
    if audit.unreachable - duplicates >= max(MAJOR * failures, duplicates):
        return "other_documents"
    if duplicates >= MAJOR * failures:
        return "mend_labels"
    if audit.model is None:
        return "give_queries"
    if found.control is None:
        return "run_control"
    if not found.control.better:
        return "check_vectors"
    if in_conflict >= MAJOR * failures:
        return "mend_labels"
    if found.clustering and not found.clustering.closer and 2 * with_several >= audit.audited:
        return "chunks"
    return "adapter" if found.adapter and _gains_without_harm(found.adapter) else "train"


def _gains_without_harm(adapter: Adapter) -> bool:
    """Says whether it is shown to gain, and not shown to harm the queries whose positives are new to it."""
    unseen = adapter.unseen and adapter.unseen.gain
    return adapter.gain.lower > 0 and not (unseen and unseen.upper < 0)
