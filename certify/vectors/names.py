"""What the vectors and their ids are called, in a file that holds several arrays or columns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from certify.errors import InputError
from certify.formats.names import plain
from certify.formats.values import listed

_VECTORS = ("embeddings", "embedding", "vectors", "vector", "emb")
_IDS = ("ids", "id", "_id")


@dataclass(frozen=True)
class Names:
    """For one side, the likeliest first. One file may hold both sides, as `--save-embedding` writes them."""

    vectors: tuple[str, ...]
    ids: tuple[str, ...]  # none where the ids are given apart
    may_repeat: bool = False  # an id, as that of a document does for each of its chunks

    def called_vectors(self, names: Collection[Any]) -> Any:
        return _first(self.vectors, names)

    def vectors_in(self, names: Collection[Any], tables: Collection[Any]) -> Any:
        """By its name, or as the only one of the `tables`, which are the entries that could be it."""
        if (name := self.called_vectors(tables)) is not None:
            return name
        if not tables:
            raise InputError(f"it holds no vectors of numbers, only {listed(names)}" if names else "it holds nothing")
        if len(tables) > 1:
            raise InputError(f"the vectors could be any of {listed(tables)}; call the right one 'embeddings'")
        return next(iter(tables))

    def ids_in(self, names: Collection[Any]) -> Any:
        return _first(self.ids, names)


def _first(known: Sequence[str], names: Collection[Any]) -> Any:
    """Spelled exactly, or else in any case and with any punctuation."""
    for name in known:
        if name in names:
            return name
    spelled = {plain(name): name for name in reversed(list(names)) if isinstance(name, str)}
    return next((spelled[name] for name in map(plain, known) if name in spelled), None)


DOCUMENTS = Names(
    ("documents", "document_embeddings", "doc_embeddings", "corpus_embeddings", *_VECTORS),
    ("document_ids", "doc_ids", "corpus_ids", *_IDS, "document_id", "doc_id", "docid", "corpus-id", "corpus_id", "pid"),
)
QUERIES = Names(("queries", "query_embeddings", *_VECTORS), ("query_ids", *_IDS, "query_id", "query-id", "qid"))

_ANY_IDS = frozenset(map(plain, DOCUMENTS.ids + QUERIES.ids))


def names_ids(name: object) -> bool:
    """Of either side."""
    return plain(name) in _ANY_IDS
