"""What an audit's solvers take and give."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.sparse import csr_array, vstack

from certify.proof.arrays import Floats, Indices, Sparse
from certify.proof.audit.corpus import EncodedVectors
from certify.proof.audit.judgements import Judgements
from certify.proof.rounding import SMALLEST
from certify.solvers.arrays import HullPoints, Targets

# Smaller weights are rounding noise, and would only lengthen the list of documents in the way.
NOISE = 1e-15


@dataclass(frozen=True, eq=False)
class Cases:
    """A problem for each row: its best margin or, with targets, the least turn of its target.

    In either, a greater distance in the answer is better for the query: it is the margin, or the cosine of the turn.
    """

    judged: Judgements
    targets: Targets | None = None

    def __getitem__(self, rows: Indices) -> "Cases":
        return Cases(self.judged.with_rows(rows), self.targets_of(rows))

    def targets_of(self, rows: Indices) -> Targets | None:
        return self.targets and self.targets[rows]


Answers: TypeAlias = tuple[Indices, HullPoints]  # rows, and what was found for them
Stopped: TypeAlias = Callable[[], bool]
Solve: TypeAlias = Callable[[Cases, Indices, EncodedVectors, Stopped], Iterator[Answers]]


def joined(answers: Sequence[Answers], shape: tuple[int, int]) -> Answers:
    """`shape` is that of the documents."""
    nothing = np.empty(0, np.int64), HullPoints(np.empty((0, shape[1])), csr_array((0, shape[0])), np.empty(0))
    rows, points = zip(nothing, *answers, strict=True)
    directions, distances = np.vstack([p.directions for p in points]), np.concatenate([p.distances for p in points])
    weights = csr_array(vstack([p.weights for p in points], format="csr"))
    return np.concatenate(rows), HullPoints(directions, weights, distances)


def chosen(answers: Answers, places: Indices, parts: Indices | None = None) -> Answers:
    """Those at these places. Each row has one row of weights, or as many as `parts` says for it."""
    rows, points = answers
    counts = np.ones(len(rows), np.int64) if parts is None else parts[rows]
    first, kept = (np.cumsum(counts) - counts)[places], counts[places]
    entries = np.repeat(first - (np.cumsum(kept) - kept), kept) + np.arange(kept.sum())
    return rows[places], HullPoints(points.directions[places], points.weights[entries], points.distances[places])


def in_order(answers: Sequence[Answers], shape: tuple[int, int], parts: Indices | None = None) -> Answers:
    together = joined(answers, shape)
    return chosen(together, np.argsort(together[0]), parts)


def for_checker(points: HullPoints) -> tuple[Floats, Sparse]:
    """The vectors and the weights, without entries that could underflow."""
    vectors, weights = points.directions, points.weights
    vectors[~(np.abs(vectors) >= SMALLEST)] = 0.0
    weights.data[~(weights.data >= NOISE)] = 0.0
    weights.eliminate_zeros()
    return vectors, weights.sorted_indices()
