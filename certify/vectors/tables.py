"""Vectors with their ids, from the arrays, tensors and dicts that files and programs hold."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError
from certify.proof.audit.corpus import BFLOAT16, MAX_DIM, TYPES
from certify.vectors.ids import as_list
from certify.vectors.names import Names


@dataclass(frozen=True, eq=False)
class Table:
    vectors: NDArray[Any]
    ids: list[Any] | None = None

    @property
    def form(self) -> str:
        """What all shards must share."""
        ids = "without" if self.ids is None else "with"
        return f"{TYPES[self.vectors.dtype]} vectors of {self.vectors.shape[1]} dimensions {ids} ids"


def table(vectors: Any, ids: Any = None) -> Table:
    array, names = _as_array(vectors), None if ids is None else as_list(ids)
    if array.dtype == np.uint8:
        raise InputError("uint8 codes have an offset or packed bits that are not known here; save floats or int8")
    if array.dtype.kind in "iu" and array.dtype != np.int8:
        array = array.astype(np.float64)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype not in TYPES:
        raise InputError(f"vectors must be one of {', '.join(TYPES.values())}, not {array.dtype}")
    if array.ndim != 2 or array.size == 0 or array.shape[1] > MAX_DIM:
        raise InputError(f"there must be a row for each vector, and this has the shape {array.shape}")
    if names is not None and len(names) != len(array):
        raise InputError(f"there are {len(names):,} ids for {len(array):,} vectors")
    return Table(array, names)


def from_object(source: Any, names: Names) -> Table:
    """An array or a tensor; a dict of `embeddings` and `ids`; or a dict from ids to vectors."""
    if not isinstance(source, Mapping):
        return table(source)
    tables = [name for name, value in source.items() if _has_rows(value)]
    if not tables:
        return table(list(source.values()), list(source))
    ids = names.ids_in(source)
    return table(source[names.vectors_in(source, tables)], ids and source[ids])


def _has_rows(value: Any) -> bool:
    if isinstance(value, list | tuple) and value:
        return (
            hasattr(value[0], "__len__") and not isinstance(value[0], str | bytes) and getattr(value[0], "ndim", 1) > 0
        )
    return getattr(value, "ndim", 0) > 1


def _as_array(vectors: Any) -> NDArray[Any]:
    torch = sys.modules.get("torch")
    try:
        if torch and isinstance(vectors, list | tuple) and vectors and isinstance(vectors[0], torch.Tensor):
            vectors = torch.stack(list(vectors))
        if torch and isinstance(vectors, torch.Tensor):
            vectors = vectors.detach().cpu()
            vectors = vectors.view(torch.int16).numpy().view(BFLOAT16) if vectors.dtype == torch.bfloat16 else vectors
        array = np.asarray(vectors)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError("the vectors must be numbers, in dense rows of one length") from error
    return array.view(BFLOAT16) if array.dtype.name == "bfloat16" else array
