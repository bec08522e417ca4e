"""The matrices and dimensions on which the trainer's schedule is judged."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

import certify
from benchmarks.measuring import real_file, uneven

SEEDS = range(int(os.environ.get("SEEDS", "3")))


class Case(NamedTuple):
    name: str
    matrix: Callable[[], Any]
    dim: int
    threshold: str = "zero"

    @property
    def title(self) -> str:
        return self.name if self.threshold == "zero" else f"{self.name}, `{self.threshold}`"


def _generated(*arguments: Any) -> Callable[[], Any]:
    return partial(certify.generate, *arguments)


def _signs_of_rank(rank: int, count: int, size: int) -> csr_array:
    rng = np.random.default_rng(0)
    return csr_array(rng.normal(size=(count, rank)) @ rng.normal(size=(rank, size)) > rank**0.5)


def _nearly_an_identity(side: int) -> csr_array:
    """Each query has a document of its own, and one in eight has another one too."""
    rng = np.random.default_rng(0)
    matrix = np.eye(side, dtype=bool)
    matrix[rng.choice(side, side // 8, replace=False), rng.integers(side, size=side // 8)] = True
    return csr_array(matrix)


def _real(name: str, dim: int, threshold: str = "zero") -> Case:
    return Case(name, lambda: certify.read_matrix(real_file(name)).positives, dim, threshold)


# The schedule was tuned on these.
GENERATED = (
    Case("All pairs of 20", _generated("subsets", 20, 2), 6),
    Case("All pairs of 40", _generated("subsets", 40, 2), 15),
    Case("All pairs of 46", _generated("subsets", 46, 2), 9),
    Case("All pairs of 80", _generated("subsets", 80, 2), 20),
    Case("All pairs of 200", _generated("subsets", 200, 2), 20),
    Case("All pairs of 60", _generated("subsets", 60, 2), 18, "global"),
    Case("All triples of 20", _generated("subsets", 20, 3), 12),
    Case("All triples of 9", _generated("subsets", 9, 3), 8),
    Case("400 x 100, 4 a row", _generated("sparse", 400, 100, 4), 10),
    Case("1,600 x 100, 6 a row", _generated("sparse", 1600, 100, 6), 20),
    Case("300 x 300, 3 a row", _generated("sparse", 300, 300, 3), 7),
    Case("1,000 x 1,000, 3 a row", _generated("sparse", 1000, 1000, 3), 32),
    Case("1,500 x 1,500, 3 a row", _generated("sparse", 1500, 1500, 3), 400),
    Case("Skewed, 500 x 800", partial(uneven, 500, 800, 4000), 12, "per-query"),
    Case("Skewed, 800 x 1,200", partial(uneven, 800, 1200, 8000), 20),
    Case("Skewed, 3,000 x 3,000", partial(uneven, 3000, 3000, 30_000), 48),
    Case("Identity of 500", _generated("identity", 500), 12),
    Case("Nearly an identity of 2,000", partial(_nearly_an_identity, 2000), 20),
    Case("Nearly an identity of 3,000", partial(_nearly_an_identity, 3000), 64),
    Case("Dense, 100 x 100", _generated("dense", 100, 100), 40),
    Case("Signs of rank 5, 200 x 150", partial(_signs_of_rank, 5, 200, 150), 10),
    Case("Disjointness of 7 bits", _generated("disjointness", 7), 16),
)

# Between them, these compile and load every kernel that the others use.
WARMING = (
    Case("", _generated("subsets", 20, 2), 6),
    Case("", _generated("sparse", 400, 100, 4), 10),
    Case("", _generated("sparse", 900, 900, 3), 8, "per-query"),
)

# These are real, and only check it.
REAL = (
    _real("LIMIT-small", 12),
    _real("CACM", 8),
    _real("birds", 16),
    _real("Cranfield", 10),
    _real("Cranfield", 32, "per-query"),
    _real("SciFact", 12),
    _real("NFCorpus", 16),
    _real("BibTeX", 20),
    _real("SciDocs", 16),
    _real("Cora", 16),
    _real("HotpotQA", 32),
)
