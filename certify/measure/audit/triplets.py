"""Hard negatives for training: those that the model ranks above a positive, less those that may be positives."""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np

from certify.measure.audit.blockers import COPY, cosines_to_positives, in_the_way_of
from certify.measure.audit.missing import Suspects
from certify.proof.arrays import Indices
from certify.proof.audit.results import Audit
from certify.proof.audit.subject import NDCG_DEPTH

# For each query, of its ten leading negatives. The half that is likelier to be relevant holds most false negatives.
NEGATIVES = 5


def triplets_of(audit: Audit, suspects: list[Suspects]) -> Iterator[tuple[str, str, str]]:
    """The ids of a query, a positive and a negative.

    A query that appears does so with every one of its positives, so that the rows alone tell which of them must not
    share a batch. No model should be taught to tell a positive from its copy.
    """
    name, by_row = audit.task.judged.document_id, {own.row: own for own in suspects}
    for row, negatives in _in_front(audit) if audit.model else _in_proofs(audit):
        hard = negatives[cosines_to_positives(audit, row, negatives).max(axis=1) < COPY]
        chances = (hard[:, None] == by_row[row].documents) @ by_row[row].chances
        safest = hard[np.argsort(chances, kind="stable")[:NEGATIVES]].tolist()
        positives = audit.task.judged.positives_of(row).tolist()
        for positive, negative in islice(zip(cycle(positives), cycle(safest)), max(len(positives), len(safest))):
            yield audit.task.matrix.query_id(row), name(positive), name(negative)


def _in_front(audit: Audit) -> Iterator[tuple[int, Indices]]:
    """Each query's leading negatives, as far as they score as high as its lowest positive."""
    scores = audit.task.model_scores(audit.witness.variant)
    lowest = np.minimum.reduceat(scores.positives, scores.judged.positives.indptr[:-1])
    for row, own, documents, low in zip(audit.sample, scores.negatives, scores.negative_documents, lowest, strict=True):
        leading = np.lexsort((documents, -own))[:NDCG_DEPTH]
        yield int(row), documents[leading[own[leading] >= low]]


def _in_proofs(audit: Audit) -> Iterator[tuple[int, Indices]]:
    """Without a model nothing is ranked, and the hardest negatives are those that limit the best margin."""
    for row, (_, negatives, _) in in_the_way_of(audit, audit.witness.queries).items():
        yield row, negatives[:NDCG_DEPTH]
