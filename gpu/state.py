"""What the trainers exchange with the host, and what the default one asks of a device. Vectors come queries first."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
State: TypeAlias = dict[str, Array]
# Called between the tiles of a pass over all pairs. It raises `Halted` to abandon the pass.
Watch: TypeAlias = Callable[[], None]


class Halted(Exception):
    """The vectors are still those of the last whole step."""


class Trainer(Protocol):
    @property
    def status(self) -> str:
        """A few words on how it stands."""

    @property
    def converged(self) -> bool:
        """Whether it has done what it was asked to."""

    @property
    def wants_time(self) -> bool:
        """Whether it ended only because nothing more would fit in the time."""

    def run(self) -> Iterator[None]:
        """Yields after every step."""

    def result(self) -> Array | None:
        """The best vectors so far."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None:
        """Raises LookupError, TypeError or ValueError if the state does not fit."""


class Descent(Protocol):
    """The vectors of one or more runs on a device, with their momentum."""

    def step(self, betas: Array, momentum: float) -> None:
        """That of `annealing.py`, at an inverse temperature for each run."""

    def vectors(self) -> Array:
        """Runs x vectors x coordinates."""

    def margins(self) -> list[float]:
        """Over all pairs, in float32. Negative where a pair is wrong. This pass is never abandoned."""


class Listing(Protocol):
    """A single run whose steps can keep to a list of pairs."""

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
        otherwise over the root of the dimension.
        """


class Run(Descent, Listing, Protocol):
    pass


class Engine(Protocol):
    """A sparse matrix on a device. Its signs are the CSR matrix `offsets`, plus `unlisted`; a sign of 0 is free."""

    offsets: Any
    unlisted: int
    speed: float  # as a multiple of a CPU's
    singly: float  # the price of each coordinate of a listed pair, where one in a matrix product costs 6
    room: float  # the bytes that a list may take

    def width(self, dim: int) -> int:
        """How many runs to take at once."""

    def one(self, start: Array) -> Run: ...

    def several(self, starts: list[Array]) -> Descent: ...
