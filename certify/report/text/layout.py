"""Paragraphs and tables, laid out for a terminal."""

import textwrap
from collections.abc import Iterable

from certify.report.parts import Part, Table
from certify.report.text.certificate import table, wrapped

PROVED = "== Proved =="
MEASURED = "== Measured, not proved. Intervals are paired over the queries, at 95%. =="


def laid_out(parts: Iterable[Part]) -> str:
    return "\n\n".join(wrapped(part) if isinstance(part, str) else _aligned(part) for part in parts)


def _aligned(part: Table) -> str:
    lines = table([part.head, *part.rows] if part.head else part.rows, part.alignments)
    for place, note in enumerate(part.notes, bool(part.head)):
        lines[place] += note and f"\n{_indented(note)}"
    return "\n".join([wrapped(part.title), *lines] if part.title else lines)


def _indented(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=" " * 6, subsequent_indent=" " * 8, break_on_hyphens=False)
