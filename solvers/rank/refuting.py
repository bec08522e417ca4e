"""Searches for a submatrix on which a SAT solver refutes a dimension, and then shrinks it.

Work is counted, in about a nanosecond each, so that a seed repeats its result.
"""

import math
from collections.abc import Generator, Iterator
from dataclasses import dataclass

import numpy as np

from certify.solvers.arrays import Indices, Signs
from certify.solvers.rank import crowding, sat
from certify.solvers.rank.minors import Formula, Refuted

MOST_CLAUSES, MOST_COLUMNS = 400_000, 30
# A proof of this many takes seconds to check.
MOST_CONFLICTS = 120_000
# Exchanges make many clauses, and seldom decide. They are tried on sets that need no more clauses than this.
FEW_EXCHANGES = 25_000
# A set stops growing when the solver has given up on so many sizes: a larger one is harder still.
UNDECIDED = 2
# Each start is one of this many columns with the most even split, times the number of starts so far.
STARTS = 4
SHRINKING_WORK, SHRINKING_CONFLICTS = 4e9, 10_000
CLAUSE_WORK, CONFLICT_WORK, ENTRY_WORK = 1500, 15_000, 0.05


@dataclass
class Search:
    signs: Signs
    dim: int
    work: float  # that is left
    conflicts: int  # for one formula

    def run(self, rng: np.random.Generator, starts: int) -> Iterator[Refuted | None]:
        """Pauses with None. After the first refutation, it yields ever smaller ones."""
        evenness = np.minimum((self.signs > 0).sum(axis=0), (self.signs < 0).sum(axis=0))
        ranked, tried = np.argsort(-evenness, kind="stable"), set[bytes]()
        for start in range(starts):
            undecided = 0
            for columns, work in crowding.growing(self.signs, self.dim, rng.choice(ranked[: 1 + STARTS * start]), rng):
                self.work -= ENTRY_WORK * work
                rows = _showing(self.signs[:, columns])
                most = 2 * math.comb(len(columns), self.dim + 1) * min(len(rows) / 2, 2**self.dim)
                if self.work < 0 or most > MOST_CLAUSES or len(columns) > MOST_COLUMNS or undecided == UNDECIDED:
                    break
                yield None
                if columns.tobytes() in tried:
                    continue
                tried.add(columns.tobytes())
                found = yield from self._refute(rows, columns, with_exchanges=False)
                if not isinstance(found, Refuted) and _exchange_clauses(len(columns), self.dim) <= FEW_EXCHANGES:
                    found = yield from self._refute(rows, columns, with_exchanges=True)
                if isinstance(found, Refuted):
                    yield from self._shrunk(found)
                    return
                undecided += not found
            if self.work < 0:
                return

    def _shrunk(self, best: Refuted) -> Iterator[Refuted | None]:
        """Each proof names its core. Of that, every column and then every row is left out in turn, least used first."""
        yield best
        self.work, self.conflicts = SHRINKING_WORK, max(SHRINKING_CONFLICTS, len(np.flatnonzero(best.lemmas == 0)))
        for side in (1, 0):
            needed = set[int]()
            while self.work > 0:
                uses = (
                    np.bincount(best.circuits[:, 0]),
                    np.bincount(best.circuits[:, 1:].ravel(), minlength=len(best.columns)),
                )
                members = (best.rows, best.columns)[side][np.argsort(uses[side], kind="stable")].tolist()
                if (member := next((member for member in members if member not in needed), None)) is None:
                    break
                parts = [best.rows[np.argsort(-uses[0], kind="stable")], best.columns]
                parts[side] = parts[side][parts[side] != member]
                found = yield from self._refute(parts[0], parts[1], len(best.exchanges) > 0)
                if isinstance(found, Refuted):
                    yield (best := found)
                needed.add(member)

    def _refute(self, rows: Indices, columns: Indices, with_exchanges: bool) -> Generator[None, None, Refuted | bool]:
        """Without a refutation, whether the clauses are known to have a solution."""
        if len(columns) <= self.dim or not len(rows):
            return True
        formula = Formula.of(self.signs[np.ix_(rows, columns)], self.dim, with_exchanges)
        self.work -= CLAUSE_WORK * (len(formula) + 1000)
        solving = sat.refute(formula.clauses(), min(self.conflicts, MOST_CONFLICTS))
        try:
            while True:
                self.work -= CONFLICT_WORK * next(solving) * (1 + len(formula) / 1e5)
                yield None
        except StopIteration as ended:
            return (
                formula.refuted(ended.value, rows, columns) if isinstance(ended.value, sat.Proof) else bool(ended.value)
            )
        finally:
            solving.close()


def _showing(signs: Signs) -> Indices:
    """One row for each pattern or its opposite. Those with the most even split, which show the rarest, come first."""
    rows = np.unique(np.abs(crowding.in_base_three(signs)), return_index=True)[1]
    return rows[np.argsort(-np.minimum((signs[rows] > 0).sum(axis=1), (signs[rows] < 0).sum(axis=1)), kind="stable")]


def _exchange_clauses(size: int, dim: int) -> float:
    return 16 * math.comb(size, dim + 2) * math.comb(dim + 2, 4) if dim >= 2 else math.inf
