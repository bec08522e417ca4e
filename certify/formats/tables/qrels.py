"""Judgements in columns: TREC qrels, BEIR's TSV, and pairs or triples in any sheet."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from certify.formats.judgements import Judgements
from certify.formats.rules import Qrels
from certify.formats.tables.fields import Places, grade_of, id_of, listed
from certify.formats.tables.outline import Outline
from certify.formats.tables.sheet import Batch, Cells, Sheet
from certify.options import ReadOptions

_KNOWN_AS = {
    ("separated by tabs", 3): "BEIR TSV",
    ("separated by tabs", 4): "TREC qrels",
    ("separated by spaces", 3): "TREC qrels",
    ("separated by spaces", 4): "TREC qrels",
}


def read(sheet: Sheet, outline: Outline, places: Places, options: ReadOptions) -> Qrels:
    """Without a place for the grade, every pair is a positive."""
    judgements, width, header = Judgements(options.graph), outline.width, outline.names
    grade = lru_cache(maxsize=1024)(partial(grade_of, blank=options.blank))
    for batch in sheet.batches(outline.start(sheet), width):
        if header and header[places[0]] in batch.column(places[0]):  # two files may have been joined
            batch = _without_header(sheet, batch, header)
        queries, documents = (_ids(sheet, batch, place) for place in places[:2])
        grades = _converted(sheet, batch, places[2], grade) if places[2:] else [1.0] * len(queries)
        judgements.extend(queries, documents, grades)

    format = f"pairs, {sheet.kind}" if len(places) == 2 else _KNOWN_AS.get((sheet.kind, width), f"qrels, {sheet.kind}")
    if header:
        format += f" (columns {listed(header[place] for place in places)})"
    return judgements.qrels(format).noting(*sheet.notes())


def _without_header(sheet: Sheet, batch: Batch, header: Cells) -> Batch:
    rows = [(number, batch.cells[at * batch.width : (at + 1) * batch.width]) for at, number in enumerate(batch.numbers)]
    for number in (number for number, cells in rows if cells == header):
        sheet.remarks["the repeated header was left out"].add(number)
    return sheet.batch([row for row in rows if row[1] != header], batch.width)


def _ids(sheet: Sheet, batch: Batch, place: int) -> list[str]:
    column = batch.column(place)
    return column if sheet.unit == "line" and all(column) else _converted(sheet, batch, place, id_of)


def _converted(sheet: Sheet, batch: Batch, place: int, convert: Callable[[Any], Any]) -> list[Any]:
    done: list[Any] = []
    try:
        done.extend(map(convert, batch.column(place)))
    except (ValueError, TypeError) as error:  # the cells before the faulty one have been added
        cause = error if isinstance(error, ValueError) else "the grade is not a single number"
        raise sheet.error(batch.numbers[len(done)], cause) from error
    return done
