"""Whole FAISS indexes, from raw query to result, so that the one that is measured is the one that is saved."""

import math
import re
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from certify.measure.audit import faiss_codes
from certify.measure.audit.indexes import Made, Source
from certify.measure.audit.rankers import Ranking, batches
from certify.measure.audit.retrieval import Evaluation
from certify.proof.matrix import FREE

ADDED_AT_ONCE = 16_384  # documents, which are widened to float32 for that
# FAISS looks up several signs at once in a table, which is faster but is stored. It may be this share of the codes.
TABLE_SHARE = 0.1
LARGEST_HALF = 65504  # of float16


def buildable(name: str) -> str:
    """FAISS has no code with a step for each vector, as our int8 and int4 are. Its own of that size stand in."""
    return re.sub(r"int(?=[48]$)", "sq", name)


def stored_bits(bits: int, longest: float) -> int:
    """Returns the bits of the narrowest float of FAISS that holds vectors of these bits and this length."""
    return 16 if bits <= 16 and longest <= LARGEST_HALF else 32


@dataclass(frozen=True, eq=False)
class Built:
    """An index that holds every document, and takes queries as the model gives them."""

    index: Any
    bytes_per_vector: int
    shared_bytes: int
    evaluation: Evaluation

    def rankings(self, depth: int) -> list[Ranking]:
        """FAISS knows no free pairs, so a query asks for as many more results as it has of those."""
        judged, queries, size = self.evaluation.judged, self.evaluation.queries, self.index.ntotal
        wanted, found = depth + size - judged.counts, [np.empty(0, np.int64)] * len(queries)
        for k in np.unique(wanted).tolist():
            for batch in batches(np.flatnonzero((wanted == k) & self.evaluation.asked), k):
                for place, own in zip(batch, self.index.search(queries[batch].astype(np.float32), k)[1], strict=True):
                    listed = own[own >= 0]
                    found[place] = listed[judged.signs_at(np.full(len(listed), place), listed) != FREE][:depth]
        return list(map(Ranking.untied, found))

    def rescored(self, full: "Built", count: int, depth: int) -> "Built":
        """FAISS rescores a multiple of the results that are asked for, which is set to make `count` of `depth`."""
        index = _faiss().IndexRefine(self.index, full.index)
        index.k_factor = (count + 0.5) / depth  # the product is rounded down
        return Built(index, self.bytes_per_vector, self.shared_bytes, self.evaluation)

    def write(self, file: IO[bytes]) -> None:
        _faiss().write_index(self.index, _faiss().PyCallbackIOWriter(file.write))


@dataclass(frozen=True, eq=False)
class Builder:
    """Each index is trained once. Only its empty form is kept, which is also all that its vectors share."""

    source: Source
    evaluation: Evaluation
    _empty: dict[str, NDArray[np.uint8]] = field(default_factory=dict)

    def built(self, name: str) -> Built:
        if name not in self._empty:
            self._empty[name] = _faiss().serialize_index(self._trained(name))
        index, documents = _faiss().deserialize_index(self._empty[name]), Made(self.source.documents)
        for start in range(0, documents.shape[0], ADDED_AT_ONCE):
            index.add(documents.rows(slice(start, start + ADDED_AT_ONCE), np.float32))
        return Built(index, index.sa_code_size(), len(self._empty[name]), self.evaluation)

    def _trained(self, name: str) -> Any:
        """As in `Source.index`, dimensions are cut, and then under cosine normalised, before the code."""
        faiss, source, (reduction, dim, code) = _faiss(), self.source, self.source.parsed(name)
        transforms = [self._reduction(reduction, dim)] if reduction else []
        if source.similarity == "cosine" or code == "asymmetric":  # long vectors would round away their small signs
            transforms.append(faiss.NormalizationTransform(dim))
        by_distance = source.similarity == "euclidean"
        metric = faiss.METRIC_L2 if by_distance else faiss.METRIC_INNER_PRODUCT
        if code and faiss_codes.offers(code):
            sample = Made(source.documents).rows(source.sample, np.float32)
            for transform in transforms:
                sample = transform.apply(sample)
            index = faiss_codes.Codec.trained(code, sample, by_distance).index
        elif code == "binary":
            index = faiss.IndexLSH(dim, dim, False, False)  # without a rotation or thresholds, it keeps the signs
            index.metric_type = metric  # its search ignores this, and rescoring insists on it
        elif code == "asymmetric":
            index = _signs(dim, len(source.documents), metric)
        else:
            is_half = code == "float16" or (source.bits == 16 and reduction != "pca")
            index = faiss.index_factory(dim, "SQfp16" if is_half else "Flat", metric)
        if transforms:
            index = faiss.IndexPreTransform(index)
        for transform in reversed(transforms):
            index.prepend_transform(transform)
        return index

    def _reduction(self, reduction: str, dim: int) -> Any:
        """FAISS's own PCA always centres, which changes every product, so the axes go into a plain linear map."""
        faiss, source = _faiss(), self.source
        if reduction == "first":
            return faiss.RemapDimensionsTransform(source.documents.shape[1], dim, False)
        axes, linear = source.axes[:, :dim], faiss.LinearTransform(source.documents.shape[1], dim, True)
        faiss.copy_array_to_vector(axes.T.astype(np.float32).ravel(), linear.A)
        faiss.copy_array_to_vector((-source.full.longest * source.mean @ axes).astype(np.float32), linear.b)
        linear.is_trained = True
        return linear


def _signs(dim: int, count: int, metric: int) -> Any:
    """Returns a product quantizer whose centroids are all patterns of signs, so that the nearest is a vector's own."""
    faiss = _faiss()
    width = math.gcd(dim, next((bits for bits in (8, 4, 2) if 32 * 2**bits <= TABLE_SHARE * count), 1))
    index, patterns = faiss.IndexPQ(dim, dim // width, width, metric), np.arange(2**width)[:, None] >> np.arange(width)
    centroids = np.tile((2 * (patterns & 1) - 1).astype(np.float32).ravel(), dim // width)
    faiss.copy_array_to_vector(centroids, index.pq.centroids)
    index.is_trained = True
    return index


def _faiss() -> Any:
    return faiss_codes.library("--save-index")
