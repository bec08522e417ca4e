"""Reads printed text a sentence or a table row at a time, and refuses any that it does not know."""

import re
from fractions import Fraction
from itertools import groupby
from types import SimpleNamespace

# In a pattern, INT and NUM capture a number exactly as it is printed.
_HOLES = {"INT": r"(\d+(?:,\d{3})*)", "NUM": r"(-?\d+(?:\.\d+)?(?:e[+-]?\d+)?)", "QUERIES": "quer(?:y|ies)"}


class Reader:
    """Patterns, each with a function that says if what it matched is true. A table's row reads `|cell|cell|`."""

    def __init__(self):
        self.checks = {}

    def knows(self, pattern):
        for hole, expression in _HOLES.items():
            pattern = pattern.replace(hole, expression)
        return lambda check: self.checks.setdefault(re.compile(f"(?:{pattern})(?: |$)"), check)

    def says(self, *sentences):
        """Headings, definitions and advice, which claim nothing."""
        for sentence in sentences:
            self.knows(re.escape(sentence))(lambda _: True)

    def read(self, text, **facts):
        """The patterns that the text holds. A check gets the facts, and may leave more for the next one."""
        seen, facts = set(), SimpleNamespace(**facts)
        for rest in _pieces(text):
            while rest:
                match = next(filter(None, (pattern.match(rest) for pattern in self.checks)), None)
                assert match, f"unknown sentence: {rest}"
                assert self.checks[match.re](facts, *map(number, match.groups())), f"false: {match[0]}\n{facts}\n{text}"
                seen.add(match.re)
                rest = rest[match.end() :]
        return seen

    def unseen(self, *seen):
        return sorted(pattern.pattern for pattern in self.checks.keys() - set().union(*seen))


def number(text):
    if text and re.fullmatch(_HOLES["INT"], text):
        return int(text.replace(",", ""))
    return Fraction(text) if text and re.fullmatch(_HOLES["NUM"], text) else text


def _pieces(text):
    """Each paragraph on one line, and each row. A note under a row is a sentence that follows it."""
    for block in text.strip("\n").split("\n\n"):
        for is_table, group in groupby(block.split("\n"), lambda line: line.startswith("  ")):
            lines = list(group)
            yield from _rows(lines) if is_table else [" ".join(lines)]


def _rows(lines):
    lines = re.sub(r"\n {8}(?=\S)", " ", "\n".join(lines)).split("\n")
    rows = [line for line in lines if not re.match(r" {6}\S", line)]
    used = "".join(
        "x" if any(row[place : place + 1].strip() for row in rows) else " " for place in range(max(map(len, rows)))
    )
    columns = [slice(*match.span()) for match in re.finditer("x+(?: x+)*", used)]
    for line in lines:
        yield f"|{'|'.join(line[column].strip() for column in columns)}|" if line in rows else line.strip()
