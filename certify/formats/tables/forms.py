"""The standard forms of a table that neither an option nor its header describes."""

from collections.abc import Sequence

import numpy as np

from certify.formats import entries
from certify.formats.columns import Column
from certify.formats.names import INDEX, TIME, is_a
from certify.formats.qrels import Meaning, Qrels
from certify.formats.refusals import TOP_K, Undecided
from certify.formats.tables import dense, kinds, lists, pairs, vetoes
from certify.formats.tables.headers import WIDE
from certify.formats.tables.kinds import has_numbers, is_grade, is_level, is_rank, is_time
from certify.formats.tables.layouts import Layout
from certify.formats.tables.offers import refusal
from certify.formats.tables.outline import Outline, are_row_numbers
from certify.formats.tables.sheet import Misfit
from certify.formats.values import LEVEL, are_binary, are_iterations, are_numbers
from certify.options import ReadOptions

ONE_TOPIC = Layout(None, 0, 1, title="one topic's documents and grades")
TREC_RUN = Layout(0, 2, 4, 3, Meaning.SCORES, "a TREC run")
WIDEST = 8  # columns of any form but a matrix


def read(outline: Outline, options: ReadOptions) -> Qrels:
    """Reads an adjacency list, or a table whose rows all have one of the forms."""
    sheet, may_be_lists = outline.sheet, not outline.is_regular or outline.titles or outline.width >= WIDE
    if may_be_lists and lists.is_adjacency_list(sheet, options):
        return lists.read(sheet, options, headed=True)
    try:
        return _as_table(outline, options)
    except Misfit as misfit:
        if lists.is_adjacency_list(sheet, options, whole=True):  # its first lines were alike
            return lists.read(sheet, options, headed=True)
        if lists.are_judgements([cells for _, cells in outline.body]):
            raise
        raise Undecided(f"its lines differ in length ({misfit})", *lists.OFFERS) from misfit


def _as_table(outline: Outline, options: ReadOptions) -> Qrels:
    names, width = outline.names, outline.width
    loaded = outline.table(range(width)).columns if width <= WIDEST else {}
    has_corner = bool(names) and is_a(INDEX, names[0])  # as pandas and R leave it above the names of rows
    has_index = has_corner and width > 2 and are_row_numbers(outline.column(0))
    is_numeric = all(are_numbers(outline.column(place)) for place in range(width > 1, width))
    is_numeric &= not (options.graph and width == 2)
    if is_numeric and loaded and _is_a_matrix([*loaded.values()], bool(names), has_corner, has_index):
        return dense.read(outline, options)

    # Empty columns, row numbers and a column that is named as a time count in no form.
    places = [place for place, column in loaded.items() if any(column.values)][has_index:]
    places[2:] = [place for place in places[2:] if not (names and is_a(TIME, names[place]))]
    columns = [loaded[place] for place in places]
    if form := _form_of(columns, options.is_cut):
        layout = form.among(places)
        vetoes.check_form(outline, layout, columns, options, may_be_a_matrix=is_numeric and not has_index)
        qrels, numbers = pairs.read(outline, layout, options), list(map(outline.number_of, layout.places))
        return qrels.resolving(format="topic") if form is ONE_TOPIC else qrels.resolving(columns=numbers)

    is_wide = width >= WIDE and not _starts_as_trec(columns)
    if is_wide and not has_corner and lists.are_results(outline):
        if not options.top_k:
            raise refusal(outline, "its lines may list a system's results", TOP_K, *lists.OFFERS)
        return lists.read_results(outline, options)
    if is_numeric and (is_wide or has_corner or (names and width > 2 and loaded[0].is_distinct)):
        return dense.read(outline, options)
    raise refusal(outline, "it has no known header and none of the standard forms")


def _is_a_matrix(columns: Sequence[Column], has_header: bool, has_corner: bool, has_index: bool) -> bool:
    """Whether it holds 0 and 1 or signs alone, apart from names, or is labelled on both sides and holds no records."""
    first, *rest = columns
    if all(are_binary(column.values) for column in rest):
        return are_binary(first.values) or bool(rest and first.is_distinct and (has_header or len(columns) >= WIDE))
    if has_index:
        return not entries.are_records(np.nan_to_num(np.column_stack([column.numbers for column in rest])))
    return has_corner and first.is_distinct


def _form_of(columns: Sequence[Column], is_cut: bool) -> Layout | None:
    """Returns the first that fits. Where an option cuts the numbers, they need not be small."""
    match columns:
        case [_, levels] if all(LEVEL.fullmatch(str(cell)) for cell in levels.values):
            return ONE_TOPIC if "L0" in levels.values else None
        case [_, _]:
            return Layout(0, 1)
        case [_, documents, third] if is_time(third) and not is_time(documents):
            return Layout(0, 1, title="pairs with a time")
        case [queries, documents, third] if has_numbers(third):
            is_measure = is_cut or is_grade(third) or is_rank(third, queries) or kinds.is_count(third, documents)
            return Layout(0, 1, 2, meaning=Meaning.UNNAMED) if is_measure else None
        case [_, iterations, _, fourth] if len(iterations.values) == 1 and has_numbers(fourth):
            return Layout(0, 2, 3, meaning=Meaning.UNNAMED if is_cut else Meaning.GRADES)
        case [_, _, third, fourth] if is_time(fourth) and is_grade(third):
            return Layout(0, 1, 2, title="ratings with a time")
        case [queries, _, third, fourth] if is_rank(fourth, queries, beside=third):
            return Layout(0, 1, 2, 3, Meaning.SCORES)
        case [queries, _, third, fourth] if is_rank(third, queries, beside=fourth):
            return Layout(0, 1, 3, 2, Meaning.SCORES)
        case [_, second, documents, fourth] if is_grade(fourth) and kinds.is_subtopic(second, documents):
            return Layout(0, 2, 3)
        case [queries, _, _, fourth, fifth, *rest] if _starts_as_trec(columns):
            is_tagged = len(rest) == 1 and not has_numbers(rest[0])
            if fifth.is_numeric and (is_tagged or is_rank(fourth, queries, beside=fifth, in_order=not rest)):
                return TREC_RUN
            is_sampled = not rest and kinds.is_probability(fifth) and is_level(fourth)
            if is_sampled or all(is_time(column) or not has_numbers(column) for column in (fifth, *rest)):
                return Layout(0, 2, 3, title=f"TREC qrels with {'a probability' if is_sampled else 'remarks'}")
        case [_, documents, grades, methods, fifth] if kinds.is_probability(fifth) and not is_level(documents):
            return Layout(0, 1, 2, title="prels") if is_level(grades) and is_level(methods) else None
    return None


def _starts_as_trec(columns: Sequence[Column]) -> bool:
    """A matrix may have a column of zeros too, and then small entries or more zeros."""
    if len(columns) < 4 or not (are_iterations(columns[1].values) and columns[3].is_numeric):
        return False
    is_zero, third = columns[1].values[0] == "0", columns[2]
    return not (is_zero and (kinds.fits_grade_scale(third) or np.mean(third.numbers == 0) > 1 / 3))
