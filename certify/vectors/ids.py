"""The ids of vectors, in order."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from certify.errors import InputError
from certify.formats.corpus import ids_in
from certify.formats.sources import content_of
from certify.formats.tables import delimited
from certify.formats.text import Text
from certify.options import ReadOptions
from certify.proof.archive import PickledArray, read_npy

_MAP_COLUMNS = ("beir-docid", "faiss-docid")


def read_ids(path: Path, labels: Sequence[Any] = (), headers: Collection[str] = ()) -> list[Any]:
    """Reads a .npy array, a JSON list, BEIR's id map, or any list of a corpus's ids, such as one id to a line.

    `labels` has an entry for each vector: what its own file calls it, or else its number.
    """
    if path.suffix.lower() == ".npy":
        return _from_npy(path)
    content = content_of(path)
    if path.suffix.lower() == ".json" and (text := Text(content)).sample[0][1].lstrip().startswith("["):
        return list(json.loads(text.whole()))
    if all(name.encode() in content[:1000].lower() for name in _MAP_COLUMNS):
        return _from_map(Text(content), labels)
    names = ids_in(content)
    return names[1:] if len(names) == len(labels) + 1 and names[0].lower() in headers else names


def _from_map(text: Text, labels: Sequence[Any]) -> list[str]:
    """Each row holds an id and the label of its vector in a FAISS index. The rows may come in any order."""
    rows = [[str(cell).strip() for cell in cells] for _, cells in delimited.sheet_of(text, ReadOptions()).rows()]
    headers = ([cell.lower() for cell in row] for row in rows)
    above, header = next(((count, own) for count, own in enumerate(headers, 1) if {*_MAP_COLUMNS} <= {*own}), (0, []))
    if not above:
        raise InputError(f"no line has the columns {' and '.join(_MAP_COLUMNS)}")
    rows, (name, label) = rows[above:], map(header.index, _MAP_COLUMNS)
    names = {row[label].removesuffix(".0"): row[name] for row in rows if len(row) > max(name, label)}
    if missing := [own for own in map(str, labels) if own not in names]:
        raise InputError(f"no row has the faiss-docid {missing[0]:.40}")
    if len(rows) != len(labels):
        raise InputError(f"there are {len(rows):,} ids for {len(labels):,} vectors")
    return [names[str(own)] for own in labels]


def _from_npy(path: Path) -> list[Any]:
    try:
        with path.open("rb") as file:
            return as_list(read_npy(file, path.stat().st_size))
    except PickledArray as error:
        raise InputError(f"{error}, which are never loaded; save ids as np.array(ids, dtype=str)") from error


def as_list(ids: Any) -> list[Any]:
    names = ids.tolist() if hasattr(ids, "tolist") else ids.to_pylist() if hasattr(ids, "to_pylist") else ids
    if not isinstance(names, Iterable) or isinstance(names, str | bytes | Mapping | set | frozenset):
        raise InputError(f"ids must be a list, in the order of the vectors, and not of type {type(names).__name__}")
    return list(names)


def validated_ids(ids: object, count: int) -> tuple[str, ...]:
    names = tuple(name if type(name) is str else _as_text(name) for name in as_list(ids))
    if len(names) != count:
        raise InputError(f"there are {len(names):,} ids for {count:,} vectors")
    if len(set(names)) < count:
        raise InputError(f"the id {Counter(names).most_common(1)[0][0]!r} names more than one vector")
    return names


def _as_text(name: Any) -> str:
    name = name.item() if getattr(name, "ndim", None) == 0 else name
    if isinstance(name, bytes):
        return name.decode(errors="replace")
    if isinstance(name, list) or getattr(name, "ndim", 0) > 0:
        raise InputError("expected ids, and found rows of values, such as vectors")
    if isinstance(name, bool) or not isinstance(name, int | str):
        raise InputError(f"an id must be text or a whole number, not {name!r:.40}")
    return str(name)
