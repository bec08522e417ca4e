"""The documents in a query's way, from the weights of its proof."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from certify.formats.reading import Graded
from certify.measure.audit.labels import NEAR
from certify.proof.arrays import Floats, Indices
from certify.proof.audit.results import REACHABLE, Audit
from certify.proof.matrix import FREE
from certify.solvers.arrays import unit_rows

MISSING_FOR_A_QUERY = 3


@dataclass(frozen=True)
class Blocker:
    """A negative that a query must get past."""

    query: str
    document: str
    weight: float  # its share of the proof; a query's add up to 1
    positive: str  # the positive that is nearest to it, among those that it blocks
    nearest_positive: str  # among all
    cosine: float  # to that one
    judged: bool  # the input lists the pair as not relevant


def in_the_way(audit: Audit, row: int) -> tuple[Indices, Indices, Floats]:
    """Positives, and negatives with their shares, heaviest first.

    They are those of the least turn. A query that has none, or that no vector serves, has those of its best margin.
    """
    turns, judged = audit.turns, audit.task.judged
    turned = turns is not None and not np.isnan(turns.degrees.lower[row])
    witness = turns.witness if turns and turned and audit.verdicts[row] == REACHABLE else audit.witness
    own, part = judged.positives_of(row), None
    if audit.goal == "first" and len(place := np.flatnonzero(witness.queries == row)):
        part = int(np.argmax(audit.task.documents(audit.witness.variant).vectors(own) @ witness.vectors[place[0]]))
    members, weights = audit.weights_of(witness, row, part)
    relevant = np.isin(members, own)
    return members[relevant], members[~relevant], weights[~relevant] / (weights[~relevant].sum() or 1.0)


def blockers_of(audit: Audit, listed: Graded | None) -> Iterator[Blocker]:
    """Of each query that the model does not serve, or without a model of each query."""
    task, judged, name = audit.task, audit.task.judged, audit.task.judged.document_id
    documents, rows = task.documents(audit.witness.variant), audit.witness.queries
    places = task.subject.places(task.matrix)
    pairs = set() if listed is None else set(zip(listed.rows.tolist(), places[listed.columns].tolist(), strict=True))
    for row in (rows[~audit.model.queries.served[rows]] if audit.model else rows).tolist():
        blocked, negatives, weights = in_the_way(audit, row)
        own = judged.positives_of(row)
        cosines = unit_rows(documents.vectors(negatives)) @ unit_rows(documents.vectors(own)).T
        nearest, theirs = cosines.argmax(axis=1), (cosines + 4 * np.isin(own, blocked)).argmax(axis=1)
        for place, document in enumerate(negatives.tolist()):
            yield Blocker(
                task.matrix.query_id(row),
                name(document),
                float(weights[place]),
                name(int(own[theirs[place]])),
                name(int(own[nearest[place]])),
                float(cosines[place, nearest[place]]),
                (row, document) in pairs or (audit.unnamed == "free" and task.matrix.unlisted == FREE),
            )


def hard(blockers: list[Blocker]) -> list[Blocker]:
    """No model should be taught to tell a positive from its copy."""
    return [blocker for blocker in blockers if blocker.cosine < 1 - NEAR**2 / 2]


def likely_missing(blockers: list[Blocker]) -> list[Blocker]:
    """The unjudged ones that are nearest to a positive, a few for each query, the nearest first."""
    unjudged = (blocker for blocker in blockers if not blocker.judged)
    by_query = (sorted(own, key=lambda b: -b.cosine) for _, own in groupby(unjudged, lambda blocker: blocker.query))
    return sorted((blocker for own in by_query for blocker in own[:MISSING_FOR_A_QUERY]), key=lambda b: -b.cosine)
