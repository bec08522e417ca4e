"""What a user may choose, with its defaults. Loads nothing, so that `--help` can use it."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from certify.errors import InputError

GAP = 1e-3
SOLVERS = ("auto", "scs", "clarabel", "mosek")
DEVICES = ("auto", "cpu", "cuda", "mps")
METHODS = ("auto",)


@dataclass(frozen=True)
class Options:
    dim: int | None = None
    gap: float = GAP
    solver: str = "auto"
    device: str = "auto"
    method: str = "auto"
    spectral: bool = False
    seed: int = 0
    time_limit: float | None = None

    def __post_init__(self) -> None:
        if self.dim is not None:
            self._number("dim", Integral, 0, 2**63, "the dimension must be a whole number from 1 up")
        if self.time_limit is not None:
            self._number("time_limit", Real, 0, math.inf, "the time limit must be a positive number of seconds")
        self._number("gap", Real, 0, 1, "the gap must be above 0 and below 1")
        self._number("seed", Integral, -1, math.inf, "the seed must be a whole number from 0 up")
        object.__setattr__(self, "spectral", bool(self.spectral))
        for name, choices in (("solver", SOLVERS), ("device", DEVICES), ("method", METHODS)):
            if getattr(self, name) not in choices:
                raise InputError(f"there is no {name} {getattr(self, name)!r}; choose from {', '.join(choices)}")

    def _number(self, name: str, kind: type, above: float, below: float, rule: str) -> None:
        """Also turns numpy's scalars into Python's, which JSON can hold."""
        value = getattr(self, name)
        if not isinstance(value, kind) or isinstance(value, bool) or not above < getattr(self, name) < below:
            raise InputError(f"{rule}, not {value!r}")
        object.__setattr__(self, name, (int if kind is Integral else float)(getattr(self, name)))
