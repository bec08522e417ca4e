"""The first places of each query's ranking, quickly and without proof. Free pairs take no part."""

from dataclasses import dataclass

import numpy as np

from certify.proof.arrays import Floats, Indices
from certify.proof.audit.corpus import EncodedVectors
from certify.proof.audit.judgements import Judgements
from certify.proof.matrix import FREE
from certify.solvers.scan import Rows, Scanner, beyond_float32

QUERIES_AT_ONCE = 1024
# More places are fetched than asked for, since float64 may order the last ones otherwise than float32 did.
SPARE = 6
# Each document's scale is perturbed by this share. It breaks ties at random, and not by the order of a sorted corpus.
JITTER = 1e-11


@dataclass(frozen=True, eq=False)
class Searchable:
    """Document i is rows(i) * scales[i]."""

    corpus: Rows
    scales: Floats
    precise: bool = False  # the scores differ too little to be scanned in float32

    @classmethod
    def of(cls, corpus: Rows, scales: Floats | float = 1.0) -> "Searchable":
        return cls(corpus, scales * (1 + JITTER * np.random.default_rng(0).random(corpus.shape[0])))

    @classmethod
    def encoded(cls, documents: EncodedVectors) -> "Searchable":
        return cls.of(documents, documents.scales / documents.longest)

    def ordered(self, query: Floats, documents: Indices) -> Indices:
        scores = np.einsum("ij,j->i", self.corpus.rows(documents), query) * self.scales[documents]
        return documents[np.argsort(-scores, kind="stable")]

    def leaders(self, judged: Judgements, queries: Floats, depth: int, scanner: Scanner) -> list[Indices]:
        """For each row of `judged` and its vector, up to `depth` documents, the best first."""
        listing, scales = judged.listing, np.full(len(self.scales), np.nan)
        scales[judged.background] = self.scales[judged.background]
        scan, dtype = scanner(self.corpus, scales), np.float64 if self.precise or beyond_float32(scales) else np.float32
        # Either all that is listed lies outside the background, or the exceptions are the free pairs within it.
        outside, wanted = listing.unlisted == FREE, min(depth, len(scales)) + SPARE
        listed = listing.offsets if outside else listing.exceptions
        own, found = np.split(listed.indices, listed.indptr[1:-1]), []
        for start in range(0, len(queries), QUERIES_AT_ONCE):
            rows = slice(start, start + QUERIES_AT_ONCE)
            highest = scan.highest(queries[rows].astype(dtype), own[rows], wanted, lambda: not len(judged.background))
            for query, its_own, scores, names in zip(queries[rows], own[rows], *highest, strict=True):
                best = names[np.argsort(-scores)[: min(wanted, np.count_nonzero(scores > -np.inf))]]
                found.append(self.ordered(query, np.r_[best, its_own] if outside else best)[:depth])
        return found
