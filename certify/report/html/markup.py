"""Pieces of HTML. Text is escaped unless it is `Markup`, which only this module makes from text."""

import base64
import html
import io
import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import TYPE_CHECKING

from certify.report.numbers import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Markup(str):
    """HTML in which all text has been escaped."""


def joined(parts: Iterable[str], between: str = "") -> Markup:
    return Markup(between.join(part if isinstance(part, Markup) else _escaped(part) for part in parts))


def tag(name: str, *children: str, **attributes: str) -> Markup:
    """An element. `class_` stands for `class`."""
    return Markup(f"{_opening(name, attributes)}{joined(children)}</{name}>")


def prose(text: str) -> Markup:
    """A browser would break a line at the minus of 2e-12."""
    pieces = re.split(r"(\d[\d.]*e-\d+)", text)
    return joined(tag("span", piece, class_="whole") if place % 2 else piece for place, piece in enumerate(pieces))


def table(
    head: Sequence[str] | None,
    rows: Iterable[Sequence[str]],
    kinds: Sequence[str],
    notes: Sequence[str] = (),
    stacked: bool = False,
) -> Markup:
    """`kinds` has a CSS class for each column, and `notes` a remark under each row.

    On a narrow screen a table scrolls by itself or, if `stacked`, gives each cell a line and a label.
    """

    def line(cells: Sequence[str], name: str, note: str = "") -> Markup:
        labels = head if head and stacked and name == "td" else [""] * len(kinds)
        filled = (
            tag(name, cell, class_=kind, title=label) for cell, kind, label in zip(cells, kinds, labels, strict=True)
        )
        remark = note and tag("tr", tag("td", tag("div", note), colspan=str(len(kinds)), class_="note quiet"))
        return joined([tag("tr", *filled, class_="noted" * bool(note)), remark])

    heading = tag("thead", line(head, "th")) if head else ""
    lines = (line(row, "td", note) for row, note in zip_longest(rows, notes, fillvalue=""))
    return tag(
        "div",
        tag("table", heading, tag("tbody", joined(lines, "\n"))),
        class_="stacked scroll" if stacked else "scroll",
    )


def picture(figure: "Figure", description: str, caption: str, class_: str = "") -> Markup:
    """As an SVG image, which can run nothing and shares no ids with the page. The same figure gives the same bytes."""
    import matplotlib

    drawn = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "certify", "svg.image_inline": True, "svg.fonttype": "path"}):
        figure.savefig(drawn, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    source = Markup(f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}")
    image = _opening("img", {"src": source, "alt": description})
    return tag("figure", image, tag("figcaption", caption), class_=class_)


def _opening(name: str, attributes: dict[str, str]) -> Markup:
    listed = "".join(f' {key.rstrip("_")}="{joined([value])}"' for key, value in attributes.items() if value)
    return Markup(f"<{name}{listed}>")


def _escaped(text: str) -> str:
    return html.escape(printable(text))
