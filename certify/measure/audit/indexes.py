"""Smaller indexes of the same vectors, by name: what each one's search would see, made a tile at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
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
from certify.solvers.arrays import unit_rows

Step: TypeAlias = Callable[[Floats], Floats]

FULL = "full size"
TRAINING = 50_000  # documents, for axes and codebooks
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
class Index:
    name: str
    bytes_per_vector: int
    documents: Searchable
    queries: Floats  # for the rows of an evaluation
    shared_bytes: int = 0


@dataclass(frozen=True, eq=False)
class Source:
    """The vectors at full size."""

    full: EncodedVectors
    queries: Floats
    bits: int  # for each coordinate, as stored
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
        (count, full), (_, dim, code) = self.documents.shape, self._parsed(name)
        if dim > full:
            raise InputError(f"the index {name} needs more than the vectors' {full} dimensions")
        if code and faiss_codes.offers(code):
            faiss_codes.require_fit(code, count, dim)

    def index(self, name: str) -> Index:
        """Dimensions are cut first, then quantized, and under cosine normalised last."""
        if name == FULL:
            size = -(-self.full.shape[1] * self.bits // 8)
            return Index(name, size, Searchable.encoded(self.full), unit_rows(self.queries))
        (reduction, dim, code), steps, shared, bits = self._parsed(name), list[Step](), 0, self.bits
        if reduction == "pca":
            axes = self._axes[:, :dim]
            steps, shared, bits = [self._scaled, lambda block: block @ axes], 4 * axes.size, 32
        elif reduction:
            steps = [lambda block: block[:, :dim]]
        on_queries, size = list(steps), -(-dim * bits // 8)
        if code and faiss_codes.offers(code):
            steps += [self._scaled] * (self.full.cosine or reduction != "pca")
            codec = faiss_codes.Codec.trained(code, Made(self.documents, tuple(steps)).rows(self._sample, np.float32))
            steps, size, shared = [*steps, codec.decoded], codec.bytes_per_vector, shared + codec.shared_bytes
        else:
            if code:
                scheme = "binary" if code == "asymmetric" else code
                steps.append(partial(_quantized, scheme))
                on_queries += steps[-1:] * (code != "asymmetric")
                size = quantization.bytes_per_vector(dim, scheme, not self.full.cosine)
            steps += [self._scaled] * (self.full.cosine or not (reduction == "pca" or code in ("binary", "asymmetric")))
        queries = unit_rows(Made(self.queries, tuple(on_queries)).rows(slice(None)))
        return Index(name, size, Searchable.of(Made(self.documents, tuple(steps))), queries, shared)

    def _parsed(self, name: str) -> tuple[str | None, int, str | None]:
        parts = INDEX_NAME.fullmatch("" if name == FULL else name)
        assert parts is not None
        return parts["reduction"], int(parts["dim"] or self.documents.shape[1]), parts["code"]

    def _scaled(self, block: Floats) -> Floats:
        """To a length of at most 1, which keeps float32 in range."""
        return unit_rows(block) if self.full.cosine else block / self.full.longest

    @cached_property
    def _sample(self) -> Indices:
        return np.sort(self.random.permutation(len(self.documents))[:TRAINING])

    @cached_property
    def _axes(self) -> Floats:
        """Not centred: a search scores products, and the mean is part of those."""
        tiles = map(
            Made(self.documents, (self._scaled,)).rows, np.array_split(self._sample, 1 + len(self._sample) // 4096)
        )
        return np.asarray(np.linalg.eigh(sum(tile.T @ tile for tile in tiles))[1][:, ::-1], dtype=np.float64)


def name_of(variant: Variant, dim: int) -> str:
    cut = f"first{variant.truncate}" if variant.truncate and variant.truncate < dim else None
    return "+".join(filter(None, (cut, variant.quantize))) or FULL


def _quantized(scheme: str, block: Floats) -> Floats:
    """A value beyond float16 becomes its greatest."""
    codes, steps = quantization.encode(np.clip(block, -65504, 65504) if scheme == "float16" else block, scheme)
    return np.asarray(codes * steps[:, None])
