"""Judgements that contradict each other, as far as the vectors can tell."""

from collections.abc import Iterator

import numpy as np

from certify.measure.audit.record import NearDuplicate
from certify.proof.audit.results import Audit

# Near-duplicates differ by at most this share of their length: a cosine of 0.9999, which rounding to bfloat16 keeps.
NEAR = 0.0142


def near_duplicates(audit: Audit) -> Iterator[NearDuplicate]:
    """Such a pair leaves its query next to no margin, and so carries the proof of that."""
    task, rows, name = audit.task, audit.witness.queries, audit.task.judged.document_id
    documents = task.documents(audit.witness.variant)
    for row in rows[audit.query_margins.upper[rows] <= NEAR / 2 * audit.longest].tolist():
        members, _ = audit.weights_of(audit.witness, row)
        relevant = np.isin(members, task.judged.positives_of(row))
        ours, theirs = documents.vectors(members[relevant]), documents.vectors(members[~relevant])
        squares = np.einsum("ij,ij->i", ours, ours)[:, None]
        excess = (1 - NEAR**2) * squares - 2 * ours @ theirs.T + np.einsum("ij,ij->i", theirs, theirs)
        if excess.size and excess.min() <= 0:
            first, second = np.unravel_index(excess.argmin(), excess.shape)
            pair = (name(int(members[relevant][first])), name(int(members[~relevant][second])))
            fails = not audit.model.queries.served[row] if audit.model else None
            yield NearDuplicate(task.matrix.query_id(row), *pair, fails)
