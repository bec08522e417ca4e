"""What a user may choose, with its defaults. Loads nothing, so that `--help` can use it."""

import math
from dataclasses import asdict, dataclass
from numbers import Integral, Real
from typing import Any

from certify.errors import InputError

GAP = 1e-3
SOLVERS = ("auto", "scs", "clarabel", "mosek")
DEVICES = ("auto", "cpu", "cuda", "mps")
BASELINES = ("sigmoid", "infonce")
METHODS = ("auto", *BASELINES, "vandermonde", "trigonometric", "simplex", "khatri-rao", "gaussian", "projection")
QUANTIZATIONS = ("float16", "int8", "int4", "binary")
STEPS = 100_000  # of a recipe, as in the paper
MOST_POINTS = 250  # of a curve, which leaves room in the file for those that a target adds


def worker_count(jobs: Any) -> int | None:
    if jobs is not None and (not isinstance(jobs, Integral) or isinstance(jobs, bool) or int(jobs) < 1):
        raise InputError(f"the number of jobs must be a whole number from 1 up, not {jobs!r}")
    return None if jobs is None else int(jobs)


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
    steps: int | None = None
    quantize: str | None = None
    dims: tuple[int, ...] = ()
    target_margin: float | None = None
    keep: float | None = None

    def __post_init__(self) -> None:
        if self.dim is not None:
            self._number("dim", Integral, 0, 2**63, "the dimension must be a whole number from 1 up")
        if self.time_limit is not None:
            self._number("time_limit", Real, 0, math.inf, "the time limit must be a positive number of seconds")
        self._number("gap", Real, 0, 1, "the gap must be above 0 and below 1")
        self._number("seed", Integral, -1, math.inf, "the seed must be a whole number from 0 up")
        object.__setattr__(self, "spectral", bool(self.spectral))
        for name, choices in (
            ("solver", SOLVERS),
            ("device", DEVICES),
            ("method", METHODS),
            ("quantize", (None, *QUANTIZATIONS)),
        ):
            if getattr(self, name) not in choices:
                raise InputError(
                    f"there is no {name} {getattr(self, name)!r}; choose from {', '.join(filter(None, choices))}"
                )
        self._settle_training()
        self._settle_curve()

    def record(self) -> dict[str, Any]:
        return asdict(self) | {"dims": list(self.dims)}

    def _settle_training(self) -> None:
        if self.dim is None and (self.method != "auto" or self.quantize):
            raise InputError("a method or a number format needs a dimension")
        if self.method in BASELINES:
            object.__setattr__(self, "steps", STEPS if self.steps is None else self.steps)
            self._number("steps", Integral, 0, 2**63, "the steps must be a whole number from 1 up")
        elif self.steps is not None:
            raise InputError(
                f"only the methods {' and '.join(BASELINES)} take a number of steps; the others stop by themselves"
            )

    def _settle_curve(self) -> None:
        dims = tuple(sorted({Options(dim).dim or 0 for dim in self.dims}))
        if len(dims) > MOST_POINTS or 0 in dims:
            raise InputError(f"a curve takes up to {MOST_POINTS} dimensions, each a whole number")
        object.__setattr__(self, "dims", dims)
        if self.target_margin is not None and self.keep is not None:
            raise InputError("give a target margin or a share to keep, not both")
        if self.target_margin is not None:
            self._number(
                "target_margin", Real, 0, math.nextafter(1, 2), "the target margin must be above 0, and at most 1"
            )
        if self.keep is not None:
            self._number("keep", Real, 0, 1, "the share to keep must be above 0 and below 1")
            object.__setattr__(
                self, "gap", min(self.gap, (1 - self.keep) / 2)
            )  # or no dimension could be proved enough

    def _number(self, name: str, kind: type, above: float, below: float, rule: str) -> None:
        """Also turns numpy's scalars into Python's, which JSON can hold."""
        value = getattr(self, name)
        if not isinstance(value, kind) or isinstance(value, bool) or not above < getattr(self, name) < below:
            raise InputError(f"{rule}, not {value!r}")
        object.__setattr__(self, name, (int if kind is Integral else float)(getattr(self, name)))
