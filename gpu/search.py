"""The default trainer: successive halving of several starts, and then rounds that explore and deepen in turn.

The inverse temperature at which a run begins decides which optimum it falls into, and the best one differs from
matrix to matrix. So runs begin at several multiples of 1 / margin, and a warm restart keeps only a start's sturdy
structure. The plan follows counted operations, not seconds, so a seed repeats its result unless time runs short.
"""

import math
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from certify.gpu.annealing import Annealing
from certify.gpu.pairs import Pairs
from certify.gpu.state import Array, State, tensor_of

# Steps in the three rounds of successive halving, and then in the first that explores and the first that deepens.
FIRST, SECOND, FINAL, EXPLORE, DEEPEN = 150, 400, 1500, 800, 2500
# However large the matrix, the final round takes as many steps as this many operations buy, within these bounds.
FINAL_WORK, FEWEST_STEPS, ENOUGH_STEPS = 2e12, 400, 1200
# With fewer vectors than this, all those shrink with the root of their number, to this share at the least.
MANY_VECTORS, SHORTEST = 1200, 0.25
MOST_RUNS = 8
# Runs begin between the least beta and COLDEST / margin, and end at FROZEN / margin or LEAST_GROWTH times higher.
LEAST_BETA, COLDEST, FROZEN, LEAST_GROWTH = 12.0, 20.0, 600.0, 50.0
BLIND_BETA = 40.0  # while no margin is known
MELTING = 3.0  # a run that begins below MELTING / margin forgets much of its start
# The schedule treats smaller margins as this one: float32 scores are too coarse for a larger beta.
FINEST = 2e-3
# Below this margin the loss is ill-conditioned, and runs grow longer, to twice the usual at most.
NARROW = 0.04
# Operations for a whole search, about 20 s on two cores, and what the interpreter costs in each step.
BUDGET, OVERHEAD = 1e12, 2e7
# A larger matrix gets this many steps, up to a limit in operations: with fewer, a start that jams can survive.
HALVING_STEPS, LARGEST_BUDGET = 2600, 5e12
RATE, GPU_SPEED = 5e10, 30
# The search has stalled when a round of each kind gains less than this share of the margin.
LEAST_GAIN = 3e-3


@dataclass(frozen=True)
class Limits:
    goal: float  # a margin that is enough
    seconds: Callable[[], float]  # that are left
    endless: bool  # whether to go on past a stall, for as long as there is time
    patient: bool  # whether to go on if successive halving finds no margin
    effort: float = 1.0  # the share of the usual budget


