"""Vectors as a program holds them, which is also how they come out of `.pt`, `.npz` and JSON files."""

from collections.abc import Mapping
from typing import Any

from certify.errors import InputError
from certify.formats.libraries import is_instance
from certify.formats.values import listed
from certify.vectors.names import Names, names_ids
from certify.vectors.rows import from_records
from certify.vectors.tables import Table, several_vectors, shape_of, table


def from_object(source: Any, names: Names) -> Table:
    """An array, a tensor, a data frame, a dataset, a list of records, or a dict."""
    if is_instance(source, "pyarrow", "Table") or is_instance(source, "pyarrow", "RecordBatch"):
        from certify.vectors.arrow import from_table

        return from_table(source, names)
    if hasattr(type(source), "with_format"):  # a dataset of Hugging Face
        from certify.vectors.arrow import from_dataset

        return from_dataset(source, names)
    if is_instance(source, "pandas", "DataFrame"):
        from certify.vectors.arrow import from_frame

        return from_frame(source, names)
    if isinstance(source, Mapping):
        return _from_mapping(source, names)
    if isinstance(source, list | tuple) and source and isinstance(source[0], Mapping):
        return from_records(((f"item {place}", record) for place, record in enumerate(source)), names)
    return table(source)


def _from_mapping(source: Mapping[Any, Any], names: Names) -> Table:
    """A dict of `embeddings` and `ids`, or one from ids to vectors."""
    shapes = {name: shape_of(value) for name, value in source.items()}
    tables = [name for name, shape in shapes.items() if len(shape) > 1]
    if names.called_vectors(tables) is None:
        if names.may_repeat and len(tables) == len(shapes) > 1:  # each document has a table of its chunks
            return table([row for own in source.values() for row in own], [key for key in source for _ in source[key]])
        if _has_a_vector_for_each_id(shapes, tables, names):
            return table([value[0] if len(shapes[name]) == 2 else value for name, value in source.items()], [*source])
        if not tables:
            return _without_tables(source, names)
        if len(tables) > 1:
            _refuse_other_tables(shapes, tables)
    ids = names.ids_in(source)
    return table(source[names.vectors_in(source, tables)], ids and source[ids])


def _has_a_vector_for_each_id(shapes: dict[Any, tuple[int, ...]], tables: list[Any], names: Names) -> bool:
    """Each has the shape (d,) or (1, d). One of the latter alone, or beside its id, is a table."""
    if not shapes or not all(shape and shape[:-1] in ((), (1,)) for shape in shapes.values()):
        return False
    if len({shape[-1] for shape in shapes.values()}) == 1:
        return len(shapes) > 1 or not tables
    return len(tables) != 1 and names.called_vectors(shapes) is None  # `table` will name the odd one


def _without_tables(source: Mapping[Any, Any], names: Names) -> Table:
    if (name := names.called_vectors(source)) is not None:
        if isinstance(inner := source[name], Mapping) and names.called_vectors(inner) != name:
            return _from_mapping(inner, names)
        return table(inner)
    if source and all(isinstance(value, Mapping) and names.called_vectors(value) for value in source.values()):
        records = ((f"{name!r:.40}", value) for name, value in source.items())
        return table(from_records(records, names).vectors, [*source])
    return table(list(source.values()), list(source))


def _refuse_other_tables(shapes: dict[Any, tuple[int, ...]], tables: list[Any]) -> None:
    """Where no name would help."""
    if weights := [name for name in tables if str(name).endswith(".weight")]:
        raise InputError(f"it holds a model's weights ({listed(weights, 2)}), and not the vectors of texts")
    alike = len({shape[-1:] for shape in shapes.values()}) == 1 and not any(map(names_ids, shapes))
    if alike and len(tables) > 2:
        name = max(tables, key=lambda name: shapes[name][-2])
        raise several_vectors(f"{name!r:.40}, one of {len(shapes):,} entries,")
