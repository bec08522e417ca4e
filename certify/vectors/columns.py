"""Vectors in Arrow's columns: one of lists, tensors or printed lists, or one for each coordinate."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from certify.errors import InputError
from certify.formats.limits import VECTOR_COPIES, charge
from certify.formats.values import listed
from certify.vectors.names import Names, names_ids
from certify.vectors.rows import looks_printed, parsed, stacked
from certify.vectors.tables import Table, several_vectors, sparse_vectors, table

_NUMBERED = re.compile(r"(.*?)(\d{1,9})")


@dataclass(frozen=True)
class Columns:
    """A table in a file or in memory."""

    schema: Any
    count: int
    batches: Callable[[list[str]], Iterable[Any]]  # of these columns; each call starts again

    def values(self, name: str) -> list[Any]:
        values = []
        for batch in self.batches([name]):
            charge("ids", VECTOR_COPIES * batch.nbytes)
            values += batch.column(0).to_pylist()
        return values

    def first(self, name: str) -> Any:
        return next((batch.column(0)[0].as_py() for batch in self.batches([name]) if len(batch)), None)

    @property
    def index(self) -> list[Any]:
        """A frame's index: the names of stored columns, or the description of a range."""
        return list((self.schema.pandas_metadata or {}).get("index_columns", ()))


def from_columns(columns: Columns, names: Names) -> Table:
    if columns.count == 0:
        raise InputError("it has no rows")
    chosen = _vector_columns(columns, names)
    for name in (*chosen, names.ids_in(columns.schema.names)):
        if name is not None and columns.schema.get_field_index(name) < 0:
            raise InputError(f"several columns are called {name!r:.40}")
    return table(_vectors(columns, chosen), _ids(columns, names, spread=len(chosen) > 1))


def _vector_columns(columns: Columns, names: Names) -> list[str]:
    """The one that holds whole vectors, or several that hold a coordinate each."""
    types = {field.name: field.type for field in columns.schema}
    lists = [name for name, kind in types.items() if _is_list(kind) and _is_number(_innermost(kind))]
    if (called := names.called_vectors(lists)) is not None:
        return [called]
    printed = [name for name, kind in types.items() if _is_text(kind) and looks_printed(columns.first(name))]
    if (called := names.called_vectors(printed)) is not None:
        return [called]
    if not lists and (coordinates := _coordinates([own for own in columns.schema if own.name not in columns.index])):
        return coordinates
    if len(lists or printed) != 1 and (sparse := _sparse_column(types)):
        raise sparse_vectors(f"the column {sparse!r:.40} holds terms with their weights")
    if lists:
        return [names.vectors_in(types, lists)]
    if not printed and (called := names.called_vectors(types)) is not None:
        if not _is_text(types[called]):
            raise InputError(f"the column {called!r} holds {types[called]!s:.60}, and not lists of numbers")
        return [called]
    return [names.vectors_in(types, printed)]


def _coordinates(fields: list[Any]) -> list[str]:
    """Numbered columns in the order of their numbers, or else all but the ids, if they are all floats."""
    fields = [field for field in fields if not names_ids(field.name)]
    families: defaultdict[str, list[tuple[int, Any]]] = defaultdict(list)
    for field in fields:
        if match := _NUMBERED.fullmatch(field.name.strip()):
            families[match[1].lower()].append((int(match[2]), field))
    found = [
        sorted(family, key=lambda member: member[0])
        for family in families.values()
        if len(family) > 1 and any(_is_number(field.type) for _, field in family)
    ]
    if len(found) > 1:
        raise InputError(f"the coordinates could start at any of {listed(family[0][1].name for family in found)}")
    if not found:
        floats = len(fields) > 1 and all(pa.types.is_floating(field.type) for field in fields)
        return [field.name for field in fields] if floats else []
    for expected, (number, field) in enumerate(found[0], found[0][0][0]):
        if number != expected:
            raise InputError(f"the coordinates skip or repeat a number before the column {field.name!r:.40}")
        if not _is_number(field.type):
            raise InputError(f"the column {field.name!r:.40} holds {field.type!s:.60}, and not numbers")
    return [field.name for _, field in found[0]]


