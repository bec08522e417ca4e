"""The ids of vectors, in order."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from certify.errors import InputError
from certify.formats.corpus import ids_in
from certify.formats.sources import content_of
from certify.formats.text import Text
from certify.proof.archive import PickledArray, read_npy


def read_ids(path: Path, count: int, headers: Collection[str]) -> list[Any]:
    """A .npy array, a JSON list, or any list of a corpus's ids, such as one id to a line."""
    if path.suffix.lower() == ".npy":
        return _from_npy(path)
    content = content_of(path)
    if path.suffix.lower() == ".json" and (text := Text(content)).sample[0][1].lstrip().startswith("["):
        return list(json.loads(text.utf8))
    names = ids_in(content)
    return names[1:] if len(names) == count + 1 and names[0].lower() in headers else names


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
