"""What the torch step and the fused one share: the runs' state on the device, and the loop that takes their steps."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.linalg import vecdot
from torch.nn.functional import normalize, pad

from certify.gpu import devices
from certify.gpu.devices import guarded, tensor_of
from certify.gpu.graphs import Replayed
from certify.solvers.constructions.starts import principal_axis
from certify.solvers.specified import Partial
from certify.solvers.training import thresholds, trial
from certify.solvers.training.annealing import soft_step
from certify.solvers.training.engine import Array, Engine, Halted, Rates, Watch
from certify.solvers.training.neighbours import Prices

# The steps in one CUDA graph.
REPLAYED = 16
# Runs go abreast until a step costs this many operations, 2 ms: the first rounds then take a small part of the budget.
STEP_WORK = 2e8
# The host must make their starts. These many take it about half a second.
MOST_RUNS, MOST_COORDINATES = 512, 2**24
# The coordinates of a piece of the fused step, whose pulls must fit a program's registers.
NARROWEST, WIDEST = 32, 128
# The share of the free memory that a list may take.
LIST_SHARE = 0.4


def in_pieces(dim: int) -> int:
    """The dimension, padded to one piece of the fused step or to several of the widest."""
    return max(NARROWEST, 1 << (dim - 1).bit_length()) if dim <= WIDEST else WIDEST * math.ceil(dim / WIDEST)


class DeviceEngine(ABC):
    library: ClassVar[str]
    coarse_until: float  # the beta up to which scores may be rounded to 11 bits
    bytes_per_coordinate: ClassVar[int]  # at the peak, for a single run

    def __init__(self, matrix: Partial, rule: str, dim: int, watch: Watch, device: torch.device, rates: Rates) -> None:
        self.matrix, self.rule, self.dim, self.watch, self.device, self.rates = matrix, rule, dim, watch, device, rates
        self.backend, (self.count, self.size) = f"{self.library}-{device.type}", matrix.offsets.shape
        self.room = LIST_SHARE * devices.free_memory(device)
        self.reference: Engine | None = None  # gives the second opinion

    @staticmethod
    def padded(dim: int) -> int:
        """The coordinates that are stored for each vector."""
        return dim

    @property
    def width(self) -> int:
        coordinates = (self.count + self.size) * self.padded(self.dim)
        return max(1, int(min(STEP_WORK / Prices.of(self).unlisted, MOST_COORDINATES / coordinates, MOST_RUNS)))

    def one(self, start: Array) -> "DeviceRuns":
        return self.several([start])

    @abstractmethod
    def several(self, starts: list[Array]) -> "DeviceRuns": ...

    def confirm(self, vectors: Array, margin: float) -> None:
        trial.confirm_on_host(self.matrix, self.rule, vectors, margin)
        self.second_opinion(partial(trial.confirm, vectors=vectors, margin=margin))

    def second_opinion(self, test: Callable[[Engine, Engine], None]) -> None:
        """Tests this engine against its reference. A lack of time or memory skips the test, and loses no vectors."""
        if self.reference:
            with suppress(Halted, MemoryError):
                self.watch()
                test(self, self.reference)


class DeviceRuns(ABC):
    """Tensors have the run as their first axis. A step changes them in place, so that a CUDA graph can replay it."""

    def __init__(self, engine: DeviceEngine, starts: list[Array]) -> None:
        def padded(array: Array) -> Tensor:
            return pad(normalize(tensor_of(array, engine.device), dim=-1), (0, engine.padded(engine.dim) - engine.dim))

        self.engine, self._free = engine, engine.rule != thresholds.ZERO
        self._soft_step = soft_step(engine.dim + self._free)
        self._vectors, self._axes = padded(np.stack(starts)), padded(np.stack([*map(principal_axis, starts)]))
        self._ahead = self._vectors.clone()  # where the next step scores them
        self._levels, self._thresholds = (torch.zeros_like(self._vectors[..., 0]) for _ in range(2))
        self._soft_maxima = self._vectors.new_zeros(len(starts))
        self._controls = self._vectors.new_zeros(REPLAYED, len(starts) + 1)  # each step's betas, and its momentum
        self._graphs = defaultdict[bool, Replayed](Replayed)  # for coarse scores, and for fine ones
        self._stepped = self._listed = False
        if self._free:
            first = thresholds.midway(engine.rule, *self._host_extremes())
            self._thresholds[:, : engine.count] = tensor_of(first, engine.device)
        self._anchor, self._threshold_anchor = self._vectors, self._thresholds.clone()

    @guarded()
    def advance(self, betas: Array, momenta: Array) -> None:
        """The whole schedule goes to the device at once, and the host waits only at the end."""
        schedule = tensor_of(np.column_stack([betas, momenta]), self.engine.device)
        for first in range(0, len(schedule), REPLAYED):
            part = schedule[first : first + REPLAYED]
            self._controls[: len(part)] = part
            fine = bool(betas[first : first + REPLAYED].max() > self.engine.coarse_until)
            steps = partial(self._steps, len(part), fine)
            if len(part) == REPLAYED and self._can_replay and not self._listed and devices.has_graphs(part.device):
                self._graphs[fine](steps)
            else:
                steps()
        devices.wait_for(self.engine.device)
        self._stepped = True

    @guarded()
    def vectors(self) -> Array:
        return self._vectors[..., : self.engine.dim].to("cpu", copy=True).numpy()

    @guarded()
    def margins(self) -> list[float]:
        return [*map(float, thresholds.margins(self.engine.rule, *self._host_extremes()))]

    @guarded()
    def sample(self, which: Array) -> Array:
        places = torch.from_numpy(which).to(self.engine.device)
        vectors = self._ahead[0, places, : self.engine.dim]
        if self._free:
            last = torch.where(places < self.engine.count, self._thresholds[0, places], -1.0)
            vectors = torch.column_stack([vectors, last])
        return vectors.cpu().numpy()

    def levels(self) -> Array | None:
        return self._levels[0].to("cpu", copy=True).numpy() if self._stepped else None

    @guarded()
    def list_above(self, bars: Array, most: int) -> int | None:
        self.drop_list()
        anchor = self._ahead.clone()
        if (length := self._make_list(tensor_of(bars, self.engine.device), most)) is not None:
            self._anchor, self._listed = anchor, True
            self._threshold_anchor.copy_(self._thresholds)
        return length

    def drop_list(self) -> None:
        self._anchor, self._listed = self._vectors, False

    @guarded()
    def drift(self) -> float:
        moves, axes = self._ahead - self._anchor, normalize(self._axes, dim=1)[:, None]
        squares = vecdot(moves, moves) / (self.engine.dim + self._free) + vecdot(moves, axes).square()
        return float(squares.max().sqrt() + (self._thresholds - self._threshold_anchor).abs().max())

    def _steps(self, count: int, fine: bool) -> None:
        for step in range(count):
            if self._free and not self._listed and step == count - 1:  # the drift is then that of one step
                self._threshold_anchor.copy_(self._thresholds)
            self._step(step, fine)

    def _host_extremes(self) -> tuple[Array, Array]:
        lowest, highest = self._extremes()
        return lowest.cpu().numpy(), highest.cpu().numpy()

    @property
    @abstractmethod
    def _can_replay(self) -> bool:
        """Whether a step without a list never waits for the host."""

    @abstractmethod
    def _step(self, step: int, fine: bool) -> None:
        """By that row of the controls, and on the list if there is one."""

    @abstractmethod
    def _extremes(self) -> tuple[Tensor, Tensor]:
        """Those of `thresholds.py`, as runs x queries."""

    @abstractmethod
    def _make_list(self, bars: Tensor, most: int) -> int | None:
        """That of `list_above`."""
