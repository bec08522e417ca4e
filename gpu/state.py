"""What the trainers exchange with the host: vectors, queries first, and the arrays of a checkpoint."""

from collections.abc import Iterator
from typing import Any, Protocol, TypeAlias

import torch
from numpy.typing import NDArray
from torch import Tensor

Array: TypeAlias = NDArray[Any]
State: TypeAlias = dict[str, Array]


class Trainer(Protocol):
    @property
    def status(self) -> str:
        """A few words on how it stands."""

    @property
    def converged(self) -> bool:
        """Whether it has done what it was asked to."""

    def run(self) -> Iterator[None]:
        """Yields after every step."""

    def result(self) -> Array | None:
        """The best vectors so far."""

    def state(self) -> State: ...

    def restore(self, state: State) -> None:
        """Raises LookupError, TypeError or ValueError if the state does not fit."""


def tensor_of(array: Array, device: torch.device) -> Tensor:
    return torch.tensor(array, dtype=torch.float32, device=device)
