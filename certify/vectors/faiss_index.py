"""Flat FAISS indexes, which keep the vectors as they were added."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from certify.errors import InputError
from certify.formats.libraries import optional
from certify.vectors.names import Names
from certify.vectors.readers import start_of
from certify.vectors.tables import Table, table


def read(path: Path, names: Names) -> Table:
    faiss, binary = optional("faiss", "faiss"), start_of(path).startswith(b"IB")
    try:
        with _allocating_at_most(faiss, path.stat().st_size):
            outer = (faiss.read_index_binary if binary else faiss.read_index)(str(path))
    except RuntimeError as error:
        raise ValueError(re.sub(r"^Error in .*?:\d+: (Error: '.*?' failed: )?", "", str(error))) from error
    index, ids = outer, None
    if hasattr(outer, "id_map"):
        index = (faiss.downcast_IndexBinary if binary else faiss.downcast_index)(outer.index)
        ids = faiss.vector_to_array(outer.id_map)
    if not (kind := type(index).__name__).startswith(("IndexFlat", "IndexBinaryFlat")):
        advice = "pass the vectors that it was built from, or save index.reconstruct_n(0, index.ntotal) as .npy"
        raise InputError(f"it is a FAISS {kind}, and only flat indexes are read; {advice}")
    if index.ntotal == 0:
        raise InputError("the index is empty")
    if (index.xb if binary else index.codes).size() < index.ntotal * (index.d // 8 if binary else index.d * 4):
        raise ValueError(f"it is too small for {index.ntotal:,} vectors")
    vectors = index.reconstruct_n(0, index.ntotal)
    return table(vectors, ids, "bits", "hamming") if binary else table(vectors, ids, metric=_metric(faiss, index))


def _metric(faiss: Any, index: Any) -> str:
    known = {getattr(faiss, name): name for name in dir(faiss) if name.startswith("METRIC_")}
    known |= {faiss.METRIC_INNER_PRODUCT: "dot", faiss.METRIC_L2: "euclidean"}
    return known.get(index.metric_type, str(index.metric_type))


@contextmanager
def _allocating_at_most(faiss: Any, size: int) -> Iterator[None]:
    """FAISS allocates what a header declares before it reads. Its older releases cannot be kept from that."""
    if not hasattr(faiss, "set_deserialization_vector_byte_limit"):
        yield
        return
    before = faiss.get_deserialization_vector_byte_limit()
    faiss.set_deserialization_vector_byte_limit(max(size, 2**26))  # a small index may build larger tables
    try:
        yield
    finally:
        faiss.set_deserialization_vector_byte_limit(before)
