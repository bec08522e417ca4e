"""The default trainer: ever longer rounds, each of which compares new starts and gives the best of them a long run.

The temperature at which a run begins decides which optimum it falls into, and the best one differs from matrix to
matrix. So each start has its own, and keeps it in every later run. The plan follows counted operations, not seconds,
so a seed repeats its result unless time runs short.
"""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

import numpy as np

from certify.solvers.constructions.starts import widened
from certify.solvers.training.annealing import Annealing
from certify.solvers.training.engine import ABREAST, CLOSE, Array, Engine, Seen, State
from certify.solvers.training.neighbours import Prices, least_beta
from certify.solvers.training.schedule import Schedule, Start


@dataclass(frozen=True)
class Limits:
    goal: float  # a margin that is enough
    seconds: Callable[[], float]  # that are left
    rate: float  # operations in a second
    until_time_limit: bool  # whether to go on for as long as there is time
    without_margin: bool  # whether to go on after a round that finds no margin
    effort: float = 1.0  # the share of the usual budget


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A start, or the result of a run that descends from it."""

    vectors: Array
    beta: float
    settled: bool = False
    origin: object = field(default_factory=object)  # shared by all that descend from one start
    margin: float = -math.inf
    won_with: float = math.inf  # its margin at the end of the trials


class Search:
    def __init__(
        self, engine: Engine, starts: Iterator[Start], rng: np.random.Generator, limits: Limits, schedule: Schedule
    ) -> None:
        """`starts` gives the likeliest first, and never ends."""
        self.engine, self.starts, self.rng, self.limits, self.schedule = engine, starts, rng, limits, schedule
        self.backend, self._width = engine.backend, engine.width
        self.rounds, self.steps, self.wants_time = 0, 0, False
        self._best: _Candidate | None = None
        self._given: list[_Candidate] = []
        self._current: tuple[Annealing, int, list[_Candidate]] | None = None  # the runs, their steps, their starts
        self._reached: dict[object, float] = {}  # the best margin of each start
        self._finalists: set[object] = set()
        self._gain: float | None = None

        self._prices = prices = Prices.of(engine)
        usual = limits.effort * schedule.work(engine.matrix.offsets.shape, prices.mean_step(False) + prices.overhead)
        spare = math.inf if limits.until_time_limit else usual
        self._lists_only = (
            prices.lists_can_pay
            and self._width == 1
            and min(spare, limits.rate * limits.seconds()) < schedule.dense_steps * prices.unlisted
        )
        self._step = prices.mean_step(self._lists_only) + prices.overhead
        self.budget = max(usual, schedule.fewest_steps * self._step)
        self._spent = 0.0

    @property
    def margin(self) -> float:
        return self._best.margin if self._best else -math.inf

    @property
    def status(self) -> str:
        status = f"round {self.rounds}, step {self.steps:,}"
        return f"{status}, margin {self.margin:.6f}" if self.margin > 0 else status

    @property
    def converged(self) -> bool:
        return self.margin >= self.limits.goal

    @property
    def seen(self) -> Seen | None:
        if self.margin <= 0:
            return None
        close = sum(margin >= (1 - CLOSE) * self.margin for margin in self._reached.values())
        return Seen(self.engine.dim, self.margin, len(self._reached), len(self._finalists), close, self._gain)

    def consider(self, vectors: Array, margin: float | None = None, beta: float | None = None) -> None:
        """Takes unit vectors that count as they are, and that join the starts of the next round, the last first."""
        vectors = vectors.astype(np.float32)
        if margin is None:
            self.engine.confirm(vectors, margin := self.engine.one(vectors).margins()[0])
        self._given.append(_Candidate(vectors, beta or self.schedule.varied(self.engine.dim, 0), margin=margin))
        self._keep(self._given[-1])

    def run(self) -> Iterator[None]:
        """Yields after every step, or every few if they are quick."""
        schedule, limits = self.schedule, self.limits
        if self._current:
            yield from self._finish(1.0, stretch=False)
            self._given = [self._best] if self._best else []
        work, idle, before = min(schedule.first_round * self._step, self.budget), 0, 0.0
        while not self.converged:
            left = limits.rate * limits.seconds()
            if not limits.until_time_limit:
                left = min(left, self.budget - self._spent)
            last = left < (1 + schedule.growth) * work
            yield from self._round(max(left, self._step) if last else work, stretch=last and limits.until_time_limit)
            work *= schedule.growth
            self.rounds += 1
            self._gain = self.margin / before - 1 if before > 0 else None
            idle = idle + 1 if 0 < self.margin < before * (1 + schedule.least_gain) else 0
            before, self.wants_time = self.margin, last and limits.until_time_limit
            if last or (idle == 2 and not limits.until_time_limit) or (self.margin <= 0 and not limits.without_margin):
                return

    def result(self) -> Array | None:
        """The best unit vectors so far, those of an unfinished run included if there is room to measure them."""
        if self._current:
            with suppress(MemoryError):
                self._measured()
        return self._best.vectors if self._best else None

    def state(self) -> State:
        first_beta = self._best.beta if self._best else self.schedule.varied(self.engine.dim, 0)
        state = {"rounds": np.array(self.rounds), "first_beta": np.array(first_beta)}
        if self._best:
            state["best"] = self._best.vectors
        if self._current:
            run, steps, _ = self._current
            state |= {"runs": run.descent.vectors(), "betas": run.betas.astype(np.float32)}
            state |= {"steps": np.array(steps), "progress": np.array(run.progress)}
        return state

    def restore(self, state: State) -> None:
        self.rounds = max(int(state["rounds"]), 0)
        if "best" in state:
            self.consider(self._fitted(state["best"], 1)[0], beta=max(float(state["first_beta"]), 1.0))
        if "runs" in state:
            betas, steps, progress = state["betas"].reshape(-1, 2), int(state["steps"]), float(state["progress"])
            if not (len(betas) and betas.min() > 0 and steps > 0 and 0 <= progress < 2):
                raise ValueError("a run's schedule is out of range")
            kept = slice(max(self._width, ABREAST))  # a GPU may have had hundreds
            starts, betas = self._fitted(state["runs"], len(betas))[kept], betas[kept].astype(np.float64)
            run = Annealing(self.engine, starts, betas, progress, self._lists_only)
            origin = self._best.origin if self._best else object()  # they may all descend from one start
            self._current = run, steps, [*map(partial(_Candidate, origin=origin), starts, betas[:, 0].tolist())]

    def _round(self, work: float, stretch: bool) -> Iterator[None]:
        """Runs the trials, gives their winner a long run, and reheats the best vectors."""
        schedule, began = self.schedule, self._spent
        holder = self._best if self.margin > 0 else None
        finalist = yield from self._trials(schedule.trial_share * work)
        if holder and self.rounds and not holder.settled:
            behind = finalist.margin < (1 - CLOSE) * min(holder.won_with, holder.margin)  # in its own trials
            finalist = holder if behind else finalist
        another = holder or (self._best and self.margin > 0 and self._best.origin is not finalist.origin)
        reheating = schedule.reheating_share if another else 0.0
        left = max((1 - reheating) * work - (self._spent - began), work / 4)
        self._finalists.add(finalist.origin)
        yield from self._anneal([finalist], left / self._step, 1 - reheating, stretch)
        if reheating and self._best:
            self._finalists.add(self._best.origin)
            beta = schedule.for_trained(self.margin)
            yield from self._anneal([self._best], reheating * work / self._step, 1.0, stretch, beta)

    def _trials(self, work: float) -> Generator[None, None, _Candidate]:
        """Picks one start. The first trials take this much work, and the root of their number go on to the next.

        A settled start shows nearly all that it can do in its trial, and would beat a random one that a long run takes
        further. So it is not picked. If it stays the best, reheating completes it. Without the work for trials it goes
        before given vectors, unless they have no margin: reheating would never take those up.
        """
        schedule, steps = self.schedule, work / self._step
        affordable = min(round(math.sqrt(steps / schedule.trial_steps)), int(steps / schedule.shortest_trial))
        nearly_free = min(self._width, int(self._prices.overhead / (self._step - self._prices.overhead)))
        count = max(affordable, nearly_free) if affordable > 1 else 1
        runs, self._given, steps = self._given[-count:], [], work / self._price(count)
        for start in islice(self.starts, max(count - len(runs), 1)):
            runs.append(_Candidate(start.vectors.astype(np.float32), start.beta, start.settled))
        if count == 1:
            return max(runs, key=lambda own: (-math.inf < own.margin <= 0, own.settled))
        while len(runs) > 1:
            results = yield from self._anneal(runs, steps, 2 * schedule.trial_share)
            # A cold run without a margin shrinks every score, so a margin below zero says nothing.
            results.sort(key=lambda own: (own.settled, -max(own.margin, 0), own.beta))
            runs = [replace(own, won_with=own.margin) for own in results[: math.isqrt(len(runs))]]
            steps = work / 2 / self._price(len(runs))
        return runs[0]

    def _anneal(
        self, starts: list[_Candidate], steps: float, share: float, stretch: bool = False, beta: float = 0.0
    ) -> Generator[None, None, list[_Candidate]]:
        """Runs each from `beta` or else its own, within `share` of the time that is left.

        If memory runs out, the rest go one at a time.
        """
        # Given vectors may be far below what the dimension allows, and a run that ends too cold freezes early.
        expected = self.margin if self.steps else max(self.margin, self.schedule.assumed_margin)
        results, last = list[_Candidate](), self.schedule.last(expected)
        while (left := len(starts) - len(results)) and not self.converged:
            batches = math.ceil(left / self._width)
            batch = starts[len(results) :][: math.ceil(left / batches)]
            least = least_beta(self.engine, batch[0].vectors) if self._lists_only else 0.0
            betas = np.array([(first := max(beta or own.beta, least), max(last, 10 * first)) for own in batch])
            try:
                run = Annealing(self.engine, [self._filled(own.vectors) for own in batch], betas, 0.0, self._lists_only)
                self._current = run, math.ceil(steps), batch
                del run  # so that its memory is free for the next
                results += yield from self._finish(share / batches, stretch)
            except MemoryError:
                if self._width == 1:
                    raise
                self.result()  # keeps what the runs have reached
                self._width, self._current = 1, None
        return results or starts

    def _finish(self, share: float, stretch: bool) -> Generator[None, None, list[_Candidate]]:
        """If its steps would not fit in the time, the run cools faster. With `stretch` it may also cool more slowly."""
        assert self._current
        run, steps, _ = self._current
        seconds = share * self.limits.seconds() - self._prices.scan / self.limits.rate
        for taken, price in run.paced(math.inf if stretch else steps, seconds, self.limits.rate):
            self.steps, self._spent = self.steps + taken, self._spent + price
            yield
        results, self._current = self._measured(), None
        return results

    def _measured(self) -> list[_Candidate]:
        """Keeps the best of the current runs. If the engine turns out to be faulty, they are dropped."""
        assert self._current
        run, _, batch = self._current
        margins, vectors = np.array(run.descent.margins()), run.descent.vectors()
        try:
            self.engine.confirm(vectors[leader := int(margins.argmax())], margins[leader])  # NaN leads
        except ArithmeticError:
            self._current = None
            raise
        results = [
            replace(start, vectors=own, margin=margin)
            for start, own, margin in zip(batch, vectors, np.nan_to_num(margins, nan=-1.0).tolist(), strict=True)
        ]
        for result in results:
            self._keep(result)
        return results

    def _price(self, runs: int) -> float:
        """Returns the work of a step in each of so many runs. Those that go abreast share its overhead."""
        return runs * (self._step - self._prices.overhead) + math.ceil(runs / self._width) * self._prices.overhead

    def _keep(self, result: _Candidate) -> None:
        self._reached[result.origin] = max(result.margin, self._reached.get(result.origin, -math.inf))
        if result.margin > self.margin:
            self._best = result

    def _fitted(self, stored: Array, runs: int) -> list[Array]:
        """The run that stored them may have had the time for more dimensions, or for fewer."""
        count, dim = sum(self.engine.matrix.offsets.shape), self.engine.dim
        each = stored.reshape(runs, count, stored.shape[-1] if stored.shape[-2:-1] == (count,) else dim)
        return [(own if own.shape[1] == dim else widened(own, dim, self.rng)).astype(np.float32) for own in each]

    def _filled(self, start: Array) -> Array:
        """No gradient would ever move a coordinate that is zero in every vector."""
        return start if start[:, -1].any() else widened(start, start.shape[1], self.rng).astype(np.float32)
