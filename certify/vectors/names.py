"""What the vectors and their ids are called, in a file that holds several arrays or columns."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from certify.errors import InputError

_VECTORS = ("embeddings", "embedding", "vectors", "vector", "emb")
_IDS = ("ids", "id", "_id")


@dataclass(frozen=True)
class Names:
    """For one side, the likeliest first. One file may hold both sides, as `--save-embedding` writes them."""

    vectors: tuple[str, ...]
    ids: tuple[str, ...]

    def vectors_in(self, names: Collection[Any], tables: Collection[Any]) -> Any:
        """By its name, or as the only one of the `tables`, which are the entries that could be it."""
        found = [name for name in self.vectors if name in tables][:1] or list(tables)
        if len(found) != 1:
            shown = ", ".join(map(repr, list(names)[:8])) or "nothing"
            raise InputError(f"the vectors must be called 'embeddings', or be the only table; it holds {shown}")
        return found[0]

    def ids_in(self, names: Collection[Any]) -> str | None:
        return next((name for name in self.ids if name in names), None)


DOCUMENTS = Names(
    ("documents", "document_embeddings", "doc_embeddings", "corpus_embeddings", *_VECTORS),
    ("document_ids", "doc_ids", "corpus_ids", *_IDS, "document_id", "doc_id", "docid", "corpus-id", "corpus_id", "pid"),
)
QUERIES = Names(("queries", "query_embeddings", *_VECTORS), ("query_ids", *_IDS, "query_id", "query-id", "qid"))
