"""What the columns of a table mean, whatever kind of file holds it. `docs/inputs.md` states the rules.

An option is obeyed, or else a known header is believed, or else the table must have one of the standard `forms`.
Anything else is refused. The values may veto a reading (`vetoes`), and the table is then refused too.
"""

from dataclasses import replace

import numpy as np

from certify.errors import InputError
from certify.formats.arrays import from_numbers
from certify.formats.entries import MOST_FIELDS
from certify.formats.qrels import Meaning, Qrels
from certify.formats.refusals import showing
from certify.formats.tables import dense, forms, layouts, lists, pairs, vetoes
from certify.formats.tables.layouts import Layout
from certify.formats.tables.offers import refusal
from certify.formats.tables.outline import Outline, outline_of
from certify.formats.tables.sheet import Sheet, used
from certify.formats.values import are_binary, listed
from certify.options import DENSE, JUDGEMENTS, ReadOptions

_BY_POSITION = (*JUDGEMENTS, "trec", "beir", "training", "topic", "lists")  # formats that need no names
_BY_WIDTH = {2: Layout(0, 1), 3: Layout(0, 1, 2), 4: Layout(0, 2, 3)}


def read(sheet: Sheet, options: ReadOptions) -> Qrels:
    if not sheet.sample:
        raise InputError("it holds no judgements")
    if options.columns and options.format in DENSE:
        raise InputError(f"--columns picks from a list of judgements, and does not go with --format {options.format}")
    with showing(" ".join(map(str, cells[:30])) for _, cells in sheet.sample) as head:
        if options.format == "sets":
            qrels = lists.read(sheet, options, headed=False)
        else:
            qrels = _read(outline := outline_of(sheet, options), options)
            qrels = qrels if sheet.headed or "header" in qrels.resolved else qrels.resolving(header=bool(outline.names))
    return replace(qrels, head=head).noting(*sheet.notes())


def _read(outline: Outline, options: ReadOptions) -> Qrels:
    names, is_ordered = outline.names, outline.sheet.is_ordered
    if options.format in DENSE:
        return dense.read(outline, options)
    if options.columns:
        return pairs.read(outline, _chosen(outline, options.columns), options)

    layout = layouts.named(names) if outline.is_known else None
    layout = None if layout and options.format == "training" and outline.width > len(layout.places) == 2 else layout
    if layout and layouts.is_list(names[-1]) and outline.width == 2 < max(used(cells) for _, cells in outline.body):
        return lists.read(outline.sheet, replace(options, header=True), headed=True)  # as under `user,items`
    veto = layout and vetoes.against_header(outline, layout, options)
    if layout and not veto:
        return pairs.read(outline, layout, options)
    if options.format in _BY_POSITION and is_ordered:
        return _by_position(outline, options)
    if not veto and (layout := layouts.with_amount(names)) and not are_binary(outline.entries(1)):
        return pairs.read(outline, layout, options)
    if veto or not is_ordered:
        raise refusal(outline, veto or f"no query and document are known among its fields, {listed(names)}")
    return forms.read(outline, options)


def _chosen(outline: Outline, columns: tuple[str, ...]) -> Layout:
    if layout := layouts.chosen(columns, outline.names or [""] * outline.width):
        return layout
    has = f": {listed(outline.names)}" if outline.names else " and no header"
    raise InputError(f"--columns {','.join(columns)} does not fit: it has {outline.width} columns{has}")


def _by_position(outline: Outline, options: ReadOptions) -> Qrels:
    match options.format, outline.width:
        case "lists", width if width != 2 or not outline.is_regular:
            return lists.read(outline.sheet, options, headed=True)
        case "training", width if width > 2:
            layout = Layout(0, 1, negatives=tuple(range(2, width)))
        case "topic", 2 | 3:
            layout = forms.ONE_TOPIC
        case "trec", 6:
            layout = forms.TREC_RUN
        case format, 2 | 3 | 4 as width if format not in ("training", "topic"):
            layout = replace(_BY_WIDTH[width], meaning=Meaning.UNNAMED)
        case "pairs" | "triples", width if 1 < len(outline.body) <= MOST_FIELDS < width - 2:  # a field in each row
            fields = np.column_stack([column.numbers for column in outline.table(range(width)).columns.values()])
            return from_numbers(fields, f"a table {outline.sheet.kind}", options)
        case format, width:
            raise refusal(outline, f"--format {format} does not fit its {width} columns")
    return pairs.read(outline, layout, options)
