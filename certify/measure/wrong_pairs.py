"""The pairs that an embedding gets wrong. No claim rests on them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certify.proof.arrays import Floats, tiles
from certify.proof.matrix import FREE, Matrix
from certify.proof.thresholds import GLOBAL, PER_QUERY
from certify.proof.witnesses.margin.embedding import cosine_error
from certify.proof.witnesses.rank.integer_factors import IntegerFactors
from certify.questions.reduction import unmerged
from certify.solvers.arrays import Mask

NAMED = 5


@dataclass(frozen=True)
class WrongPair:
    query: str
    document: str
    relevant: bool
    score: float  # the cosine
    threshold: float


@dataclass(frozen=True)
class WrongPairs:
    """A tie is wrong. A free threshold lets as many pairs pass as there are positives, as top-k search would."""

    count: int
    worst: list[WrongPair]  # the furthest from their side first


def wrong_pairs(
    matrix: Matrix, queries: Floats, documents: Floats, rule: str, exact: IntegerFactors | None
) -> WrongPairs:
    """Of unit vectors for every row and column. `exact` has the same as integers, and then decides."""
    count, worst, blur = 0, list[tuple[float, WrongPair]](), 8 * cosine_error(queries.shape[1] + 1)
    shared = _shared_threshold(matrix, queries, documents) if rule == GLOBAL else 0.0

    def judged() -> Iterator[tuple[slice, Mask | None]]:
        return exact.wrong_pairs(unmerged(matrix)) if exact else ((rows, None) for rows in _runs(matrix))

    for rows, decided in judged():
        scores, signs = queries[rows] @ documents.T, matrix.signs(rows)
        thresholds = np.full(len(scores), shared)
        if rule == PER_QUERY:
            thresholds[:] = [
                _after(int((row > 0).sum()), own[row != FREE]) for own, row in zip(scores, signs, strict=True)
            ]
        slack = signs * (scores - thresholds[:, None])
        row, column = np.nonzero((slack <= blur / 2) & (signs != FREE) if decided is None else decided)
        count += len(row)
        for place in np.argsort(slack[row, column], kind="stable")[:NAMED]:
            j, i = int(row[place]), int(column[place])
            names = (matrix.query_id(rows.start + j), matrix.document_id(i))
            worst.append(
                (slack[j, i], WrongPair(*names, bool(signs[j, i] > 0), float(scores[j, i]), float(thresholds[j])))
            )
        worst = sorted(worst, key=lambda entry: entry[0])[:NAMED]
    return WrongPairs(count, [pair for _, pair in worst])


def _runs(matrix: Matrix) -> Iterator[slice]:
    return tiles(np.full(matrix.shape[0], float(matrix.shape[1])))


def _shared_threshold(matrix: Matrix, queries: Floats, documents: Floats) -> float:
    count, highest = matrix.positives.nnz, np.empty(0)
    for rows in _runs(matrix):
        highest = np.r_[highest, (queries[rows] @ documents.T)[matrix.signs(rows) != FREE]]
        if len(highest) > 2 * count + 1:
            highest = np.partition(highest, -count - 1)[-count - 1 :]
    return _after(count, highest)


def _after(count: int, scores: Floats) -> float:
    """Midway between the `count` highest scores and the rest, or beyond all if one part is empty."""
    falling = np.r_[3.0, -np.sort(-scores), -3.0]
    return float(falling[count : count + 2].mean())
