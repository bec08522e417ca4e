"""Judgements in columns: TREC qrels, BEIR's TSV, and pairs or triples in any sheet."""

from functools import lru_cache, partial

from certify.formats.fields import Places, grade_of, id_of, listed
from certify.formats.graded import Graded
from certify.formats.judgements import Judgements
from certify.formats.options import ReadOptions
from certify.formats.outline import Outline
from certify.formats.sheet import Sheet, fitted

_KNOWN_AS = {
    ("separated by tabs", 3): "BEIR TSV",
    ("separated by tabs", 4): "TREC qrels",
    ("separated by spaces", 3): "TREC qrels",
    ("separated by spaces", 4): "TREC qrels",
}


def read(sheet: Sheet, outline: Outline, places: Places, options: ReadOptions) -> Graded:
    """Without a place for the grade, every pair is a positive."""
    judgements, width, header = Judgements(options.graph), outline.width, outline.names
    add, grade = judgements.add, lru_cache(maxsize=1024)(partial(grade_of, blank=options.blank))
    query, document, score = places[0], places[1], places[2] if len(places) == 3 else None
    for number, cells in sheet.rows_from(outline.start(sheet)):
        try:
            if len(cells) != width:
                cells = fitted(cells, width)
            if cells == header:  # two files were joined
                sheet.remarks["the repeated header was left out"].add(number)
            else:
                add(id_of(cells[query]), id_of(cells[document]), 1.0 if score is None else grade(cells[score]))
        except ValueError as error:
            raise sheet.error(number, error) from error
        except TypeError as error:
            raise sheet.error(number, "the grade is not a single number") from error

    format = f"pairs, {sheet.kind}" if score is None else _KNOWN_AS.get((sheet.kind, width), f"qrels, {sheet.kind}")
    if header:
        format += f" (columns {listed(header[place] for place in places)})"
    return judgements.graded(format).noting(*sheet.notes())
