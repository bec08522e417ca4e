"""Paragraphs and tables, before they are laid out for a terminal or a page."""

from collections.abc import Sequence
from dataclasses import dataclass

# How every sentence and axis names a rule for the threshold.
UNDER = {
    "zero": "at threshold zero",
    "global": "with one threshold for all pairs",
    "per-query": "with a threshold for each query",
}


@dataclass(frozen=True)
class Table:
    """Columns past the given `alignments` go to the right. `notes` has some lines, or none, to follow each row."""

    head: Sequence[str] | None
    rows: Sequence[Sequence[str]]
    title: str = ""
    alignments: str = "<"
    notes: Sequence[str] = ()

    @property
    def sides(self) -> str:
        """One of < and > for each column."""
        return self.alignments.ljust(width := len(self.head or self.rows[0]), ">")[:width]


Part = str | Table
