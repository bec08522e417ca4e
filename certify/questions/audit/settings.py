"""What a user may choose for an audit, with its defaults. Loads nothing, so that `--help` can use it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from certify.errors import InputError
from certify.questions.options import QUANTIZATIONS, SOLVERS

THRESHOLDS = ("per-query", "zero")
SIMILARITIES = ("cosine", "dot")
TOP_K = 10


@dataclass(frozen=True)
class Settings:
    """`truncate` and `quantize` are a value, a list, or text with commas. None, "full" and "none" change nothing."""

    threshold: str = "per-query"
    similarity: str = "cosine"
    truncate: Any = None
    quantize: Any = None
    top_k: int = TOP_K
    lipschitz: float | None = None
    sample: int | None = None
    store_documents: bool | None = None
    solver: str = "auto"
    seed: int = 0
    time_limit: float | None = None

    def __post_init__(self) -> None:
        for name, choices in (("threshold", THRESHOLDS), ("similarity", SIMILARITIES), ("solver", SOLVERS)):
            _choice(name, getattr(self, name), choices)
        cuts = [int(cut) if isinstance(cut, str) and cut.isdecimal() else cut for cut in _listed(self.truncate)]
        tidy = {
            "truncate": tuple(dict.fromkeys(_number("truncate", cut, Integral, 1) for cut in cuts)),
            "quantize": tuple(
                dict.fromkeys(
                    None if q is None else _choice("quantization", q, QUANTIZATIONS) for q in _listed(self.quantize)
                )
            ),
            "top_k": _number("k", self.top_k, Integral, 1, 10_000, optional=False),
            "lipschitz": _number("the Lipschitz constant", self.lipschitz, Real, 1e-50, 1e50),
            "sample": _number("the sample", self.sample, Integral, 1),
            "store_documents": None if self.store_documents is None else bool(self.store_documents),
            "seed": _number("the seed", self.seed, Integral, 0, optional=False),
            "time_limit": _number("the time limit", self.time_limit, Real, 1e-9),
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        if len(self.truncate) * len(self.quantize) > 500:
            raise InputError("an audit takes at most 500 variants")


def _listed(values: object) -> list[Any]:
    items = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    parts = [part for item in items for part in (item.split(",") if isinstance(item, str) else [item])]
    parts = [part.strip() if isinstance(part, str) else part for part in parts]
    return [None if part in ("none", "full") else part for part in parts] or [None]


def _choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise InputError(f"there is no {name} {value!r}; choose from {', '.join(choices)}")
    return str(value)


def _number(name: str, value: Any, kind: type, least: float, most: float = math.inf, optional: bool = True) -> Any:
    """Python's own int or float, which JSON can hold, or None."""
    if value is None and optional:
        return None
    number: Any = value
    if not isinstance(value, kind) or isinstance(value, bool) or not least <= number <= most or number == math.inf:
        span = f"from {least:g} " + ("up" if most == math.inf else f"to {most:g}")
        raise InputError(f"{name} must be a {'whole ' * (kind is Integral)}number {span}, not {value!r}")
    return (int if kind is Integral else float)(number)
