"""The pairs that an embedding gets wrong. No claim rests on them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from certify.proof.arrays import Floats, Signs, tiles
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
    """A tie is wrong. A free threshold stands where the fewest pairs are."""

    count: int
    worst: list[WrongPair]  # the furthest from their side first


def wrong_pairs(
    matrix: Matrix, queries: Floats, documents: Floats, rule: str, exact: IntegerFactors | None
) -> WrongPairs:
    """Of unit vectors for every row and column. `exact` has the same as integers, and then decides."""
    count, worst, blur = 0, list[tuple[float, WrongPair]](), 8 * cosine_error(queries.shape[1] + 1)
    shared = _shared_threshold(matrix, queries, documents, blur) if rule == GLOBAL else 0.0

    def judged() -> Iterator[tuple[slice, Mask | None]]:
        return exact.wrong_pairs(unmerged(matrix)) if exact else ((rows, None) for rows in _runs(matrix))

    for rows, decided in judged():
        scores, signs = queries[rows] @ documents.T, matrix.signs(rows)
        thresholds = np.full(len(scores), shared)
        if rule == PER_QUERY:
            thresholds[:] = [_own_threshold(own, row, blur) for own, row in zip(scores, signs, strict=True)]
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


def _own_threshold(scores: Floats, signs: Signs, blur: float) -> float:
    cuts = _cuts(scores[signs > 0], blur)
    return _least_wrong(cuts, _above(cuts, scores[signs < 0], blur))


def _shared_threshold(matrix: Matrix, queries: Floats, documents: Floats, blur: float) -> float:
    def having(sign: int) -> Iterator[Floats]:
        return ((queries[rows] @ documents.T)[matrix.signs(rows) == sign] for rows in _runs(matrix))

    cuts = _cuts(np.concatenate(list(having(1))), blur)
    return _least_wrong(cuts, sum((_above(cuts, scores, blur) for scores in having(-1)), np.zeros(len(cuts))))


def _cuts(positives: Floats, blur: float) -> Floats:
    """Just below each positive, and above everything."""
    return np.append(np.sort(positives) - blur, 1 + 2 * blur)


def _above(cuts: Floats, negatives: Floats, blur: float) -> Floats:
    below = np.bincount(np.searchsorted(cuts, negatives + blur / 2, side="right"), minlength=len(cuts) + 1)
    return np.asarray(len(negatives) - np.cumsum(below)[:-1], dtype=np.float64)


def _least_wrong(cuts: Floats, negatives_above: Floats) -> float:
    return float(cuts[np.argmin(np.arange(len(cuts)) + negatives_above)])
