"""The texts of queries or documents, by id."""

from collections.abc import Collection


def texts_of(source: object, wanted: Collection[str], noun: str) -> dict[str, str]:
    raise NotImplementedError
