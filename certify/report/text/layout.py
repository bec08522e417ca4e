"""Paragraphs and tables, laid out for a terminal."""

import shutil
import textwrap
from collections.abc import Iterable, Sequence

from certify.report.parts import Part, Table
from certify.terminal import as_shown, width_of

PROVED = "== Proved =="
MEASURED = "== Measured, not proved. Intervals are paired over the queries, at 95%. =="


def laid_out(parts: Iterable[Part]) -> str:
    return "\n\n".join(wrapped(part) if isinstance(part, str) else _aligned(part) for part in parts)


def wrapped(paragraph: str) -> str:
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    return textwrap.fill(paragraph, width, break_on_hyphens=False, break_long_words=False)


def table(rows: Sequence[Sequence[str]], alignments: str = "<>><") -> list[str]:
    """Columns past the given alignments go to the right."""
    shown = [[as_shown(cell) for cell in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*shown, strict=True)]

    def padded(cell: str, width: int, alignment: str) -> str:
        return format(cell, f"{alignment}{width - width_of(cell) + len(cell)}")

    return [f"  {'  '.join(map(padded, row, widths, alignments.ljust(len(widths), '>')))}".rstrip() for row in shown]


def _aligned(part: Table) -> str:
    lines = table([part.head, *part.rows] if part.head else part.rows, part.alignments)
    for place, note in enumerate(part.notes, bool(part.head)):
        lines[place] += "".join(f"\n{_indented(line)}" for line in note.splitlines())
    return "\n".join([wrapped(part.title), *lines] if part.title else lines)


def _indented(text: str) -> str:
    return textwrap.fill(text, 100, initial_indent=" " * 6, subsequent_indent=" " * 8, break_on_hyphens=False)
