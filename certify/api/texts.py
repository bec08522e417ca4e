"""The texts of the queries and documents that an audit's report names. Their first words go into its record."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from certify.errors import InputError
from certify.measure.audit.record import Measurements, Texts
from certify.proof.audit.results import Audit
from certify.proof.matrix import Matrix
from certify.questions.budget import Budget
from certify.report.text.audit import least_room
from certify.report.text.names import LONGEST_TEXT, NAMED

MOST_ROWS = 10  # of any table in a report


@dataclass(frozen=True)
class TextSources:
    """Each is None, a dict by id, or a file such as BEIR's queries.jsonl and corpus.jsonl."""

    queries: object = None
    documents: object = None

    def require_readable(self, matrix: Matrix) -> None:
        """Refuses before the work a file that is faulty, or has no text for any relevant pair."""
        if self != NO_TEXTS:
            rows, columns = (np.unique(side).tolist() for side in matrix.positives.nonzero())
            self._read(list(map(matrix.query_id, rows)), list(map(matrix.document_id, columns)))

    def added_to(self, found: Measurements, audits: Sequence[Audit], budget: Budget) -> Measurements:
        """A fault that shows only in these texts is no reason to lose the audit."""
        if self == NO_TEXTS:
            return found
        try:
            return replace(found, texts=self._read(*_named(found, audits)))
        except InputError as error:
            budget.announce(f"Ids are shown without their texts: {error}")
            return found

    def _read(self, queries: Collection[str], documents: Collection[str]) -> Texts:
        return Texts(_first_words(self.queries, queries, "query"), _first_words(self.documents, documents, "document"))


NO_TEXTS = TextSources()


def _first_words(source: object, ids: Collection[str], noun: str) -> dict[str, str]:
    """One character more than is shown tells that a text goes on."""
    from certify.formats.corpora import texts_of

    texts = {} if source is None else texts_of(source, ids, noun, each=False)
    return {name: " ".join(text.split())[: LONGEST_TEXT + 1] for name, text in texts.items() if text}


def _named(found: Measurements, audits: Sequence[Audit]) -> tuple[list[str], list[str]]:
    """Returns the ids of the queries and of the documents that a report may show."""
    shown = [([own.query], own.in_the_way) for own in found.worst]
    shown += [([own.query], [own.positive, own.negative]) for own in found.near_duplicates[:NAMED]]
    shown += [([own.query, own.copy or own.query], [own.document]) for own in (found.conflicts or [])[:NAMED]]
    for audit in audits:
        for row in least_room(audit, MOST_ROWS):
            shown.append(
                ([audit.task.matrix.query_id(row)], [name for side in audit.closest(row) for name in side[:NAMED]])
            )
    return sorted({name for own, _ in shown for name in own}), sorted({name for _, own in shown for name in own})
