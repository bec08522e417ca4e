"""What in a table's values speaks against a reading. A veto never picks another one: the table is refused.

The vetoes against a system's run are in `runs`, and those against a matrix in `entries`.
"""

from collections.abc import Sequence

import numpy as np

from certify.formats import names as known
from certify.formats.columns import Column, distinct_pairs
from certify.formats.names import is_a, place_of
from certify.formats.qrels import Meaning
from certify.formats.refusals import Undecided
from certify.formats.runs import LEVELS, are_ranks
from certify.formats.tables import cell_lists, kinds
from certify.formats.tables.layouts import Layout, is_list
from certify.formats.tables.offers import refusal
from certify.formats.tables.outline import HEADER_OR_NOT, Outline
from certify.formats.values import SMALL, are_binary, are_iterations, are_numbers, is_number, listed, number_in
from certify.options import ReadOptions

MOST_VERDICTS = 8  # such as `Perfect`, `Good` and `Bad`, with a blank and a slip


def against_header(outline: Outline, layout: Layout, options: ReadOptions) -> str | None:
    """Known names are believed, unless listed objects have no id, or the grade may be in a column of unknown name."""
    names, name = outline.names, outline.names[layout.document]
    for place in (layout.document, *layout.negatives):
        if keys := cell_lists.unknown_keys(outline.column(place)):
            return f"the objects in {names[place]!r:.40} have no known field of ids, only {listed(keys)}"
    if layout.negatives or (is_a(known.POSITIVES, name) and is_list(name)):
        return None
    is_a_run = layout.meaning in (Meaning.SCORES, Meaning.DISTANCES)
    if layout.grade is not None and (options.top_k if is_a_run else not is_a(known.AMOUNT, names[layout.grade])):
        return None
    others = [at for at, name in enumerate(names) if at not in layout.places and not is_a(known.BESIDE, name)]
    if others and is_a(known.EDGE_START, names[layout.places[0]]) and not is_a(known.EDGE_END, name):
        return f"the query may be in {names[layout.places[0]]!r} or in {names[others[0]]!r:.40}"
    for place in others:
        if is_a(known.MAYBE_GRADE, names[place]) or _may_be_grades(outline, layout, place, options):
            return f"the column {names[place]!r:.40} has no known name, and may hold grades, ranks or scores"
    return None


def _may_be_grades(outline: Outline, layout: Layout, place: int, options: ReadOptions) -> bool:
    """Whole numbers above 0 change nothing, unless they are ranks or are cut. A few words may be verdicts."""
    if any(map(cell_lists.is_collection, cells := outline.column(place))):
        return any(map(cell_lists.holds_numbers, cells))
    has_numbers, words = any(map(is_number, cells)), {cell for cell in cells if isinstance(cell, str)}
    if not (has_numbers or 0 < len(words) <= MOST_VERDICTS):
        return False
    columns = outline.table([*layout.places, place]).columns
    if not has_numbers:
        return 1 < len(columns[place].values) <= MOST_VERDICTS
    queries, numbers = columns[layout.places[0]].codes, np.nan_to_num(columns[place].numbers)
    return bool(options.is_cut or numbers.min() <= 0 or (numbers % 1).any() or are_ranks(queries, numbers))


def check_form(
    outline: Outline, layout: Layout, columns: Sequence[Column], options: ReadOptions, may_be_a_matrix: bool
) -> None:
    """Raises Undecided if anything speaks against this standard form, which the `columns` have."""
    if may_be_a_matrix and not options.graph and _may_be_entries(columns, bool(outline.names)):
        raise refusal(outline, "it may be a matrix or a list of judgements", {"format": "dense"}, {"format": "qrels"})
    if outline.names and not _may_have_names(layout, outline.names, columns):
        raise refusal(outline, f"its columns {listed(outline.names)} are no known header")
    is_open = not (options.graph or options.min_grade is not None or layout.grade is None or layout.rank is not None)
    if is_open and (not outline.names or are_numbers(outline.names)) and _may_have_later_ids(columns):
        raise refusal(outline, "its first columns may not be the query and the document")
    first, last = columns[0], columns[-1]
    has_sizes = number_in(last.values[0]) == len(last.codes) - 1 > 4 and first.scale[0] == first.scale.max()
    if has_sizes and not outline.names and options.header is None:
        raise Undecided(f"{outline.sheet.unit} {outline.body[0][0]} may count the nodes and the edges", *HEADER_OR_NOT)


def _may_be_entries(columns: Sequence[Column], has_header: bool) -> bool:
    """Whether a narrow table has numbers after distinct names, or digits or fractions that are in no order."""
    first, second, *rest = columns
    if len(first.codes) < 2 or len(rest) > 2 or (len(rest) == 2 and are_iterations(second.values)):
        return False
    is_varied = bool(rest) and len(rest[-1].values) > 1
    has_entries = is_varied or (not rest and not second.is_distinct and kinds.fits_grade_scale(second))
    if first.is_distinct and ((has_header and has_entries) or all(are_binary(own.values) for own in columns[1:])):
        return True
    if not (first.is_distinct or kinds.fits_grade_scale(first) or kinds.has_fractions(first)):
        return False
    if not all(map(kinds.fits_grade_scale, columns[1:])):
        return False
    repeats = 4 * distinct_pairs(first.codes, columns[1 + len(rest) // 2].codes) < 3 * len(first.codes)
    return kinds.has_fractions(second) or repeats or (is_varied and not (np.diff(first.numbers) >= 0).all())


def _may_have_names(layout: Layout, names: Sequence[str], columns: Sequence[Column]) -> bool:
    """Whether no known name stands in another place. Under a header, TREC's second column must be constant."""
    query, document = place_of(known.QUERY, names), place_of(known.DOCUMENT, names)
    is_graded = layout.grade is None or not is_a(known.NO_GRADE + known.NEGATIVES + known.ORDER, names[layout.grade])
    has_subtopics = layout.document - layout.places[0] == 2 and len(columns[1].values) > 1 and not are_numbers(names)
    is_dated = any(is_a(known.DATE, names[place]) for place in layout.places[:2])
    are_in_place = query in (None, layout.query) and document in (None, layout.document)
    return are_in_place and is_graded and not (has_subtopics or is_dated)


def _may_have_later_ids(columns: Sequence[Column]) -> bool:
    """Whether years, times, row numbers or iterations come before numbers that may be the documents."""
    match columns:
        case [first, second, _, _] if not kinds.is_time(columns[3]):
            return len(second.values) > 2 and kinds.is_no_id(first)
        case [_, second, third] if are_iterations(second.values) or (kinds.is_time(second) and not second.is_numeric):
            return len(third.codes) > 1
        case [first, second, third] if kinds.is_whole(third) and third.scale.max() >= LEVELS:
            is_alike = third.scale.max() > SMALL and np.median(second.numbers) < 4 * np.median(third.numbers)
            is_later = is_alike or kinds.is_no_id(first) or kinds.is_date(second)
            return bool(is_later) and not kinds.is_rank(third, first)
    return False
