"""Vectors that come one at a time: as text, or in records."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError
from certify.formats.values import NUMPY_SCALAR, decimal_in, decimals_in, listed
from certify.vectors.names import Names
from certify.vectors.tables import Table, refuse_if_sparse, several_vectors, shape_of, table

_PRINTED = re.compile(r"\s*(?:array\(|tensor\()?[\[({\s]+(?:[-+]?\.?\d|np\.)")
_CALL = re.compile(r"\s*(?:array|tensor)\((\[.*\])[^\]]*\)\s*", re.DOTALL)
_WHOLE = re.compile(r"[-+]?\d{1,15}")


def looks_printed(value: object) -> bool:
    """Whether it starts and ends as a printed list of numbers does, which a text with a footnote does not."""
    return isinstance(value, str) and bool(_PRINTED.match(value)) and bool(re.search(r"[\])}]\s*$", value))


def parsed(text: str, where: str) -> NDArray[Any]:
    """A vector as JSON, Python, numpy, torch or a database prints it."""
    inner = NUMPY_SCALAR.sub(r"\1", call[1] if (call := _CALL.fullmatch(text)) else text).strip("[](){} \t\r\n")
    words = [word.strip() for word in inner.split(",")] if "," in inner else inner.split()
    if "..." in words and looks_printed(text):
        raise InputError(f"{where} was printed with '...' in place of most numbers, which are lost; save it as numbers")
    if re.search(r"\][\s,]*\[", inner) and looks_printed(text):
        raise several_vectors(where)
    return numbers(words, where)


def numbers(words: Sequence[str], where: str) -> NDArray[Any]:
    """In int64 if all are written as whole numbers, and otherwise in float64."""
    if (found := decimals_in(words)) is None:
        odd = next((word for word in words if not decimal_in(word)), max(words, key=len))
        raise InputError(f"{where} holds {odd!r:.40}, which is not a finite number")
    return found.astype(np.int64) if all(map(_WHOLE.fullmatch, words)) else found


def stacked(rows: Iterable[tuple[str, NDArray[Any]]]) -> NDArray[Any]:
    """Each comes with its place, such as "line 3"."""
    kept: list[NDArray[Any]] = []
    for where, row in rows:
        if kept and len(row) != len(kept[0]):
            raise InputError(f"{where} has {len(row)} numbers, and the vectors before it have {len(kept[0])}")
        kept.append(row)
    if not kept:
        raise InputError("it holds no vectors")
    return np.stack(kept)


def from_records(records: Iterable[tuple[str, Any]], names: Names) -> Table:
    """Dicts with a vector and perhaps an id, or bare vectors. The first says which fields those are."""
    ids: list[Any] = []
    fields: list[Any] = []

    def row(where: str, record: Any) -> tuple[str, NDArray[Any]]:
        record = record if isinstance(record, Mapping) else {"vector": record}
        if not fields:
            fields.extend((_vector_field(record, names, where), names.ids_in(record)))
        vector, name = (_value(record, field, where) if field is not None else None for field in fields)
        if fields[1] is not None:
            ids.append(name)
        elif names.ids_in(record):
            raise InputError(f"{where} has an id, and the vectors before it have none")
        return where, _vector(vector, where)

    return table(stacked(row(*entry) for entry in records), ids or None)


def _vector_field(record: Mapping[Any, Any], names: Names, where: str) -> Any:
    found = [name for name, value in record.items() if _is_vector(value)]
    if names.called_vectors(found) is None and len(found) != 1:
        refuse_if_sparse(record)
    try:
        return names.called_vectors(found) or names.called_vectors(record) or names.vectors_in(record, found)
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def _is_vector(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], int | float | list | np.number)
    return looks_printed(value) or len(shape_of(value)) > 0


def _value(record: Mapping[Any, Any], field: Any, where: str) -> Any:
    found = field if field in record else Names((str(field),), ()).called_vectors(record)
    if found is None:
        raise InputError(f"{where} has no field {field!r:.40}, only {listed(record) or 'none'}")
    return record[found]


def _vector(value: Any, where: str) -> NDArray[Any]:
    if isinstance(value, str):
        return parsed(value, where)
    if len(shape := shape_of(value)) > 1 and shape[0] > 1:
        raise several_vectors(where)
    if not shape:
        raise InputError(f"{where} holds {value!r:.40} in place of a vector")
    try:
        return np.asarray(table([value]).vectors[0])
    except InputError as error:
        raise InputError(f"{where}: {error}") from error