class Search:
    def __init__(
        self, pairs: Pairs, dim: int, starts: Iterator[Array], rng: np.random.Generator, limits: Limits
    ) -> None:
        """`starts` gives the likeliest first, and never ends."""
        self.pairs, self.starts, self.rng, self.limits = pairs, starts, rng, limits
        self.best: Tensor | None = None
        self.margin, self.rounds, self.steps = -math.inf, 0, 0
        self._current: tuple[Annealing, int] | None = None
        self._given: list[Tensor] = []
        self._first_beta = BLIND_BETA  # of the run that found the best

        entries, vectors = pairs.entries, pairs.count + pairs.size
        self._shape = (vectors, dim)
        self._speed = 1 if pairs.device.type == "cpu" else GPU_SPEED
        self._cost = (6.0 * entries * (dim + 12) + 100.0 * vectors * dim) / self._speed
        self._width = max(1, min(MOST_RUNS, 2 * pairs.room // (entries + 4 * vectors * dim)))  # runs in one batch
        self._least_scale = min(max(math.sqrt(vectors / MANY_VECTORS), SHORTEST), 1.0)
        usual = min(max(BUDGET, HALVING_STEPS * self._cost), LARGEST_BUDGET)
        self._budget = min(limits.effort * usual, RATE * limits.seconds())

    @property
    def status(self) -> str:
        return f"round {self.rounds}, step {self.steps:,}" + f", margin {self.margin:.6f}" * (self.margin > 0)

    @property
    def converged(self) -> bool:
        return self.margin >= self.limits.goal

    def consider(self, vectors: Array) -> None:
        """Unit vectors that join the starts, and count as they are."""
        self._given.append(tensor_of(vectors, self.pairs.device))
        self._keep(self._given[-1][None], [BLIND_BETA])

    def run(self) -> Iterator[None]:
        """Yields after every step."""
        if self._current:
            yield from self._finish(*self._current, share=0.9)
        if self.rounds == 0 or self.best is None:
            yield from self._halve()
        while not self.converged and (self.limits.patient or self.margin > 0):
            before, growth = self.margin, min(1.3 ** (self.rounds - 1), 100) * self._scale
            if not (self.limits.endless or self._budget > self._cost * DEEPEN * growth):
                return
            yield from self._explore(round(EXPLORE * growth))
            yield from self._restart([self._best()], [self._beta_of_best()], round(DEEPEN * growth), 0.95)
            self.rounds += 1
            if not self.limits.endless and self.margin <= max(before, 0) * (1 + LEAST_GAIN):
                return

    def result(self) -> Array | None:
        """The best unit vectors so far, those of an unfinished run included."""
        if self._current:
            self._keep(self._current[0].vectors, self._current[0].betas[:, 0].tolist())
        return None if self.best is None else self.best.cpu().numpy()

    def state(self) -> State:
        state = {"rounds": np.array(self.rounds), "first_beta": np.array(self._first_beta)}
        if (best := self.result()) is not None:
            state["best"] = best
        if self._current:
            run, steps = self._current
            state |= {"runs": run.vectors.cpu().numpy(), "betas": run.betas.cpu().numpy()}
            state |= {"steps": np.array(steps), "progress": np.array(run.progress)}
        return state

    def restore(self, state: State) -> None:
        self.rounds = max(int(state["rounds"]), 0)
        if "best" in state:
            self._given.append(tensor_of(state["best"].reshape(self._shape), self.pairs.device))
            self._keep(self._given[-1][None], [float(state["first_beta"])])
        if "runs" in state:
            betas, steps, progress = state["betas"].reshape(-1, 2), int(state["steps"]), float(state["progress"])
            if not (len(betas) and betas.min() > 0 and steps > 0 and 0 <= progress < 2):
                raise ValueError("a run's schedule is out of range")
            vectors = tensor_of(state["runs"].reshape(len(betas), *self._shape), self.pairs.device)
            self._current = Annealing(self.pairs, vectors, tensor_of(betas, self.pairs.device), progress), steps

    def _halve(self) -> Iterator[None]:
        affordable = self._budget / (self._cost + OVERHEAD / self._width) / self._scale  # steps of single runs
        survivors = self._given + self._next_starts(min(0.27 * affordable / FIRST, MOST_RUNS))
        if len(survivors) > 1:
            survivors = yield from self._restart(
                survivors, [BLIND_BETA] * len(survivors), round(FIRST * self._scale), 0.35
            )
        if (places := min(int(0.33 * affordable / SECOND), max(self._width, 4))) > 1:
            # Few places go to different starts at one temperature, and more also to different temperatures.
            survivors = [
                survivors[place % min(len(survivors), places if places < 4 else 1 + places // 3)]
                for place in range(places)
            ]
            betas = [self._beta_of_best()] * places if places < 4 else self._betas(places)
            yield from self._restart(survivors, betas, round(SECOND * self._scale), 0.4)
        if not self.limits.patient and -math.inf < self.margin <= 0 < places - 1:
            return
        left = self._budget / (self._cost + OVERHEAD) / self._scale
        fewest = min(max(self.limits.effort * FINAL_WORK / self._cost, FEWEST_STEPS), ENOUGH_STEPS)
        steps = round(self._scale * min(max(left, fewest), FINAL if left > FINAL + DEEPEN else math.inf))
        yield from self._restart(
            [survivors[0] if self.best is None else self.best], [self._beta_of_best()], steps, 0.95
        )
        self.rounds = 1

    def _explore(self, steps: int) -> Iterator[None]:
        """Half fresh starts and half the best, perturbed, each at a temperature of its own."""
        runs = max(self._width, 2)
        if self.limits.endless or self._budget > self._cost * (runs * steps + DEEPEN):
            best = self._best()
            sizes = self.rng.uniform(0, 0.7, runs // 2) / math.sqrt(best.shape[1])
            perturbed = [best + tensor_of(self.rng.normal(0, size, best.shape), best.device) for size in sizes]
            betas = self.rng.permutation(self._betas(runs)) * self.rng.uniform(0.85, 1.15, runs)
            yield from self._restart(perturbed + self._next_starts(runs - len(perturbed)), list(betas), steps, 0.5)

    def _restart(
        self, starts: list[Tensor], betas: list[float], steps: int, share: float
    ) -> Generator[None, None, list[Tensor]]:
        """Anneals each from its beta, within `share` of the time that is left, and returns the results, best first."""
        results: list[tuple[float, Tensor]] = []
        batches = math.ceil(len(starts) / self._width)
        for batch in range(batches):
            if not self.converged:
                vectors = torch.stack(starts[batch::batches])
                ranges = [(first, max(self._last_beta(), LEAST_GROWTH * first)) for first in betas[batch::batches]]
                run = Annealing(self.pairs, vectors, vectors.new_tensor(ranges))
                margins = yield from self._finish(run, steps, share / (batches - share * batch))
                results += zip(margins, run.vectors, strict=True)
        return [vectors for _, vectors in sorted(results, key=lambda result: -result[0])] or starts

    def _finish(self, run: Annealing, steps: int, share: float) -> Generator[None, None, list[float]]:
        """If the steps would not fit in the time, the run cools faster: one that is cut short is worth little."""
        self._current, began, taken = (run, steps), time.monotonic(), 0
        seconds = share * self.limits.seconds()
        while run.progress < 1:
            spent = time.monotonic() - began
            hurried = (1 - run.progress) * spent / (taken + 3) / max(seconds - spent, 1e-9)
            run.step(max(1 / steps, min(hurried, 0.1)))
            taken, self.steps = taken + 1, self.steps + 1
            self._budget -= len(run.vectors) * self._cost + OVERHEAD
            yield
        self._current = None
        return self._keep(run.vectors, run.betas[:, 0].tolist())

    def _keep(self, runs: Tensor, first_betas: list[float]) -> list[float]:
        margins: list[float] = self.pairs.margins(runs).nan_to_num(-1.0).tolist()
        if (best := max(margins)) > self.margin:
            place = margins.index(best)
            self.margin, self.best, self._first_beta = best, runs[place].clone(), first_betas[place]
        return margins

    def _best(self) -> Tensor:
        assert self.best is not None
        return self.best

    def _next_starts(self, count: float) -> list[Tensor]:
        return [tensor_of(start, self.pairs.device) for start in islice(self.starts, max(int(count), 1))]

    @property
    def _scale(self) -> float:
        """Of all numbers of steps."""
        return max(self._least_scale, min(NARROW / max(self.margin, FINEST), 2.0) if self.margin > 0 else 0)

    def _guess(self) -> float:
        return max(self.margin, FINEST) if self.margin > 0 else NARROW

    def _betas(self, count: int) -> list[float]:
        return list(np.geomspace(LEAST_BETA, min(COLDEST / self._guess(), 500), 2 * count + 1)[1::2])

    def _last_beta(self) -> float:
        return FROZEN / self._guess() if self.margin > 0 else 0.0

    def _beta_of_best(self) -> float:
        """As the run that found it began, unless that would melt it."""
        return max(self._first_beta, MELTING / self._guess()) if self.margin > 0 else BLIND_BETA
