"""What the trainers exchange with the host, and what the default one asks of a back end. Vectors come queries first."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

from numpy.typing import NDArray

from certify.solvers.specified import Partial

Array: TypeAlias = NDArray[Any]
State: TypeAlias = dict[str, Array]
# Called between the tiles of a pass over all pairs. It raises `Halted` to abandon the pass.
Watch: TypeAlias = Callable[[], None]

# An engine without a better reason takes this many small runs at once.
ABREAST = 8
# Two starts agree if their margins are within this share.
CLOSE = 0.01


@dataclass(frozen=True)
class Seen:
    """What a search saw, from which to judge whether more time would help. It is measured, and proves nothing."""

    dim: int
    margin: float  # the best
    starts: int  # independent ones
    finalists: int  # those that got a long run, and not only a trial
    close: int  # those that agree with the best, itself included
    gain: float | None  # of the last whole round, as a share of the margin of the round before, if that had one

    def __post_init__(self) -> None:
        counts = 0 <= self.finalists <= self.starts < 10**9 and 0 <= self.close <= self.starts
        if not (counts and 0 <= (self.gain or 0) < 1e9):
            raise ValueError("these are not the figures of a search")


class Halted(Exception):
    """The vectors are still those of the last whole step."""


class Trainer(Protocol):
    @property
    def backend(self) -> str:
        """The name of what takes its steps."""

    @property
    def status(self) -> str:
        """A few words on how it stands."""

    @property
    def converged(self) -> bool:
        """Whether it has done what it was asked to."""

    @property
    def wants_time(self) -> bool:
        """Whether it ended only because nothing more would fit in the time."""

    @property
    def seen(self) -> Seen | None:
        """None unless it compares starts, and has found a margin."""

    def run(self) -> Iterator[None]:
        """Yields after every step, or every few if they are quick."""

    def result(self) -> Array | None:
        """The best vectors so far."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None:
        """Raises LookupError, TypeError or ValueError if the state does not fit."""


class Descent(Protocol):
    """The vectors of one or more runs on a back end, with their momentum."""

    def advance(self, betas: Array, momenta: Array) -> None:
        """Takes steps of `annealing.py`, and returns when they are done. `betas` is steps x runs."""

    def vectors(self) -> Array:
        """Runs x vectors x coordinates."""

    def margins(self) -> list[float]:
        """Over all pairs, in float32. Negative where a pair is wrong. This pass is never abandoned."""


class Listing(Protocol):
    """A single run whose steps can keep to a list of pairs. Under a free threshold, scores are taken from it."""

    def sample(self, which: Array) -> Array:
        """These vectors, where the next step will score them."""

    def levels(self) -> Array | None:
        """For each vector, the score at which a negative would weigh as much as all its pairs did in the last step."""

    def list_above(self, bars: Array, most: int) -> int | None:
        """Lists the matrix's own pairs, and the negatives that score above either vector's bar, and counts those.

        With more than `most` of them there is no list, and the result is None.
        """

    def drop_list(self) -> None: ...

    def drift(self) -> float:
        """The most that a vector's scores have changed since the list was made, or else in the last step.

        That is the root mean square over unrelated partners: a move counts whole along the stiff axis, and
        otherwise over the root of the dimension. The greatest move of a threshold is added.
        """


class Run(Descent, Listing, Protocol):
    pass


class Rates(NamedTuple):
    """What an engine's work costs in its dimension, as the operations that the usual machine does in that time.

    Plans follow these and not the clock, so that a seed repeats its result.
    """

    step: float  # however small it is
    vector: float  # that a step moves
    pair: float  # in a dense step
    own: float  # more for each pair that the matrix itself lists
    listed: float  # for a pair in a step on a list
    scanned: float  # for a pair in a pass that measures the margin or renews a list
    found: float  # more for each that enters the list
    sampled: float  # for a pair of the sample from which the host plans a list


class Engine(Protocol):
    """Trains vectors of one dimension for one matrix, under one rule for the threshold."""

    backend: str
    matrix: Partial
    dim: int
    rates: Rates
    room: float  # the bytes that a list may take

    @property
    def width(self) -> int:
        """How many runs to take at once."""

    def one(self, start: Array) -> Run: ...

    def several(self, starts: list[Array]) -> Descent: ...

    def confirm(self, vectors: Array, margin: float) -> None:
        """Raises ArithmeticError if a second opinion shows that the engine, which measured this margin, is faulty."""
