"""The embeddings that a job has found: the widest margin in each dimension."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from certify.proof.arrays import Floats
from certify.proof.witness import Finding
from certify.proof.witnesses.margin.embedding import Embedding


@dataclass(frozen=True, eq=False)
class Embedded:
    witness: Embedding
    finding: Finding
    hull: Finding | None = None  # of the hull weights for its documents

    @property
    def dim(self) -> int:
        return self.witness.dim

    @property
    def margin(self) -> float:
        return max(self.finding.bounds[0].portable, 0.0)

    @property
    def ranks_in(self) -> int:
        """The least dimension that it proves enough for ranking, if its margin is positive."""
        return self.dim - any(bound.quantity == "ranking" for bound in self.finding.bounds)

    def arrays(self) -> tuple[Floats, Floats]:
        """Dense unit vectors for the merged queries and documents."""
        queries, documents = (side.unit() for side in self.witness.vectors())
        return np.hstack([queries.dense, queries.sparse.toarray()]), np.hstack(
            [documents.dense, documents.sparse.toarray()]
        )

    def outdoes(self, other: "Embedded") -> bool:
        ranks_as_well = self.ranks_in <= other.ranks_in
        return self.dim <= other.dim and self.margin >= other.margin and ranks_as_well and self.margin > 0


class Embeddings:
    """A claim about a dimension is about the last embedding that fits in it, so they are listed by rising margin.

    The `chosen` one comes last whatever its margin: it is the answer of a method that the user named.
    """

    def __init__(self) -> None:
        self._kept: list[Embedded] = []
        self.chosen: Embedded | None = None

    def add(self, new: Embedded, replacing: Embedded | None = None) -> None:
        others = [old for old in self._kept if old is not replacing]
        if not any(old.outdoes(new) for old in others):
            self._kept = [old for old in others if not new.outdoes(old)]
            self._kept = sorted([*self._kept, new], key=lambda kept: (kept.margin, kept.dim))

    def best(self, dim: float = np.inf) -> Embedded | None:
        return next((kept for kept in reversed(self._kept) if kept.dim <= dim), None)

    def margin_in(self, dim: int) -> float:
        best = self.best(dim)
        return best.margin if best else 0.0

    def least_dimension(self, margin: float) -> int | None:
        return min((kept.dim for kept in self._kept if kept.margin >= margin), default=None)

    def keep_only(self, dims: Iterable[float]) -> None:
        """The best in each of these dimensions, and those that bound the sign rank and ranking."""
        separating = [kept for kept in reversed(self._kept) if kept.margin > 0]
        lowest = min(separating, key=lambda kept: kept.dim, default=None)
        wanted = {*map(self.best, dims), lowest, min(separating, key=lambda kept: kept.ranks_in, default=None)}
        self._kept = [kept for kept in self._kept if kept in wanted]

    def findings(self) -> Iterator[Finding]:
        for kept in filter(None, [*self._kept, self.chosen]):
            yield from filter(None, (kept.finding, kept.hull))
