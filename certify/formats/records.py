"""Judgements that name their own fields, and nested ones, whether they come from JSON or from Python."""

from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from certify.errors import InputError
from certify.formats.judgements import Judgements
from certify.formats.rules import Qrels
from certify.formats.tables.fields import Places, chosen_fields, grade_of, id_of, listed, named_fields, refuse_run
from certify.options import ReadOptions


class Members(tuple[tuple[Any, Any], ...]):
    """The names and values of a JSON object. Unlike a dict it keeps a repeated name, so that nothing is lost."""

    __slots__ = ()


def from_records(records: Iterable[tuple[int, Any]], format: str, unit: str, options: ReadOptions) -> Qrels:
    """Each numbered record is `Members`, a dict or a named tuple."""

    @lru_cache(maxsize=64)
    def places_among(names: tuple[str, ...]) -> Places:
        if options.columns:
            if places := chosen_fields(options.columns, names):
                return places
            raise ValueError(f"--columns {','.join(options.columns)} does not fit the fields {listed(names)}")
        refuse_run(names)
        if (places := named_fields(names)) and len(places) == 3:
            return places
        raise ValueError(
            f'expected an object with one each of "query-id", "corpus-id" and "score", and found '
            f"{listed(names) or 'none'}; --columns picks other fields, or just two for pairs"
        )

    judgements = Judgements(options.graph)
    for number, record in records:
        try:
            names, values = _fields(record)
            query, document, *grade = (values[place] for place in places_among(names))
            judgements.add(id_of(query), id_of(document), grade_of(grade[0], options.blank) if grade else 1.0)
        except ValueError as error:
            raise InputError(f"{unit} {number}: {error}") from error
    return _noting_padded_ids(judgements.qrels(format))


def from_nested(queries: Iterable[tuple[Any, Any]], format: str, options: ReadOptions) -> Qrels:
    """Each query has {document: grade}, or its relevant documents."""
    judgements = Judgements(options.graph)
    for query, judged in queries:
        try:
            judgements.add_query(name := id_of(query))
            for document, grade in _graded_documents(judged):
                judgements.add(name, id_of(document), grade_of(grade, options.blank))
        except (ValueError, TypeError) as error:
            raise InputError(f"query {query!r:.60}: {error}") from error
    return _noting_padded_ids(judgements.qrels(format))


def _noting_padded_ids(qrels: Qrels) -> Qrels:
    """Here an id is exact, unlike in delimited text."""
    padded = [name for ids in (qrels.query_ids, qrels.document_ids) for name in ids or () if name != name.strip()]
    return qrels.noting(f"ids keep the spaces around them ({listed(padded, 1)})") if padded else qrels


def _fields(record: Any) -> tuple[tuple[str, ...], tuple[Any, ...]]:
    if isinstance(record, Members):
        return tuple([name for name, _ in record]), tuple([value for _, value in record])
    if isinstance(record, Mapping):
        return tuple(record), tuple(record.values())
    return getattr(record, "_fields", ()), record


def _graded_documents(judged: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(judged, Members):
        return judged
    if isinstance(judged, Mapping):
        return judged.items()
    if isinstance(judged, str | bytes) or not isinstance(judged, Collection):
        raise ValueError("expected {document: grade}, or a list of documents")
    in_order = sorted(judged, key=str) if isinstance(judged, set | frozenset) else judged  # a set's own order varies
    return ((document, 1) for document in in_order)
