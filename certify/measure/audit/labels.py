"""Judgements that contradict each other: about copies of a document, about copies of a query, or about one pair."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby
from operator import itemgetter

import numpy as np

from certify.formats import Reading
from certify.measure.audit.copies import copies
from certify.measure.audit.record import Conflict, NearDuplicate
from certify.proof.arrays import Indices
from certify.proof.audit.corpus import Variant
from certify.proof.audit.results import Audit
from certify.proof.matrix import NEGATIVE


def near_duplicates(audit: Audit, random: np.random.Generator) -> Iterator[NearDuplicate]:
    """Yields a positive and a negative that are copies, for each audited query that has such a pair.

    They are compared at full size, since it is no fault of the labels if shrinking has merged them.
    """
    task, name = audit.task, audit.task.judged.document_id
    crowds = copies(task.documents(Variant()), np.unique(task.judged.positives[audit.sample].indices), random)
    for row, positive, _, negative in _contradictions(audit, {}, crowds):
        fails = not audit.model.queries.served[row] if audit.model else None
        yield NearDuplicate(task.matrix.query_id(row), name(positive), name(negative), fails)


def copied_queries(audit: Audit, random: np.random.Generator) -> Iterator[Conflict]:
    """Yields each audited query that has a positive which is a negative for a copy of that query."""
    task, name = audit.task, audit.task.matrix.query_id
    if task.subject.queries is None:
        return
    by_place = copies(task.queries(Variant()), np.arange(audit.audited), random)
    for row, positive, copy, _ in _contradictions(audit, by_place, {}):
        yield Conflict(name(row), task.judged.document_id(positive), name(copy))


def _contradictions(
    audit: Audit, queries: dict[int, Indices], documents: dict[int, Indices]
) -> Iterator[tuple[int, int, int, int]]:
    """Yields (row, document, row, document): a positive pair, and a negative one that has the same vectors.

    An audited row gets its first such pair. `queries` and `documents` are results of `copies`, and one of them is
    empty. Queries go by their place in the sample.
    """
    judged, sample = audit.task.judged, audit.sample

    @cache  # by the first of each crowd, so that a crowd is searched once and not for each member
    def negative_pair(place: int, document: int) -> tuple[int, int] | None:
        rows, columns = np.broadcast_arrays(sample[queries.get(place, [place])], documents.get(document, [document]))
        found = np.flatnonzero(judged.signs_at(rows, columns) == NEGATIVE)
        return (int(rows[found[0]]), int(columns[found[0]])) if len(found) else None

    places, positives = judged.positives[sample].nonzero()
    in_crowds = np.isin(places, list(queries)) | np.isin(positives, list(documents))
    for place, entries in groupby(np.c_[places, positives][in_crowds].tolist(), itemgetter(0)):
        for _, positive in entries:
            if pair := negative_pair(queries.get(place, [place])[0], documents.get(positive, [positive])[0]):
                yield int(sample[place]), positive, *pair
                break


def judged_both_ways(reading: Reading) -> Iterator[Conflict]:
    """Yields each pair that the input lists both as relevant and as not. It was read as relevant."""
    if (listed := reading.graded) is None or not reading.repeats:
        return
    matrix, least = reading.matrix, reading.options.min_grade
    denied = listed.grades <= 0 if least is None else listed.grades < least
    pairs = np.unique(np.c_[listed.rows[denied], listed.columns[denied]], axis=0)
    for row, column in pairs[matrix.signs_at(*pairs.T) > 0].tolist():
        yield Conflict(matrix.query_id(row), matrix.document_id(column), None)
