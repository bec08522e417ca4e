"""Matrices that a Python program already holds. Neither torch nor networkx is imported to recognise its types."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from scipy.sparse import coo_array, issparse

from certify.errors import InputError
from certify.formats.arrays import from_dense, from_sparse
from certify.formats.judgements import Judgements, grade_of, id_of
from certify.formats.reading import Reading, require_shape
from certify.proof.matrix import Matrix


def from_object(source: Any) -> Reading:
    if isinstance(source, Matrix):
        return Reading(source, "Matrix")
    if issparse(source):
        return from_sparse(source, "sparse matrix")
    if isinstance(source, Mapping):
        return _from_qrels(source)
    if _is(source, "torch", "Tensor"):
        return _from_tensor(source.detach().cpu())
    if _is(source, "networkx", "Graph"):
        return _from_graph(source)
    if np.ma.is_masked(source):
        raise InputError("the array has masked entries; fill them with 0 or 1 first")
    try:
        array = np.asarray(source)
    except (ValueError, TypeError) as error:
        raise InputError(f"the rows do not form a matrix: {error}") from error
    if array.ndim == 0:
        raise InputError(f"a {type(source).__name__} is no matrix: pass an array, a qrels dict, a graph or a path")
    return from_dense(array, "array")


def _is(source: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(source, getattr(sys.modules[module], name))


def _from_qrels(qrels: Mapping[Any, Any]) -> Reading:
    """{query: {document: grade}}, or {query: its relevant documents}."""
    judgements = Judgements()
    for query, judged in qrels.items():
        try:
            name = id_of(query)
            judgements.queries.setdefault(name, len(judgements.queries))
            if isinstance(judged, str | bytes) or not isinstance(judged, Collection):
                raise ValueError("expected {document: grade}, or a list of documents")
            if not isinstance(judged, Mapping):  # a set's own order changes from run to run
                judged = dict.fromkeys(sorted(judged, key=str) if isinstance(judged, set | frozenset) else judged, 1)
            for document, grade in judged.items():
                judgements.add(name, id_of(document), grade_of(grade))
        except (ValueError, TypeError) as error:
            raise InputError(f"query {query!r}: {error}") from error
    return judgements.reading("qrels dict")


def _from_tensor(tensor: Any) -> Reading:
    require_shape(tuple(tensor.shape))
    if tensor.is_floating_point() and tensor.element_size() < 4:  # numpy has no bfloat16
        tensor = tensor.float()
    if tensor.layout == sys.modules["torch"].strided:
        return from_dense(tensor.numpy(), "tensor")
    entries = tensor.to_sparse_coo().coalesce()
    rows, columns = entries.indices().numpy()
    return from_sparse(coo_array((entries.values().numpy(), (rows, columns)), shape=tuple(tensor.shape)), "tensor")


def _from_graph(graph: Any) -> Reading:
    """The adjacency matrix: each node is a query and a document, and each edge a positive."""
    require_shape((len(graph), len(graph)))
    ids = tuple(map(str, graph))
    if len(set(ids)) < len(ids):
        raise InputError("two nodes of the graph have the same name as text")
    adjacency = sys.modules["networkx"].to_scipy_sparse_array(graph, weight=None, dtype=np.int64)
    return Reading(Matrix.full(adjacency, ids, ids), "graph")
