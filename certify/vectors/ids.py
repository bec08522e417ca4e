"""The ids of vectors, in order."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from certify.errors import InputError
from certify.formats.sources import content_of
from certify.formats.text import Text
from certify.formats.values import id_of
from certify.proof.archive import PickledArray, read_npy
from certify.vectors.tables import ONE_EACH, as_list


def read_ids(path: Path, labels: Sequence[Any] = (), headers: Collection[str] = ()) -> list[Any]:
    """Reads a .npy array, a JSON list, BEIR's id map, or any list of a corpus's ids, such as one id to a line.

    `labels` has an entry for each vector: what its own file calls it, or else its number.
    """
    if path.suffix.lower() == ".npy":
        try:
            with path.open("rb") as file:
                return as_list(read_npy(file, path.stat().st_size))
        except PickledArray as error:
            raise InputError(f"{error}, which are never loaded; save ids as np.array(ids, dtype=str)") from error
    from certify.formats import corpora
    from certify.formats.readers.json_files import document_of

    content = content_of(path)
    if path.suffix.lower() == ".json" and (text := Text(content)).sample[0][1].lstrip().startswith("["):
        return list(document_of(text))
    if not all(name in content[:1000].lower() for name in (b"beir-docid", b"faiss-docid")):
        names = corpora.ids_in(content)
        return names[1:] if len(names) == len(labels) + 1 and names[0].lower() in headers else names
    rows = list(corpora.records_in(content, ("beirdocid",), whole=True))  # they may come in any order
    by_label = {str(corpora.field(row, ("faissdocid",), "faiss-docid")).removesuffix(".0"): row for row in rows}
    if missing := [label for label in map(str, labels) if label not in by_label]:
        raise InputError(f"no row has the faiss-docid {missing[0]:.40}")
    if len(rows) != len(labels):
        raise InputError(f"there are {len(rows):,} ids for {len(labels):,} vectors")
    return [corpora.field(by_label[str(label)], ("beirdocid",), "beir-docid") for label in labels]


def validated_ids(ids: object, count: int, may_repeat: bool = False) -> tuple[str, ...]:
    names = tuple(name if type(name) is str else _as_text(name) for name in as_list(ids))
    if len(names) != count:
        raise InputError(f"there are {len(names):,} ids for {count:,} vectors")
    if not may_repeat and len(set(names)) < count:
        raise InputError(f"the id {Counter(names).most_common(1)[0][0]!r} names more than one vector; {ONE_EACH}")
    return names


def _as_text(name: Any) -> str:
    name = name.item() if getattr(name, "ndim", None) == 0 else name
    if isinstance(name, list) or getattr(name, "ndim", 0) > 0:
        raise InputError("expected ids, and found rows of values, such as vectors")
    try:
        return name.decode(errors="replace") if isinstance(name, bytes) else id_of(name)
    except ValueError as error:
        raise InputError(str(error)) from error
