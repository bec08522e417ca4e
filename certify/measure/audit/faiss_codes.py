"""FAISS's scalar and product quantizers. Its search scores a query as it is against the decoded documents."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError, SolverUnavailable
from certify.proof.arrays import Floats

CENTROIDS = 256  # for each byte of a product code


def offers(code: str) -> bool:
    return code.startswith(("sq", "pq", "opq"))


def require_fit(code: str, count: int, dim: int) -> None:
    library(code)
    if code.startswith("sq"):
        return
    if dim % (parts := int(code.partition("q")[2])):
        raise InputError(f"{code} cuts a vector into {parts} equal parts, and this one has {dim} dimensions")
    if count < max(CENTROIDS, dim * code.startswith("o")):
        raise InputError(f"{code} needs at least {max(CENTROIDS, dim * code.startswith('o'))} documents to learn from")


@dataclass(frozen=True)
class Codec:
    index: Any
    bytes_per_vector: int
    shared_bytes: int

    @classmethod
    def trained(cls, code: str, sample: NDArray[np.float32], by_distance: bool = False) -> "Codec":
        faiss, dim, number = library(code), sample.shape[1], int(code.partition("q")[2])
        metric = faiss.METRIC_L2 if by_distance else faiss.METRIC_INNER_PRODUCT
        if code.startswith("sq"):
            index = faiss.index_factory(dim, f"SQ{number}", metric)
        else:
            index = faiss.IndexPQ(dim, number, 8, metric)
            index.pq.cp.min_points_per_centroid = 1  # else it complains on standard error, once for each part
        if code.startswith("opq"):
            rotation, trial = faiss.OPQMatrix(dim, number), faiss.ProductQuantizer(dim, number, 8)
            rotation.pq, trial.cp.min_points_per_centroid = trial, 1
            index = faiss.IndexPreTransform(rotation, index)
        index.train(np.ascontiguousarray(sample))
        return cls(index, index.sa_code_size(), len(faiss.serialize_index(index)))

    def decoded(self, block: Floats) -> Floats:
        return np.asarray(
            self.index.sa_decode(self.index.sa_encode(np.ascontiguousarray(block, np.float32))), np.float64
        )


def library(user: str) -> Any:
    try:
        import faiss
    except ImportError as error:
        raise SolverUnavailable(f"{user} needs FAISS; install it with pip install '.[faiss]'") from error
    return faiss