def _ids(columns: Columns, names: Names, spread: bool) -> list[Any] | None:
    """A column or an index with a usual name. Beside a column for each coordinate, any index but the default."""
    if (name := names.ids_in(columns.schema.names)) is not None:
        return columns.values(name)
    if not names.ids or not (index := columns.index):
        return None
    if isinstance(first := index[0], str):
        if spread and len(index) > 1:
            raise InputError("its index has several levels; call the one that holds the ids 'id'")
        return columns.values(first) if spread and first in columns.schema.names else None
    labels = range(first["start"], first["stop"], first["step"])
    if names.ids_in([first["name"]]) or (spread and (first["name"] or labels != range(len(labels)))):
        if len(labels) != columns.count:
            raise InputError(f"its index has {len(labels):,} ids for {columns.count:,} vectors")
        return list(labels)
    return None


def _vectors(columns: Columns, chosen: list[str]) -> NDArray[Any]:
    vectors, start = np.empty((0, 0)), 0
    for batch in filter(len, columns.batches(chosen)):
        dim = vectors.shape[1] if start else None
        block = _spread(batch, chosen, start) if len(chosen) > 1 else _whole(batch.column(0), chosen[0], start, dim)
        if start == 0:
            vectors = np.empty((columns.count, block.shape[1]), block.dtype)
        elif not np.can_cast(block.dtype, vectors.dtype):  # printed whole numbers came first
            vectors = vectors.astype(block.dtype)
        vectors[start : start + len(block)] = block
        start += len(block)
    if start != columns.count:
        raise ValueError(f"it promises {columns.count:,} rows, and holds {start:,}")
    return vectors


def _sparse_column(types: dict[str, Any]) -> str | None:
    """Finds a column of maps or dicts of numbers, or of indices beside their values."""
    if {"indices", "values"} <= types.keys():
        return "values"
    for name, kind in types.items():
        fields = [field.type for field in kind] if pa.types.is_struct(kind) else []
        if pa.types.is_map(kind) or (fields and all(_is_number(_innermost(own)) for own in fields)):
            return name
    return None


def _spread(batch: Any, chosen: list[str], start: int) -> NDArray[Any]:
    return np.stack([_numbers(batch.column(name), name, start, 1) for name in chosen], axis=1)


def _whole(column: Any, name: str, start: int, dim: int | None) -> NDArray[Any]:
    """`dim` is that of the rows before."""
    count = len(column)
    if _is_text(column.type):
        texts = ((f"row {row} of {name!r}", text) for row, text in enumerate(column.to_pylist(), start))
        block = stacked((where, parsed(text or "", where)) for where, text in texts)
        _common_length(np.full(count, block.shape[1]), name, start, dim)
        return block
    if math.prod(getattr(column.type, "shape", ())[:-1]) > 1:
        raise several_vectors(f"each row of {name!r}")
    column = getattr(column, "storage", column)
    while _is_list(column.type.value_type):
        for row in np.flatnonzero((counts := _lengths(column)) != 1)[:1]:
            where = f"row {start + row} of {name!r}"
            raise several_vectors(where) if counts[row] else InputError(f"{where} holds no vector")
        column = column.flatten()
    dim = _common_length(_lengths(column), name, start, dim)
    return _numbers(column.flatten(), name, start, dim).reshape(count, dim)


def _lengths(column: Any) -> Any:
    return column.value_lengths().fill_null(0).to_numpy()


def _common_length(lengths: NDArray[Any], name: str, start: int, dim: int | None) -> int:
    dim = int(lengths[0]) if dim is None else dim
    for row in np.flatnonzero(lengths != dim)[:1]:
        raise InputError(f"row {start + row} has {lengths[row]} numbers in {name!r}, and row 0 has {dim}")
    return dim


def _numbers(values: Any, name: str, start: int, per_row: int) -> NDArray[Any]:
    """A missing float becomes NaN, as which pandas saved it."""
    if values.null_count and pa.types.is_integer(values.type):
        row = start + values.is_null().index(True).as_py() // per_row
        raise InputError(f"a number is missing in row {row} of {name!r}")
    return np.asarray(values.to_numpy(zero_copy_only=False))


def _is_list(kind: Any) -> bool:
    return hasattr(getattr(kind, "storage_type", kind), "value_field")


def _innermost(kind: Any) -> Any:
    return _innermost(getattr(kind, "storage_type", kind).value_type) if _is_list(kind) else kind


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _is_text(kind: Any) -> bool:
    return bool(re.match(r"(dictionary<values=)?(large_)?string", str(kind)))
