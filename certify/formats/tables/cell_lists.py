"""Several documents in one cell: a list, a list written out as text, or ids with a sign between them."""

import ast
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

from certify.formats import names
from certify.formats.names import place_of
from certify.formats.values import NUMPY_SCALAR, form_of, has_digit, is_number, listed

_BRACKETED = re.compile(r"\[.*\]|\{.*\}|c?\(.*\)|set\(\)", re.DOTALL)  # with R's vectors
_ITEM = re.compile(r"""'([^'\\]*)'|"([^"\\]*)"|([^\s,;'"]+)""")
_GRADE = (*names.GRADE, *names.SCORE, *names.RATING)


def is_collection(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | frozenset | Mapping) or getattr(cell, "ndim", 0) > 0


def holds_numbers(cell: Any) -> bool:
    return isinstance(cell, list | tuple) and bool(cell) and all(map(is_number, cell))


def members(cell: Any, key: str | None = None, scored: bool = True) -> Iterator[tuple[Any, Any]]:
    """Yields each document with its grade, of an id, an object, {document: grade}, or a list of ids, pairs or objects.

    Objects that are listed as positives are not `scored`: DPR's keep a retriever's score, which may be 0.
    """
    if isinstance(cell, Mapping) and not _is_an_object(cell, key):
        yield from cell.items()
        return
    items = list(cell) if is_collection(cell) and not isinstance(cell, Mapping) else [cell]
    items = sorted(items, key=str) if isinstance(cell, set | frozenset) else items  # a set's own order varies
    while items and isinstance(items[-1], Integral) and items[-1] == -1:  # FAISS's padding
        items.pop()
    for item in items:
        if not isinstance(item, Mapping):
            yield (item[0], item[1]) if isinstance(item, list | tuple) and len(item) == 2 else (item, 1)
        elif (place := _place_of_id(item, key)) is None:
            raise ValueError(f"a listed object has no field of ids among {listed(item)}; pass --columns Q,LIST.FIELD")
        else:
            values, grade = list(item.values()), place_of(_GRADE, item) if scored else None
            yield values[place], 1 if grade is None else values[grade]


def negatives(cell: Any, key: str | None) -> Iterator[Any]:
    """They may be grouped under the names of the systems that mined them."""
    is_grouped = isinstance(cell, Mapping) and not all(map(is_number, cell.values())) and not _is_an_object(cell, key)
    for document, value in members(cell, key):
        if is_grouped:
            yield from negatives(value, key)
        elif document not in ("", None):
            yield document


def unknown_keys(cells: Sequence[Any]) -> list[str]:
    """Returns the fields of the first listed object, if none of them is known to hold its id."""
    objects = (cell[0] for cell in cells if isinstance(cell, list | tuple) and cell and isinstance(cell[0], Mapping))
    first = next(objects, {})
    return list(map(str, first)) if _place_of_id(first, None) is None else []


def _place_of_id(fields: Mapping[Any, Any], key: str | None) -> int | None:
    return place_of((re.escape(names.plain(key)),) if key else names.LISTED_ID, fields)


def _is_an_object(fields: Mapping[Any, Any], key: str | None) -> bool:
    """A document in {document: grade} may be called `item`, but hardly `docid`."""
    return len(fields) < 20 and (bool(key) or place_of(names.ID["document"][:2], fields) is not None)


def parser(sample: Sequence[Any], is_plural: bool, forced: bool) -> Callable[[Any], Any]:
    """Returns what makes a list of a cell of this column. Text stays one id, unless its name or its brackets say no."""
    are_lists, usual = are_bracketed(sample), sign_between(sample, forced, is_plural) if is_plural or forced else None

    def parsed(cell: Any) -> Any:
        if not isinstance(cell, str) or not cell:
            return cell if cell != "" else ()
        sign = usual or (sign_between([cell], forced) if is_plural or forced else None)
        return _parted(cell, sign) if sign or are_lists or (is_plural and are_bracketed([cell])) else cell

    return parsed


def are_bracketed(cells: Sequence[Any]) -> bool:
    """Whether each cell is a list as Python, JSON or NumPy writes it. One bare word in brackets may be an id."""
    if not all(cell == "" or (isinstance(cell, str) and _BRACKETED.fullmatch(cell)) for cell in cells):
        return False
    return any(re.search(r"""['",]|\d\s+\d|^\[\d*\]$""", cell) for cell in cells)


def sign_between(cells: Sequence[Any], forced: bool = False, is_plural: bool = False) -> str | None:
    """Returns the sign between the ids in these cells. Titles and texts hold such signs too, so ids must show it."""
    text = "\n".join(cells) if all(isinstance(cell, str) for cell in cells) else ""
    if (sign := next((sign for sign in "|;, " if sign in text), None)) is None or forced:
        return sign
    lists = [[item.strip() for item in cell.split(sign) if item.strip()] for cell in cells]
    uses, lengths = Counter(item for items in lists for item in items), {*map(len, lists)}
    if all(has_digit(item) and " " not in item for item in uses):
        return sign if sign != " " or len({*map(form_of, uses)} - {"-0"}) == 1 or len(lengths) > 1 else None
    recurring = 2 * sum(count > 1 for count in uses.values()) > len(uses)
    is_usual = 3 * sum(len(items) > 1 for items in lists) > len(lists) and f"{sign} " not in text  # not `Lyon, France`
    is_varied = len(lengths) > (2 if sign == " " else 1) or (is_plural and sign in "|;")
    return sign if is_varied and (recurring or (is_usual and sign != " ")) else None


def _parted(cell: str, sign: str | None) -> Any:
    """Returns the list that a cell of text spells. Raises ValueError."""
    if not _BRACKETED.fullmatch(cell):
        return [item for part in (cell.split(sign) if sign else [cell]) if (item := part.strip())]
    if re.search(r"\s\.\.\.[\s,]", cell):
        raise ValueError("the list was cut short with ... when it was saved")
    cell = NUMPY_SCALAR.sub(r"\1", cell.removeprefix("c"))
    # Without commas, Python would join NumPy's texts into one.
    if ("," in cell or ":" in cell or cell == "set()") and not re.search(r"""['"]\s+['"](?![\],])""", cell):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):  # it may be no Python at all
            if is_collection(value := ast.literal_eval(cell)):
                return value
    if "'" not in cell and '"' not in cell and "," in cell:
        return _parted(cell[1:-1].strip("[({})]"), ",")
    return ["".join(groups) for groups in _ITEM.findall(cell[1:-1])]
