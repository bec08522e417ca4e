"""What in a table's values speaks against a reading. A veto never picks another one: the table is refused.

The vetoes against a system's run are in `runs`, and those against a matrix in `entries`.
"""

from collections.abc import Sequence

import numpy as np

from certify.formats import names as known
from certify.formats.columns import Column, distinct_pairs
from certify.formats.names import is_a, place_of
from certify.formats.refusals import Undecided
from certify.formats.runs import LEVELS, are_ranks
from certify.formats.tables import cell_lists, kinds
from certify.formats.tables.layouts import Layout, is_list
from certify.formats.tables.offers import refusal
from certify.formats.tables.outline import HEADER_OR_NOT, Outline
from certify.formats.values import HIGHEST_GRADE, are_binary, are_iterations, are_numbers, is_number, listed, number_in
from certify.options import ReadOptions


def against_header(outline: Outline, layout: Layout, options: ReadOptions) -> str | None:
    """Known names are believed, unless listed objects have no id, or the grade may be in a column of unknown name."""
    names, name = outline.names, outline.names[layout.document]
    for place in (layout.document, *layout.negatives):
        if keys := cell_lists.unknown_keys(outline.column(place)):
            return f"the objects in {names[place]!r:.40} have no known field of ids, only {listed(keys)}"
    if layout.grade is not None or layout.negatives or (is_a(known.POSITIVES, name) and is_list(name)):
        return None
    others = [at for at, name in enumerate(names) if at not in layout.places and not is_a(known.NO_GRADE, name)]
    numeric = [place for place in others if any(map(is_number, outline.column(place)))]
    for place in others:
        may_matter = is_a(known.MAYBE_GRADE, names[place]) or any(map(cell_lists.holds_numbers, outline.column(place)))
        if place in numeric and not may_matter:  # numbers above 0 leave every pair a positive, unless they are cut
            columns = outline.table([*layout.places, *numeric]).columns
            queries, numbers = columns[layout.places[0]].codes, np.nan_to_num(columns[place].numbers)
            is_cut = options.top_k or options.min_grade is not None
            may_matter = bool(is_cut or numbers.min() <= 0 or are_ranks(queries, numbers, in_order=True))
        if may_matter:
            return f"the column {names[place]!r:.40} has no known name, and may hold grades, ranks or scores"
    return None


def check_form(
    outline: Outline, layout: Layout, columns: Sequence[Column], options: ReadOptions, may_be_a_matrix: bool
) -> None:
    """Raises Undecided if anything speaks against this standard form, which the `columns` have."""
    if may_be_a_matrix and not options.graph and _may_be_entries(columns, bool(outline.names)):
        raise Undecided("it may be a matrix or a list of judgements", {"format": "dense"}, {"format": "qrels"})
    if outline.names and not _may_have_names(layout, outline.names, columns):
        raise refusal(outline, f"its columns {listed(outline.names)} are no known header")
    if layout.grade is not None and layout.rank is None and _may_have_later_ids(columns):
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
    if first.is_distinct and ((has_header and is_varied) or all(are_binary(own.values) for own in columns[1:])):
        return True
    if not (first.is_distinct or kinds.is_digit(first) or kinds.has_fractions(first)):
        return False
    if not all(map(kinds.is_digit, columns[1:])):
        return False
    repeats = 4 * distinct_pairs(first.codes, columns[1 + len(rest) // 2].codes) < 3 * len(first.codes)
    return kinds.has_fractions(second) or repeats or (is_varied and not (np.diff(first.numbers) >= 0).all())


def _may_have_names(layout: Layout, names: Sequence[str], columns: Sequence[Column]) -> bool:
    """Whether no known name stands in another place. Under a header, TREC's second column must be constant."""
    query, document = place_of(known.QUERY, names), place_of(known.DOCUMENT, names)
    is_graded = layout.grade is None or not is_a(known.NO_GRADE + known.NEGATIVES + known.ORDER, names[layout.grade])
    has_subtopics = layout.document - layout.places[0] == 2 and len(columns[1].values) > 1 and not are_numbers(names)
    return query in (None, layout.query) and document in (None, layout.document) and is_graded and not has_subtopics


def _may_have_later_ids(columns: Sequence[Column]) -> bool:
    """Whether years, times, row numbers or iterations come before numbers that may be the documents."""
    match columns:
        case [first, second, _, _] if not kinds.is_time(columns[3]):
            return len(second.values) > 2 and kinds.is_no_id(first)
        case [_, second, third] if are_iterations(second.values):
            return len(third.codes) > 1
        case [first, second, third] if not (
            kinds.is_within(third, 1 - LEVELS, LEVELS - 1) or kinds.has_fractions(third)
        ):
            middle = np.median(third.numbers)
            is_alike = middle > HIGHEST_GRADE and second.is_numeric and np.median(second.numbers) < 4 * middle
            is_later = is_alike or kinds.is_no_id(first) or kinds.is_date(second)
            return bool(is_later) and not kinds.is_rank(third, first)
    return False
