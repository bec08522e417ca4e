"""What JSON and Python share: records that name their own fields, and a dict of queries or of columns."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from certify.errors import InputError
from certify.formats import entries, tables
from certify.formats.arrays import from_numbers
from certify.formats.qrels import Meaning, Qrels, from_lists
from certify.formats.refusals import Undecided
from certify.formats.runs import LEVELS
from certify.formats.tables import cell_lists, dense, layouts
from certify.formats.tables.sheet import Row, Sheet
from certify.formats.text import SAMPLE
from certify.formats.values import cell_of, listed
from certify.options import DENSE, ReadOptions


class Repeating(dict[Any, Any]):
    """A JSON object that repeats a key. Its `items` keep every value, so that no judgement is lost."""

    def __init__(self, pairs: list[tuple[Any, Any]]) -> None:
        super().__init__(pairs)
        self._pairs = pairs

    def items(self) -> Any:
        return self._pairs


def from_records(
    records: Callable[[], Iterable[tuple[int, Any]]],
    kind: str,
    unit: str,
    options: ReadOptions,
    sheet: Callable[..., Sheet] = Sheet,
) -> Qrels:
    """Reads numbered dicts or named tuples as a table. Should a late one bring a new field, they are read again."""
    seen: dict[Any, None] = {}

    def fields_of(number: int, record: Any) -> Mapping[Any, Any]:
        own = record._asdict() if hasattr(record, "_asdict") else record
        if not isinstance(own, Mapping) or isinstance(own, Repeating):
            raise InputError(f"{unit} {number}: expected an object with one of each field, and found {record!r:.40}")
        return own

    def rows(header: list[Any]) -> Iterator[Row]:
        yield 0, list(map(str, header))
        for number, record in records():
            if not (own := fields_of(number, record)).keys() <= seen.keys():
                seen.update(dict.fromkeys(own))
            yield number, [cell_of(own.get(name)) for name in header]

    seen.update((name, None) for record in islice(records(), SAMPLE) for name in fields_of(*record))
    while True:
        header = list(seen)
        qrels = tables.read(sheet(partial(rows, header), kind, unit, headed=True, is_ordered=False), options)
        if len(seen) == len(header):
            return _noting_padded_ids(qrels)


def from_nested(source: Mapping[Any, Any], format: str, options: ReadOptions) -> Qrels:
    """Each key is a query, with {document: grade}, its documents or its row of a matrix; or else a column or a row."""
    keys, values = [key for key, _ in source.items()], [value for _, value in source.items()]
    if _are_columns(list(map(str, keys)), values, options):
        columns = [dict(cells.items() if isinstance(cells, Mapping) else enumerate(cells)) for cells in values]
        if len({tuple(cells) for cells in columns}) > 1:
            raise InputError("its columns do not have the same rows")
        values = [dict(zip(keys, row, strict=True)) for row in zip(*map(dict.values, columns), strict=True)]
        return from_records(lambda: enumerate(values, 1), f"by columns, in {format}", "row", options)
    if values and all(isinstance(own, Mapping) and len(own) < 10 and layouts.named([*own]) for own in values):  # by row
        return from_records(lambda: enumerate(values, 1), f"as records in {format}", "row", options)
    if (rows := _as_rows(values, options)) is not None:
        qrels = from_numbers(rows, f"the rows of a matrix by id, in {format}", options, named=True)
        return dense.with_names(qrels, list(map(str, keys)), [])
    lists = ((key, key, _judged(value)) for key, value in source.items())
    qrels = from_lists(lists, format, options, "query")
    may_be_ranks = options.top_k or qrels.grades.max() > 3  # a dict of 1, 2 and 3 is usual for grades
    return _noting_padded_ids(replace(qrels, meaning=Meaning.UNNAMED if may_be_ranks else Meaning.HIGHER_IS_BETTER))


def _judged(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, str | bytes) or not isinstance(value, Collection):
        raise ValueError("expected {document: grade}, or a list of documents")
    if isinstance(value, Mapping):
        yield from value.items()
    else:
        yield from cell_lists.members(value if cell_lists.is_collection(value) else list(value))


def _are_columns(keys: list[str], lists: Sequence[Any], options: ReadOptions) -> bool:
    """Whether the keys name fields, as where a frame was saved by its columns. Raises Undecided if they may."""
    if not all(map(cell_lists.is_collection, lists)):
        return False
    if options.columns or (len(keys) < SAMPLE and (layouts.named(keys) or layouts.with_amount(keys))):
        return True
    are_even = len(keys) in (2, 3) and all(isinstance(own, list) and len(own) == len(lists[0]) for own in lists)
    distinct = [len(set(map(str, own))) for own in lists] if are_even and not options.format else None
    if distinct and 4 * distinct[0] <= 3 * len(lists[0]) and distinct[1] > LEVELS:  # as queries repeat, and ids vary
        offers = ({"columns": keys}, {"format": "lists"}, {"format": "dense"})
        raise Undecided("its keys may be queries or the names of columns", *offers)
    return False


def _as_rows(lists: Sequence[Any], options: ReadOptions) -> Any:
    """Equally long lists of numbers are entries if they repeat them, which a list of documents has no reason to."""
    if options.format in ("lists", "qrels") or not all(isinstance(row, list | np.ndarray) for row in lists):
        return None
    are_numbers = all(isinstance(cell, int | float | np.number | np.bool_) for row in lists for cell in row)
    if len({*map(len, lists)}) != 1 or not are_numbers or (rows := np.array(lists)).dtype.kind == "O" or not rows.size:
        return None
    if options.format in DENSE or rows.dtype.kind not in "iu":
        return rows
    if 10 * np.count_nonzero(np.diff(np.sort(rows)) == 0) >= rows.size:
        are_ids = not entries.are_plain(rows) and (entries.are_neighbours(rows) or entries.are_scores(rows))
        return None if are_ids else rows
    if min(rows.shape) > 1 and set(rows.ravel().tolist()) == {0, 1}:
        raise Undecided("its lists may be entries or documents", {"format": "dense"}, {"format": "lists"})
    return None


def _noting_padded_ids(qrels: Qrels) -> Qrels:
    """Here an id is exact, unlike in delimited text."""
    padded = [name for ids in (qrels.query_ids, qrels.document_ids) for name in ids or () if name != name.strip()]
    return qrels.noting(f"ids keep the spaces around them ({listed(padded, 1)})") if padded else qrels
