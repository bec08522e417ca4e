"""Judgements that contradict each other: about copies of a document, about copies of a query, or about one pair."""

from collections.abc import Iterator

import numpy as np

from certify.formats import Reading
from certify.measure.audit.copies import copies
from certify.measure.audit.record import Conflict, NearDuplicate
from certify.proof.arrays import Indices
from certify.proof.audit.corpus import Variant
from certify.proof.audit.judgements import Judgements
from certify.proof.audit.results import Audit
from certify.proof.matrix import NEGATIVE


def near_duplicates(audit: Audit, random: np.random.Generator) -> Iterator[NearDuplicate]:
    """Yields a positive and a negative that are copies, for each audited query that has such a pair.

    They are compared at full size, since it is no fault of the labels if shrinking has merged them.
    """
    task, name = audit.task, audit.task.judged.document_id
    positives = task.judged.positives[audit.sample]
    originals, others = copies(task.documents(Variant()), np.unique(positives.indices), random)
    pair, places = positives.T.tocsr()[originals].nonzero()
    rows = audit.sample[places]
    for entry in _first_negatives(task.judged, rows, rows, others[pair]):
        row, own = int(rows[entry]), pair[entry]
        fails = not audit.model.queries.served[row] if audit.model else None
        yield NearDuplicate(task.matrix.query_id(row), name(int(originals[own])), name(int(others[own])), fails)


def copied_queries(audit: Audit, random: np.random.Generator) -> Iterator[Conflict]:
    """Yields each audited query that has a positive which is a negative for a copy of that query."""
    task, name = audit.task, audit.task.matrix.query_id
    if task.subject.queries is None:
        return
    originals, others = (audit.sample[own] for own in copies(task.queries(Variant()), np.arange(audit.audited), random))
    pair, documents = task.judged.positives[originals].nonzero()
    for entry in _first_negatives(task.judged, originals[pair], others[pair], documents):
        query, copy = (name(int(side[pair[entry]])) for side in (originals, others))
        yield Conflict(query, task.judged.document_id(int(documents[entry])), copy)


def _first_negatives(judged: Judgements, owners: Indices, rows: Indices, documents: Indices) -> Indices:
    """Returns for each owner the first of its entries whose row and document are a negative pair, if one is."""
    entries = np.flatnonzero(judged.signs_at(rows, documents) == NEGATIVE)
    return np.asarray(entries[np.unique(owners[entries], return_index=True)[1]])


def judged_both_ways(reading: Reading) -> Iterator[Conflict]:
    """Yields each pair that the input lists both as relevant and as not. It was read as relevant."""
    if (listed := reading.graded) is None or not reading.repeats:
        return
    matrix, least = reading.matrix, reading.options.min_grade
    denied = listed.grades <= 0 if least is None else listed.grades < least
    pairs = np.unique(np.c_[listed.rows[denied], listed.columns[denied]], axis=0)
    for row, column in pairs[matrix.signs_at(*pairs.T) > 0].tolist():
        yield Conflict(matrix.query_id(row), matrix.document_id(column), None)
