"""What the user settles where a file leaves it open."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from certify.errors import InputError
from certify.proof.matrix import MAX_SIDE


@dataclass(frozen=True)
class ReadOptions:
    """The command's reading options, checked. None stands for one that was not given."""

    format: str | None = None
    key: str | None = None
    columns: tuple[str, ...] | None = None
    blank: str | None = None
    min_grade: float | None = None
    graph: bool = False
    transpose: bool = False
    corpus: Path | None = None
    corpus_size: int | None = None
    unjudged: str | None = None
    ignore: Path | None = None

    @classmethod
    def checked(cls, given: dict[str, Any]) -> "ReadOptions":
        """From values that may be anything: a caller's keywords, or a stranger's record."""
        if unknown := given.keys() - _CHECKS.keys():
            raise InputError(f"{min(unknown)!r:.40} is no reading option; there are {', '.join(_CHECKS)}")
        accepted = {}
        for name, value in given.items():
            if value is not None:
                check, wanted = _CHECKS[name]
                accepted[name] = check(value)
                if accepted[name] is None:
                    raise InputError(f"{flag(name)} needs {wanted}, not {value!r:.60}")
        if {"corpus", "corpus_size"} <= accepted.keys():
            raise InputError("give either --corpus or --corpus-size")
        return cls(**accepted)

    def refuse(self, subject: str, *names: str) -> None:
        """An option that could have no effect is a sign that the input is not what the user thinks."""
        for name in names:
            if getattr(self, name) is not None:
                raise InputError(f"{flag(name)} does not apply to {subject}")

    def record(self) -> dict[str, Any]:
        """The options that were given, as JSON. Of other files only the name is kept."""
        given = {part.name: value for part in fields(self) if (value := getattr(self, part.name)) is not part.default}
        if self.columns:
            given["columns"] = list(self.columns)
        return {name: value.name if isinstance(value, Path) else value for name, value in given.items()}

    def __str__(self) -> str:
        """As they are typed."""
        words = []
        for name, value in self.record().items():
            spelled = ",".join(value) if name == "columns" else f"{value:.15g}" if name == "min_grade" else str(value)
            words += [flag(name)] if value is True else [flag(name), spelled]
        return shlex.join(words)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _switch(value: object) -> bool | None:
    return value if isinstance(value, bool) else None


def _columns(value: object) -> tuple[str, ...] | None:
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, Sequence) or not all(isinstance(part, str | Integral) for part in parts):
        return None
    names = tuple(str(part).strip() for part in parts)
    return names if len(names) in (2, 3) and all(names) and len(set(names)) == len(names) else None


def _blank(value: object) -> str | None:
    return "0" if str(value).lower() in ("0", "zero") else None


def _grade(value: Any) -> float | None:
    is_number = isinstance(value, Real)
    return float(value) if is_number and abs(value) < 1e300 else None


def _path(value: object) -> Path | None:
    return Path(value) if isinstance(value, str | os.PathLike) else None


def _size(value: object) -> int | None:
    return int(value) if isinstance(value, Integral) and 1 <= int(value) <= MAX_SIDE else None


# Each option's check, which gives None for a value that it refuses, and what it wants instead.
_CHECKS: dict[str, tuple[Any, str]] = {
    "format": (lambda value: _text(value) and value.lower(), "the name of a format"),
    "key": (_text, "a name"),
    "columns": (_columns, "QUERY,DOCUMENT or QUERY,DOCUMENT,GRADE, as distinct names or numbers from 1"),
    "blank": (_blank, "0"),
    "min_grade": (_grade, "a finite number"),
    "graph": (_switch, "True or False"),
    "transpose": (_switch, "True or False"),
    "corpus": (_path, "a path"),
    "corpus_size": (_size, f"a whole number from 1 to the limit of {MAX_SIDE:,}"),
    "unjudged": (lambda value: _text(value) if _text(value) in ("negative", "ignore") else None, "negative or ignore"),
    "ignore": (_path, "a path"),
}
