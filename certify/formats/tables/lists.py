"""A line for each query, which lists its documents: after its id in an adjacency list, or alone in a list of sets."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from statistics import median

from certify.formats.qrels import Qrels, from_lists
from certify.formats.refusals import Undecided
from certify.formats.tables.outline import Outline
from certify.formats.tables.sheet import Cells, Row, Sheet, used
from certify.formats.text import SAMPLE
from certify.formats.values import HIGHEST_GRADE, are_distinct, are_iterations, has_digit, is_number, number_in
from certify.options import ReadOptions

OFFERS = ({"format": "lists"}, {"format": "sets"})
MOST_SLIPS = 2  # lines of another length, in a table of many
MOST_TITLES = 4  # lines above the lists


def read(sheet: Sheet, options: ReadOptions, headed: bool) -> Qrels:
    """`headed` lines start with the query's id, and perhaps a colon."""
    rows = list(sheet.rows())
    titles = _titles(sheet, rows, options)
    for number, _ in rows[sheet.headed : titles]:
        sheet.remarks["the text above the lists was left out"].add(number)
    lines = rows[titles:]
    commas = {str(cell).endswith(",") for _, cells in lines for cell in cells[1:-1]}
    if headed and (commas == {True} or all(str(cells[0]).endswith(":") for _, cells in lines)):
        lines = [(number, _without_signs(cells)) for number, cells in lines]
    lists = (
        (number, cells[0] if headed else place, ((cell, 1) for cell in _documents(cells[headed:]) if cell != ""))
        for place, (number, cells) in enumerate(lines)
    )
    title, format = ("an adjacency list", "lists") if headed else ("a list of sets", "sets")
    qrels = replace(from_lists(lists, f"{title}, {sheet.kind}", options, sheet.unit), resolved={"format": format})
    qrels = qrels.resolving(header=options.header if titles > 1 else bool(titles))
    return qrels if headed or options.graph else replace(qrels, query_ids=None)


def is_adjacency_list(sheet: Sheet, options: ReadOptions, whole: bool = False) -> bool:
    """Whether lines of different lengths each start with a new id, which is no document of theirs."""
    rows = list(sheet.rows()) if whole else sheet.sample
    lines = [cells[: used(cells) or 1] for _, cells in rows[_titles(sheet, rows, options) :]]
    heads, lists = [str(cells[0]).removesuffix(":") for cells in lines], [_documents(cells[1:]) for cells in lines]
    items, lengths = list(chain.from_iterable(lists)), Counter(map(len, lines))
    are_ids = are_distinct(heads) and all(cell and isinstance(cell, str) for cell in heads + items)
    if options.blank or len(lengths) < 2 or not are_ids or 4 * sum(len({*own}) for own in lists) < 3 * len(items):
        return False
    if not whole and len(rows) == SAMPLE:
        return is_adjacency_list(sheet, options, whole=True)
    if (are_nodes := set(items) <= set(heads)) and 1 in lengths:  # networkx gives every node a line
        return True
    has_slips = len(lines) - max(lengths.values()) <= MOST_SLIPS and len(lines) > 5 * MOST_SLIPS
    is_a_table = has_slips or max(lengths) < 3 or are_judgements(lines)
    return not is_a_table and (are_nodes or all(map(has_digit, set(items)))) and not _may_be_sets(heads, lists)


def are_judgements(lines: Sequence[Cells]) -> bool:
    """Whether most lines have one length, and those have an iteration or end in a grade."""
    width, count = Counter(map(used, lines)).most_common(1)[0]
    full = [cells for cells in lines if used(cells) == width]
    lasts = {number_in(cells[width - 1]) for cells in full}
    has_grade = all(last is not None and last <= HIGHEST_GRADE for last in lasts) and 2 * len(lasts) <= count + 2
    return 2 * count > len(lines) and width > 2 and (has_grade or are_iterations(cells[1] for cells in full))


def are_results(outline: Outline) -> bool:
    """Whether lines of one length list ids, and none twice."""
    lists = [_documents(cells[1:]) for _, cells in outline.body]
    items = list(map(str, chain.from_iterable(lists)))
    are_large = all(map(_is_index, items)) and max(map(int, items), default=0) > HIGHEST_GRADE
    return all(map(are_distinct, lists)) and (are_large or not any(map(is_number, items)))


def read_results(outline: Outline, options: ReadOptions) -> Qrels:
    """They start with a query if the first ids are distinct text. Numbers in order may be queries or documents."""
    heads = outline.column(0)
    if are_distinct(heads) and all(map(_is_index, heads)) and heads == sorted(heads, key=int):
        raise Undecided("a line may start with a query or with a document", *OFFERS)
    return read(outline.sheet, options, headed=are_distinct(heads) and not all(map(_is_index, heads)))


def _may_be_sets(heads: Sequence[str], lists: Sequence[Cells]) -> bool:
    """A first id may be a document if it is one elsewhere; a number, if it rises with its line or is in no order."""
    if not all(map(_is_index, chain(heads, *lists))):
        return bool({*heads} & (items := {*chain(*lists)})) and not items <= {*heads}
    lines = [[int(head), *map(int, own)] for head, own in zip(heads, lists, strict=True)]
    firsts, rest = [line[0] for line in lines], [item for line in lines for item in line[1:]]
    if max(firsts) - min(firsts) == len(firsts) - 1:  # they count the lines
        return False
    is_alike = min(rest) <= median(firsts) <= max(rest) and median(rest) < 4 * median(firsts)
    return (is_alike and firsts != sorted(firsts)) or all(line == sorted(line) for line in lines)


def _is_index(cell: object) -> bool:
    return str(cell).isdecimal() and str(cell).isascii() and len(str(cell)) < 20


def _without_signs(cells: Cells) -> Cells:
    """Makes plain ids of `q1: d1, d2`."""
    return [str(cells[0]).removesuffix(":"), *(str(cell).removesuffix(",") for cell in cells[1:])]


def _documents(cells: Cells) -> Cells:
    """Leaves out the blanks or -1 that fill the end of a row."""
    count = len(cells)
    while count and cells[count - 1] in ("", "-1"):
        count -= 1
    return cells[:count]


def _titles(sheet: Sheet, rows: Sequence[Row], options: ReadOptions) -> int:
    """Counts the first lines that have words where all the others have numbers, or at least digits."""
    if sheet.headed or options.header is not None or rows[0][1][0] == "":  # the last is the corner of pandas' header
        return int(sheet.headed or options.header is not False)
    for trait in (_is_index, has_digit):
        fits = [all(map(trait, _documents(own[1:]))) and (has_digit(own[0]) or used(own) > 1) for _, own in rows]
        count = max((place + 1 for place, fit in enumerate(fits) if not fit), default=0)
        if count <= min(MOST_TITLES, len(rows) // 2) and not any(fits[:count]):
            return count
    return 0
