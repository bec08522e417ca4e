"""Smaller indexes of the same vectors, by name: what each one's search would see, made a tile at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError
from certify.measure.audit import faiss_codes
from certify.option_rules import INDEX_NAME
from certify.proof import quantization
from certify.proof.arrays import Floats, Indices
from certify.proof.audit.corpus import EncodedVectors, Variant, widened
from certify.questions.audit.ranking import Searchable
from certify.solvers.arrays import spread, unit_rows
from certify.solvers.scan import Rows

Step: TypeAlias = Callable[[Floats], Floats]

FULL = "full size"
SIGNS = ("binary", "asymmetric")  # the codes that keep no lengths
TRAINING = 50_000  # documents, for axes and codebooks
CENTRING = 1024  # documents, for a centre that only has to lie among them
# A ladder has product codes from this many documents up. For fewer, the codebooks outweigh the codes.
ENOUGH_FOR_CODEBOOKS = 10_000


@dataclass(frozen=True, eq=False)
class Made:
    """Stored vectors after some steps. With `order`, row i is made from the stored vector order[i]."""

    vectors: NDArray[Any]
    steps: tuple[Step, ...] = ()
    order: Indices | None = None

    @cached_property
    def shape(self) -> tuple[int, int]:
        return len(self.vectors if self.order is None else self.order), self.rows(slice(1)).shape[1]

    def rows(self, which: slice | Indices, dtype: type = np.float64) -> NDArray[Any]:
        block = widened(self.vectors[which if self.order is None else self.order[which]])
        for step in self.steps:
            block = step(block)
        return block.astype(dtype, copy=False)


@dataclass(frozen=True, eq=False)
class Lifted:
    """Documents as (x, -|x|^2 / 2). The product with (q, 1) is (|q|^2 - |q - x|^2) / 2, so the nearest scores highest.

    Both x and q are taken from a centre, which changes no distance, and keeps rounding small beside the differences.
    Both are in units of a radius, which keeps the last coordinate of a size with the others.
    """

    documents: Rows
    centre: Floats
    radius: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.documents.shape[0], self.documents.shape[1] + 1

    def rows(self, which: slice | Indices, dtype: type = np.float64) -> NDArray[Any]:
        block = (self.documents.rows(which, np.float64) - self.centre) / self.radius
        return np.column_stack([block, np.einsum("ij,ij->i", block, block) / -2]).astype(dtype, copy=False)


@dataclass(frozen=True, eq=False)
class Index:
    name: str
    bytes_per_vector: int
    documents: Searchable
    queries: Floats  # for the rows of an evaluation
    shared_bytes: int = 0

    def searched_by(self, similarity: str | None) -> "Index":
        """Returns the index with unit queries. Distances are between the rows themselves, without their scales."""
        if similarity != "euclidean":
            return replace(self, queries=unit_rows(self.queries))
        rows = self.documents.corpus
        some = rows.rows(spread(rows.shape[0], CENTRING), np.float64)
        centre = some.mean(axis=0)
        radius = float(np.linalg.norm(some - centre, axis=1).mean()) or 1.0
        queries = np.column_stack([(self.queries - centre) / radius, np.ones(len(self.queries))])
        documents = replace(Searchable.of(Lifted(rows, centre, radius)), precisions=())
        return replace(self, documents=documents, queries=unit_rows(queries))


@dataclass(frozen=True, eq=False)
class Source:
    """The vectors at full size."""

    full: EncodedVectors
    queries: Floats
    bits: int  # for each coordinate, as stored
    similarity: str | None
    random: np.random.Generator

    @property
    def documents(self) -> NDArray[Any]:
        return self.full.codes

    def ladder(self) -> Iterator[str]:
        count, dim = self.documents.shape
        yield from (code for code, bits in (quantization.BITS | {"asymmetric": 1}).items() if bits < self.bits)
        for cut in dict.fromkeys(dim // part for part in (2, 3, 4, 8) if dim >= part):
            yield from (f"pca{cut}+int8", f"first{cut}" + "+int8" * (self.bits > 8))
        if find_spec("faiss"):
            yield from (f"sq{bits}" for bits in (8, 4) if bits < self.bits)
            yield from (f"pq{dim // part}" for part in (4, 8, 16) if dim % part == 0 and count >= ENOUGH_FOR_CODEBOOKS)

    def require_fit(self, name: str) -> None:
        """Whatever would keep `index` from making it."""
        (count, full), (_, dim, code) = self.documents.shape, self.parsed(name)
        if dim > full:
            raise InputError(f"the index {name} needs more than the vectors' {full} dimensions")
        if code and faiss_codes.offers(code):
            faiss_codes.require_fit(code, count, dim)

    def index(self, name: str) -> Index:
        """Dimensions are cut first, then quantized, and under cosine normalised last.

        Queries are scaled whenever documents are, since a distance needs both in the same units.
        """
        if name == FULL:
            size = -(-self.full.shape[1] * self.bits // 8)
            return Index(name, size, Searchable.encoded(self.full), self.queries).searched_by(self.similarity)
        (reduction, dim, code), steps, shared, bits = self.parsed(name), list[Step](), 0, self.bits
        if reduction == "pca":
            axes, mean = self.axes[:, :dim], self.mean
            steps, bits = [self._scaled, lambda block: (block - mean) @ axes], 32
            shared = 4 * (axes.size + (mean.size if self.similarity == "euclidean" else 0))
        elif reduction:
            steps = [lambda block: block[:, :dim]]
        cosine, size = self.similarity == "cosine", -(-dim * bits // 8)
        scaling = [self._scaled] if cosine or not (reduction == "pca" or code in SIGNS) else []
        if code and faiss_codes.offers(code):
            on_queries = [*steps, *scaling]
            sample = Made(self.documents, tuple(on_queries)).rows(self.sample, np.float32)
            codec = faiss_codes.Codec.trained(code, sample)
            steps, size, shared = [*on_queries, codec.decoded], codec.bytes_per_vector, shared + codec.shared_bytes
        else:
            rounding: list[Step] = []
            if code:
                scheme = "binary" if code == "asymmetric" else code
                rounding, size = [partial(_quantized, scheme)], quantization.bytes_per_vector(dim, scheme, not cosine)
            on_queries = steps if code == "asymmetric" else [*steps, *rounding, *scaling]
            steps = [*steps, *rounding, *scaling]
        documents, queries = Made(self.documents, tuple(steps)), Made(self.queries, tuple(on_queries)).rows(slice(None))
        scale = 1.0 if scaling or code not in SIGNS else dim**-0.5  # bare signs have the length sqrt(dim)
        return Index(name, size, Searchable.of(documents, scale), queries, shared).searched_by(self.similarity)

    def parsed(self, name: str) -> tuple[str | None, int, str | None]:
        """Returns the reduction, the dimension that it leaves, and the code."""
        parts = INDEX_NAME.fullmatch("" if name == FULL else name)
        assert parts is not None
        return parts["reduction"], int(parts["dim"] or self.documents.shape[1]), parts["code"]

    def _scaled(self, block: Floats) -> Floats:
        """To a length of at most 1, which keeps float32 in range."""
        return unit_rows(block) if self.similarity == "cosine" else block / self.full.longest

    @cached_property
    def sample(self) -> Indices:
        """The documents that axes and codebooks are learnt from."""
        return np.sort(self.random.permutation(len(self.documents))[:TRAINING])

    def _tiles(self) -> Iterator[Floats]:
        parts = np.array_split(self.sample, 1 + len(self.sample) // 4096)
        return map(Made(self.documents, (self._scaled,)).rows, parts)

    @cached_property
    def mean(self) -> Floats:
        """The mean of the scaled documents, or zero: only distances allow it to be taken off."""
        if self.similarity != "euclidean":
            return np.zeros(self.documents.shape[1])
        return np.asarray(sum(tile.sum(axis=0) for tile in self._tiles()) / len(self.sample))

    @cached_property
    def axes(self) -> Floats:
        """The principal axes in columns, from the strongest down."""
        tiles = (tile - self.mean for tile in self._tiles())
        return np.asarray(np.linalg.eigh(sum(tile.T @ tile for tile in tiles))[1][:, ::-1], dtype=np.float64)


def name_of(variant: Variant, dim: int) -> str:
    cut = f"first{variant.truncate}" if variant.truncate and variant.truncate < dim else None
    return "+".join(filter(None, (cut, variant.quantize))) or FULL


def _quantized(scheme: str, block: Floats) -> Floats:
    """A value beyond float16 becomes its greatest."""
    codes, steps = quantization.encode(np.clip(block, -65504, 65504) if scheme == "float16" else block, scheme)
    return np.asarray(codes * steps[:, None])
