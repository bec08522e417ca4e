"""Tables in LaTeX that needs no package. Their cells are our own words and numbers, never a user's text."""

import re

from certify.report.parts import Table

NUMBER = re.compile(r"\d[\d,.]*(e[+-]?\d+)?")


def tabular(table: Table) -> str:
    head, *rows = (" & ".join(map(_cell, row)) + r" \\" for row in (table.head or (), *table.rows))
    columns = table.sides.translate(str.maketrans("<>", "lr"))
    return "\n".join(
        [rf"\begin{{tabular}}{{{columns}}}", r"\hline", head, r"\hline", *rows, r"\hline", r"\end{tabular}"]
    )


def _cell(text: str) -> str:
    if not NUMBER.fullmatch(text):
        return text
    return "$" + re.sub(r"e\+?(-?)0*(\d+)$", r" \\cdot 10^{\1\2}", text).replace(",", "{,}") + "$"
