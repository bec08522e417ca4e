"""Ids in a sentence, each with the first words of its text if an audit was given the texts."""

from collections.abc import Mapping, Sequence

from certify.report.numbers import printable, quoted

NAMED = 3  # ids in a list
LONGEST_TEXT = 70  # characters


def first_words(text: str) -> str:
    return printable(" ".join(text.split()), LONGEST_TEXT)


def named(name: str, texts: Mapping[str, str]) -> str:
    return f"{quoted(name)} ({first_words(texts[name])})" if texts.get(name) else quoted(name)


def listed(names: Sequence[str], texts: Mapping[str, str], more: int = 0) -> str:
    """Names the first few, on a line each if they have texts, and counts the rest together with so many `more`."""
    shown = (",\n" if texts else ", ").join(named(name, texts) for name in names[:NAMED])
    return f"{shown} and {rest:,} more" if (rest := len(names[NAMED:]) + more) else shown


def note_on(query: str, texts: Mapping[str, str], in_the_way: str) -> str:
    """Returns the lines under a query's row: its text, and the documents in its way, if it has either."""
    lines = (f"({first_words(texts[query])})" if texts.get(query) else "", in_the_way and f"in the way: {in_the_way}")
    return "\n".join(filter(None, lines))
