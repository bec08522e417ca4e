"""Bounds as text, rounded so that they stay true."""

import json
import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction

from certify.errors import escaped

Exact = float | Fraction


def at_least(value: Exact, digits: int = 5) -> str:
    return _rounded(value, digits, ROUND_FLOOR)


def at_most(value: Exact, digits: int = 5) -> str:
    return _rounded(value, digits, ROUND_CEILING)


def digits_for(gap: float) -> int:
    """Enough significant digits to show a bracket of this relative width, from 5 to 8."""
    return min(max(5, 1 + math.ceil(-math.log10(max(gap, 1e-9)))), 8)


def gap_at_most(gap: float) -> str:
    return f"{at_most(100 * Fraction(gap), 2)}%" if gap >= 1e-5 else at_most(gap, 1)


def span(lower: object, upper: object) -> str:
    return f"{lower}" if lower == upper else f"{lower} to {upper}"


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def printable(text: object, limit: int | None = None) -> str:
    """Ids and stored notes come from other people, and must not reach a terminal as control codes."""
    shown = escaped(str(text))
    return shown if limit is None or len(shown) <= limit else shown[: limit - 3] + "..."


def quoted(name: str) -> str:
    """An id in a sentence."""
    return printable(json.dumps(printable(name, 44), ensure_ascii=False))


def _rounded(value: Exact, digits: int, rounding: str) -> str:
    exact = Fraction(value)
    result = Context(prec=digits, rounding=rounding).divide(Decimal(exact.numerator), Decimal(exact.denominator))
    return f"{result:f}" if result == 0 or Decimal("1e-4") <= result < 10**9 else f"{result:e}"
