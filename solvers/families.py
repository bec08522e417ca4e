"""Families of matrices whose answers are known, and random ones."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import hadamard as sylvester
from scipy.sparse import csr_array

from certify.errors import InputError
from certify.solvers.arrays import Indices, Sparse

# Stored entries of a generated matrix, which is built in memory.
MOST_ENTRIES = 200_000_000


def subsets(documents: int, relevant: int) -> Sparse:
    """One query for each set of `relevant` documents."""
    _require(1 <= relevant <= documents, "a subset needs from 1 to all of the documents")
    _require_room(math.comb(documents, min(relevant, documents - relevant, 32)) * relevant)
    members = np.fromiter(chain.from_iterable(combinations(range(documents), relevant)), dtype=np.int64)
    return _with_members(members.reshape(-1, relevant), documents)


def identity(size: int) -> Sparse:
    _require_room(size)
    return _with_members(np.arange(size)[:, None], size)


def hadamard(order: int) -> Sparse:
    """Sylvester's matrix, with ones for its +1."""
    _require(order.bit_count() == 1, "the order of a Hadamard matrix must be a power of 2")
    _require_room(order * order)
    return csr_array(sylvester(order, dtype=np.int8) > 0, dtype=np.int8)


def triangular(size: int) -> Sparse:
    """Ones on and above the diagonal."""
    _require_room(size * size)
    return csr_array(np.tri(size, dtype=np.int8).T)


def sparse(queries: int, documents: int, relevant: int, *, rng: np.random.Generator) -> Sparse:
    """Each query has `relevant` documents, drawn uniformly by Floyd's method."""
    _require(relevant <= documents, "a query cannot have more relevant documents than there are")
    _require_room(queries * relevant)
    members = np.empty((queries, relevant), dtype=np.int64)
    for k, top in enumerate(range(documents - relevant, documents)):
        drawn = rng.integers(top + 1, size=queries)
        members[:, k] = np.where((members[:, :k] == drawn[:, None]).any(axis=1), top, drawn)
    return _with_members(np.sort(members), documents)


def sampled(queries: int, documents: int, relevant: int, *, rng: np.random.Generator) -> Sparse:
    """Different sets of `relevant` documents, drawn uniformly. With one seed, fewer queries are the first of more."""
    _require(relevant <= documents, "a query cannot have more relevant documents than there are")
    _require_room(queries * relevant)
    there = math.comb(documents, min(relevant, documents - relevant, 32))
    _require(queries <= there, f"there are only {there:,} such sets")
    members = np.empty((0, relevant), dtype=np.int64)
    while len(members) < queries:  # the batches do not depend on `queries`
        batch = sparse(min(len(members) + 16, MOST_ENTRIES // relevant), documents, relevant, rng=rng)
        drawn = np.concatenate([members, batch.indices.reshape(-1, relevant)])
        members = drawn[np.sort(np.unique(drawn, axis=0, return_index=True)[1])]
    return _with_members(members[:queries], documents)


def dense(queries: int, documents: int, density: float = 0.5, *, rng: np.random.Generator) -> Sparse:
    """Each pair is positive with probability `density`."""
    _require(0 <= density <= 1, "the density must be from 0 to 1")
    _require_room(queries * documents)
    return csr_array(rng.random((queries, documents), dtype=np.float32) < density, dtype=np.int8)


def disjointness(bits: int) -> Sparse:
    """Rows and columns are the subsets of `bits` elements, and a pair is positive if they have none in common."""
    return csr_array(_bits_in(np.bitwise_and, bits) == 0, dtype=np.int8)


def inner_product(bits: int) -> Sparse:
    """Positive if the two strings have an odd number of ones in common."""
    return csr_array(_bits_in(np.bitwise_and, bits) % 2, dtype=np.int8)


def gap_hamming(bits: int, gap: float | None = None) -> Sparse:
    """+1 at a Hamming distance of at least bits / 2 + gap, -1 at most bits / 2 - gap, and 0, a free pair, between."""
    gap = min(math.sqrt(bits), bits / 2) if gap is None else gap
    _require(0 < gap <= bits / 2, "the gap must be above 0, and at most half the bits")
    distances = _bits_in(np.bitwise_xor, bits)
    return csr_array((distances >= bits / 2 + gap).astype(np.int8) - (distances <= bits / 2 - gap))


@dataclass(frozen=True)
class Family:
    build: Callable[..., Sparse]
    sizes: tuple[str, ...]  # the names of its integer arguments
    optional: tuple[str, ...] = ()
    random: bool = False


FAMILIES = {
    "subsets": Family(subsets, ("DOCUMENTS", "RELEVANT")),
    "identity": Family(identity, ("SIZE",)),
    "hadamard": Family(hadamard, ("ORDER",)),
    "triangular": Family(triangular, ("SIZE",)),
    "sparse": Family(sparse, ("QUERIES", "DOCUMENTS", "RELEVANT"), random=True),
    "sampled": Family(sampled, ("QUERIES", "DOCUMENTS", "RELEVANT"), random=True),
    "dense": Family(dense, ("QUERIES", "DOCUMENTS"), ("DENSITY",), random=True),
    "disjointness": Family(disjointness, ("BITS",)),
    "inner-product": Family(inner_product, ("BITS",)),
    "gap-hamming": Family(gap_hamming, ("BITS",), ("GAP",)),
}


def generate(family: str, *arguments: float, seed: int = 0) -> Sparse:
    """A matrix of one of FAMILIES, as in `generate("subsets", 46, 2)`."""
    family = family.replace("_", "-") if isinstance(family, str) else family
    _require(family in FAMILIES, f"there is no family {family!r}; choose from {', '.join(FAMILIES)}")
    chosen = FAMILIES[family]
    sizes, rest = arguments[: len(chosen.sizes)], arguments[len(chosen.sizes) :]
    usage = " ".join([*chosen.sizes, *(f"[{name}]" for name in chosen.optional)])
    _require(len(sizes) == len(chosen.sizes) and len(rest) <= len(chosen.optional), f"{family} takes {usage}")
    whole = all(1 <= size <= MOST_ENTRIES and size == int(size) for size in sizes)
    _require(whole, f"{' and '.join(chosen.sizes)} must be whole, from 1 to {MOST_ENTRIES:,}")
    _require(seed >= 0, "the seed must not be negative")
    randomness = {"rng": np.random.default_rng(seed)} if chosen.random else {}
    return chosen.build(*map(int, sizes), *rest, **randomness)


def _bits_in(combine: np.ufunc, bits: int) -> NDArray[np.uint8]:
    _require_room(4 ** min(bits, 32))
    strings = np.arange(2**bits, dtype=np.uint16)
    return np.asarray(np.bitwise_count(combine.outer(strings, strings)))


def _with_members(members: Indices, width: int) -> Sparse:
    starts = np.arange(len(members) + 1) * members.shape[1]
    return csr_array((np.ones(members.size, dtype=np.int8), members.ravel(), starts), shape=(len(members), width))


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise InputError(complaint)


def _require_room(entries: int) -> None:
    _require(entries <= MOST_ENTRIES, f"that matrix would have more than {MOST_ENTRIES:,} entries")
