"""Solves cases in which every positive must come first, by the method that suits the corpus and the listing."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

import numpy as np

from certify.proof.arrays import Floats, Indices, Signs, Sparse
from certify.proof.audit.corpus import EncodedVectors
from certify.proof.audit.judgements import Judgements
from certify.proof.matrix import NEGATIVE, Matrix, pattern
from certify.questions.audit.cases import Answers, Cases, Stopped
from certify.questions.backends import Backends
from certify.solvers import hull, machine
from certify.solvers.arrays import HullPoints, Targets, unit_rows
from certify.solvers.hull import working_sets

# Up to this many entries the documents stay in the cache, and pricing all of them beats keeping working sets.
CACHED = 400_000
# Pairs that are spelled out at once, where working sets need the free ones and the matrix lists the others.
SPELLED_OUT = 20_000_000
# Multiplications between two looks at the clock, on each core: a fraction of a second.
STEP = 5e8


@dataclass(frozen=True)
class Solver:
    """A `Solve`. A solver that is named only finds margins, and no turns."""

    per_query: bool
    name: str = "auto"
    backends: Backends = field(default_factory=lambda: Backends("cpu"))

    def __call__(self, cases: Cases, rows: Indices, documents: EncodedVectors, stopped: Stopped) -> Iterator[Answers]:
        """No solver sees a document that is free for every query."""
        listing, background, size = cases.judged.listing, cases.judged.background, documents.shape[0]
        if len(background) == 0:
            for row in takewhile(lambda _: not stopped(), rows[:, None]):
                entries = slice(*listing.offsets.indptr[row[0] : row[0] + 2])
                members, signs = listing.offsets.indices[entries], listing.offsets.data[None, entries]
                vectors = documents.vectors(members) / documents.longest
                yield row, self.among(vectors, signs, cases.targets_of(row)).among(members, size)
        elif listing.unlisted == NEGATIVE and len(background) < size:
            named = Matrix(listing.positives[:, background], listing.exceptions[:, background])
            within = replace(cases, judged=Judgements(named, np.ones(len(background), dtype=bool), NEGATIVE))
            for part, points in self._against_all(within, rows, documents.only(background), stopped):
                yield part, points.among(background, size)
        else:
            yield from self._against_all(cases, rows, documents, stopped)

    def among(self, vectors: Floats, signs: Signs, targets: Targets | None, threads: int = 1) -> HullPoints:
        """For a few documents, of which the longest in the corpus would have length 1."""
        if self.name == "auto" or targets:
            guesses = unit_rows(np.asarray((signs > 0) @ vectors)) + (targets.vectors if targets else 0)
            return hull.nearest_points(vectors, signs, guesses, threads, per_query=self.per_query, targets=targets)
        from certify.solvers.margin import conic

        conic.ensure_available(self.name)
        return conic.nearest_points(vectors, signs, self.name, per_query=self.per_query)

    def _against_all(
        self, cases: Cases, rows: Indices, documents: EncodedVectors, stopped: Stopped
    ) -> Iterator[Answers]:
        (size, dim), judged, ours = documents.shape, cases.judged, self.name == "auto" or cases.targets
        if ours and size * dim > CACHED:
            for part, others in _not_negative(judged, rows):
                problems = (judged.positives[part], others, self.per_query, cases.targets_of(part))
                for places, points in working_sets.nearest_points(documents, self.backends.scan, *problems, stopped):
                    yield part[places], points
                if stopped():
                    break
            return

        vectors = documents.vectors() / documents.longest
        step = machine.cores() * max(1, int(STEP / (size * (dim + 20) * min(size, dim)))) if ours else 8
        for start in takewhile(lambda _: not stopped(), range(0, len(rows), step)):
            part = rows[start : start + step]
            threads = min(len(part), machine.cores())
            yield part, self.among(vectors, judged.signs(part), cases.targets_of(part), threads)


def _not_negative(judged: Judgements, rows: Indices) -> Iterator[tuple[Indices, Sparse]]:
    """Runs of rows, each with its positives and free pairs."""
    if judged.listing.unlisted == NEGATIVE:
        yield rows, judged.listing.offsets[rows]
        return
    step = max(1, SPELLED_OUT // judged.shape[1])
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        yield part, pattern(judged.signs(part) != NEGATIVE)
