"""The default trainer: successive halving of several starts, and then rounds that explore and deepen in turn.

The inverse temperature at which a run begins decides which optimum it falls into, and the best one differs from
matrix to matrix. So runs begin at several multiples of 1 / margin, and a warm restart keeps only a start's sturdy
structure. The plan follows counted operations, not seconds, so a seed repeats its result unless time runs short.
"""

import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from certify.solvers.constructions.starts import widened
from certify.solvers.training.annealing import Annealing
from certify.solvers.training.engine import Array, Engine, State
from certify.solvers.training.neighbours import Prices, least_beta

# Steps in the three rounds of successive halving, and then in the first that explores and the first that deepens.
FIRST, SECOND, FINAL, EXPLORE, DEEPEN = 100, 300, 1500, 600, 2000
# However large the matrix, the final round takes as many steps as this many operations buy, within these bounds.
FINAL_WORK, FEWEST_STEPS, ENOUGH_STEPS = 5e11, 300, 1000
# With fewer vectors than this, all those shrink with the root of their number, to this share at the least.
MANY_VECTORS, SHORTEST = 1200, 0.25
# Successive halving compares this many starts, or as many as the engine takes at once, if the budget allows.
USUAL_STARTS = 8
# Beyond that number, each further round keeps one run in so many, and is twice as long.
CULLING = 4
# Runs begin between the least beta and COLDEST / margin, and end at FROZEN / margin or LEAST_GROWTH times higher.
LEAST_BETA, COLDEST, FROZEN, LEAST_GROWTH = 8.0, 20.0, 600.0, 50.0
# While no margin is known. A start that is colder can collapse: with many pairs wrong, the cheapest way to right them
# is to shrink every score to zero, and the documents then gather at one point and never spread again.
BLIND_BETA, BLIND_END = 12.0, 6000.0
CODE_BETA = 70.0  # a hotter run melts a large spherical code
MELTING = 3.0  # a run that begins below MELTING / margin forgets much of its start
# The schedule treats smaller margins as this one: float32 scores are too coarse for a larger beta.
FINEST = 2e-3
# Below this margin the loss is ill-conditioned, and runs grow longer, to twice the usual at most.
NARROW = 0.04
# Operations for a whole search, about 5 s on two cores.
BUDGET = 3e11
# The engine goes on without the host for up to so many operations, and up to this share of a run.
BURST, BURST_SHARE = 2e9, 1 / 8
# A larger matrix gets this many steps, up to a limit in operations. One that needs lists is too large for its starts
# to differ much.
HALVING_STEPS, LARGEST_BUDGET = 1500, 1.2e12
# With at most this many vectors on one side, their arrangement decides the margin, and finding it takes more steps.
FEW_VECTORS, ARRANGING_STEPS = 250, 12_000
# The hot part of a run wants this many dense steps. Where they would take over half the budget, it keeps to lists too.
HOT_STEPS = 120
# For estimates: that part's share of a run, and the steps that a list lasts in it and after it.
HOT_SHARE, HOT_LIFE, COLD_LIFE = 0.35, 6, 20
# With time to spare, a run that would take this share of its time takes all of it: no longer one could follow.
STRETCH = 0.25
# The search has stalled when a round of each kind gains less than this share of the margin.
LEAST_GAIN = 3e-3


@dataclass(frozen=True)
class Limits:
    goal: float  # a margin that is enough
    seconds: Callable[[], float]  # that are left
    rate: float  # operations in a second
    endless: bool  # whether to go on past a stall, for as long as there is time
    patient: bool  # whether to go on if successive halving finds no margin
    effort: float = 1.0  # the share of the usual budget


class Search:
    def __init__(self, engine: Engine, starts: Iterator[Array], rng: np.random.Generator, limits: Limits) -> None:
        """`starts` gives the likeliest first, and never ends."""
        self.engine, self.starts, self.rng, self.limits = engine, starts, rng, limits
        self.backend = engine.backend
        self.best: Array | None = None
        self.margin, self.rounds, self.steps = -math.inf, 0, 0
        self.wants_time = False
        self._current: tuple[Annealing, int] | None = None
        self._given: list[Array] = []
        self._aside: tuple[Array, float, float] | None = None
        self._code: tuple[Array, float] | None = None
        self._first_beta = BLIND_BETA  # of the run that found the best

        sides, prices, at_hand = engine.matrix.offsets.shape, Prices.of(engine), limits.rate * limits.seconds()
        self._shape, self._few = (sum(sides), engine.dim), min(sides) <= FEW_VECTORS
        self._width, self._overhead = engine.width, prices.overhead
        self._least_scale = min(max(math.sqrt(sum(sides) / MANY_VECTORS), SHORTEST), 1.0)
        dense, listing = prices.unlisted, prices.lists_can_pay and self._width == 1
        spare = at_hand if limits.endless and limits.effort == 1 else min(at_hand, limits.effort * LARGEST_BUDGET)
        self._sparing = listing and HOT_STEPS * dense > spare / 2
        hot, cold = (min(prices.listed(prices.usual, life), dense) for life in (HOT_LIFE, COLD_LIFE))
        self._cost = HOT_SHARE * (hot if self._sparing else dense) + (1 - HOT_SHARE) * cold if listing else dense
        self._measuring = prices.scan / limits.rate  # seconds
        steps = ARRANGING_STEPS if self._few else HALVING_STEPS
        usual = BUDGET if self._sparing else min(max(BUDGET, steps * self._cost), LARGEST_BUDGET)
        self._budget = min(limits.effort * usual, at_hand)

    @property
    def expected_work(self) -> float:
        """The operations up to the first stall: one round of each kind, within the budget, and the shortest run."""
        steps = self._least_scale * (USUAL_STARTS * (FIRST + SECOND + EXPLORE) + FINAL + DEEPEN)
        return max(min(steps * (self._cost + self._overhead / self._width), self._budget), FEWEST_STEPS * self._cost)

    @property
    def status(self) -> str:
        return f"round {self.rounds}, step {self.steps:,}" + f", margin {self.margin:.6f}" * (self.margin > 0)

    @property
    def converged(self) -> bool:
        return self.margin >= self.limits.goal

    def consider(self, vectors: Array, margin: float | None = None, first_beta: float = BLIND_BETA) -> None:
        """Unit vectors that join the starts, and count as they are."""
        self._given.append(vectors := vectors.astype(np.float32))
        self._keep(vectors, self._margin_of(vectors) if margin is None else margin, first_beta)

    def begin_on(self, code: Array, usual: float) -> None:
        """A start that a hot run would melt, and the margin to expect of others. It gets a cold run, first."""
        self._code = code.astype(np.float32), usual

    def run(self) -> Iterator[None]:
        """Yields after every step."""
        if self._current:
            yield from self._finish(*self._current, share=0.97)
        if self._code is not None and self.rounds == 0:
            yield from self._settle(*self._code)
        if self.rounds == 0 or self.best is None:
            yield from self._halve()
        while not self.converged and (self.limits.patient or self.margin > 0):
            before, growth = self.margin, min(1.3 ** (self.rounds - 1), 100) * self._scale
            if self.limits.endless:
                self.wants_time = self.limits.seconds() < FEWEST_STEPS / 10 * self._cost / self.limits.rate
                if self.wants_time:
                    return
            elif self._budget < self._cost * DEEPEN * growth:
                return
            yield from self._explore(round(EXPLORE * growth))
            yield from self._restart([self._best()], [self._beta_of_best()], round(DEEPEN * growth), 0.97)
            self.rounds += 1
            if not self.limits.endless and self.margin <= max(before, 0) * (1 + LEAST_GAIN):
                return

    def result(self) -> Array | None:
        """The best unit vectors so far, those of an unfinished run included if there is room to measure them."""
        if self._current:
            with suppress(MemoryError):
                self._measured(self._current[0])
        if self._aside:
            self._keep(*self._aside)
        return self.best

    def state(self) -> State:
        state = {"rounds": np.array(self.rounds), "first_beta": np.array(self._first_beta)}
        if self.best is not None:
            state["best"] = self.best
        if self._current:
            run, steps = self._current
            state |= {"runs": run.descent.vectors(), "betas": run.betas.astype(np.float32)}
            state |= {"steps": np.array(steps), "progress": np.array(run.progress)}
        return state

    def restore(self, state: State) -> None:
        self.rounds = max(int(state["rounds"]), 0)
        if "best" in state:
            self.consider(self._fitted(state["best"], 1)[0], None, float(state["first_beta"]))
        if "runs" in state:
            betas, steps, progress = state["betas"].reshape(-1, 2), int(state["steps"]), float(state["progress"])
            if not (len(betas) and betas.min() > 0 and steps > 0 and 0 <= progress < 2):
                raise ValueError("a run's schedule is out of range")
            kept = slice(max(self._width, USUAL_STARTS))  # a GPU may have had hundreds
            starts, betas = self._fitted(state["runs"], len(betas))[kept], betas[kept].astype(np.float64)
            self._current = Annealing(self.engine, starts, betas, progress, self._sparing), steps

    def _fitted(self, stored: Array, runs: int) -> list[Array]:
        """The run that stored them may have had the time for more dimensions, or for fewer."""
        count, dim = self._shape
        each = stored.reshape(runs, count, stored.shape[-1] if stored.shape[-2:-1] == (count,) else dim)
        return [(own if own.shape[1] == dim else widened(own, dim, self.rng)).astype(np.float32) for own in each]

    def _filled(self, start: Array) -> Array:
        """No gradient would ever move a coordinate that is zero in every vector."""
        return start if start[:, -1].any() else widened(start, start.shape[1], self.rng).astype(np.float32)

    def _settle(self, code: Array, usual: float) -> Iterator[None]:
        """Where dense steps must be spared, it replaces successive halving if it beats the `usual` margin.

        Very many of a code's pairs tie, and a list omits most of them. So a longer run, or a second, may be unstable,
        and a result that falls short is set aside.
        """
        self._code, before = None, (self.best, self.margin, self._first_beta)
        self._keep(code, self._margin_of(code), CODE_BETA)
        yield from self._restart([code], [CODE_BETA], round(SECOND * self._scale), 0.5)
        if self._sparing and self.margin > usual:
            self.rounds = 1
        elif self._sparing:
            self._aside = self._best(), self.margin, self._first_beta
            self.best, self.margin, self._first_beta = before

    def _halve(self) -> Iterator[None]:
        affordable = self._budget / (self._cost + self._overhead / self._width) / self._scale  # steps of single runs
        count = min(0.2 * affordable / FIRST, max(self._width, USUAL_STARTS))
        settled = count < 1 and self.margin > NARROW / 4  # with no time to compare starts, a good one will do
        survivors = [self._best()] if settled else self._given + self._next_starts(count)
        self._given = []
        if len(survivors) > 1 or count >= 1:
            starts, steps = survivors, round(FIRST * self._scale)
            survivors = yield from self._restart(starts, [BLIND_BETA] * len(starts), steps, 0.35)
            # A hot run melts a spherical code. Once there is a margin, the documents will not collapse in a colder one.
            if self.margin > NARROW and self._few:
                survivors = yield from self._restart(starts, [2 * BLIND_BETA] * len(starts), steps, 0.2)
        if (places := min(int(0.33 * affordable / SECOND), max(self._width, 4))) > 1:
            # Few places go to different starts at one temperature, and more also to different temperatures.
            survivors = [
                survivors[place % min(len(survivors), places if places < 4 else 1 + places // 3)]
                for place in range(places)
            ]
            betas = [self._beta_of_best()] * places if places < 4 else self._betas(places)
            steps = round(SECOND * self._scale)
            leaders = yield from self._restart(survivors, betas, steps, 0.4)
            while len(leaders) > USUAL_STARTS:
                leaders, steps = leaders[: len(leaders) // CULLING], 2 * steps
                leaders = yield from self._restart(leaders, [self._beta_of_best()] * len(leaders), steps, 0.3)
        if not self.limits.patient and -math.inf < self.margin <= 0 < places - 1:
            return
        left = self._budget / (self._cost + self._overhead) / self._scale
        fewest = min(max(self.limits.effort * FINAL_WORK / self._cost, FEWEST_STEPS), ENOUGH_STEPS)
        steps = round(self._scale * min(max(left, fewest), FINAL if left > FINAL + DEEPEN else math.inf))
        survivors = survivors[:1] if self.best is None else [self.best]
        yield from self._restart(survivors, [self._beta_of_best()], steps, 0.97)
        self.rounds = 1

    def _explore(self, steps: int) -> Iterator[None]:
        """Half fresh starts and half the best, perturbed, each at a temperature of its own."""
        runs = max(self._width, 2)
        at_hand = self.limits.rate * self.limits.seconds() / 2 if self.limits.endless else self._budget
        if at_hand > self._cost * (runs * steps + DEEPEN):
            best = self._best()
            sizes = self.rng.uniform(0, 0.7, runs // 2) / math.sqrt(best.shape[1])
            perturbed = [best + float(size) * self.rng.standard_normal(best.shape, np.float32) for size in sizes]
            betas = self.rng.permutation(self._betas(runs)) * self.rng.uniform(0.85, 1.15, runs)
            yield from self._restart(perturbed + self._next_starts(runs - len(perturbed)), list(betas), steps, 0.5)

    def _restart(
        self, starts: list[Array], betas: list[float], steps: int, share: float
    ) -> Generator[None, None, list[Array]]:
        """Anneals each from its beta, within `share` of the time that is left, and returns the results, best first.

        If memory runs out, the rest go one at a time.
        """
        results: list[tuple[float, Array]] = []
        while (left := len(starts) - len(results)) and not self.converged:
            batches = math.ceil(left / self._width)
            batch = slice(len(results), len(results) + math.ceil(left / batches))
            least = least_beta(self.engine, starts[batch][0]) if self._sparing else 0.0
            ranges = [(max(first, least), max(self._last_beta(), LEAST_GROWTH * first)) for first in betas[batch]]
            try:
                run = Annealing(
                    self.engine, [*map(self._filled, starts[batch])], np.array(ranges), sparing=self._sparing
                )
                results += yield from self._finish(run, steps, share / batches)
                del run  # before the next one is built
            except MemoryError:
                if self._width == 1:
                    raise
                self._width, self._current = 1, None
        return [vectors for _, vectors in sorted(results, key=lambda result: -result[0])] or starts

    def _finish(self, run: Annealing, steps: int, share: float) -> Generator[None, None, list[tuple[float, Array]]]:
        """If the steps would not fit in the time, the run cools faster: one that is cut short is worth little."""
        self._current, began = (run, steps), time.monotonic()
        seconds, spent, pace = share * self.limits.seconds() - self._measuring, 0.0, 0.0
        stretching = self.limits.endless and share > 0.9
        while run.progress < 1:
            # What is left, in steps like the last ones: those after the hot part are cheaper.
            cheaper = min(self._cost / run.prices.unlisted, 1) if run.awaits_lists else 1
            hurried = (1 - run.progress) * pace * cheaper / max(seconds - spent, 1e-9)
            advance = hurried if stretching and hurried > STRETCH / steps else max(hurried, 1 / steps)
            price, earlier = len(run.betas) * self._cost + self._overhead, run.steps
            self._budget -= run.step(min(advance, 0.1), int(min(BURST / price, BURST_SHARE / advance)) or 1)
            self.steps += (taken := run.steps - earlier)
            yield
            before, spent = spent, time.monotonic() - began
            pace += (spent - before - taken * pace) / max(min(run.steps + 2, 20), taken)
        results, self._current = self._measured(run), None
        return results

    def _measured(self, run: Annealing) -> list[tuple[float, Array]]:
        """Keeps the best of the runs. If the engine turns out to be faulty, they are dropped."""
        margins, vectors = np.array(run.descent.margins()), run.descent.vectors()
        try:
            self.engine.confirm(vectors[leader := int(margins.argmax())], margins[leader])  # NaN leads
        except ArithmeticError:
            self._current = None
            raise
        margins = np.nan_to_num(margins, nan=-1.0)
        self._keep(vectors[leader := int(margins.argmax())], float(margins[leader]), float(run.betas[leader, 0]))
        return list(zip(margins.tolist(), vectors, strict=True))

    def _margin_of(self, vectors: Array) -> float:
        self.engine.confirm(vectors, margin := self.engine.one(vectors).margins()[0])
        return margin

    def _keep(self, vectors: Array, margin: float, first_beta: float) -> None:
        if margin > self.margin:
            self.margin, self.best, self._first_beta = margin, vectors, first_beta

    def _best(self) -> Array:
        assert self.best is not None
        return self.best

    def _next_starts(self, count: float) -> list[Array]:
        return [start.astype(np.float32, copy=False) for start in islice(self.starts, max(int(count), 1))]

    @property
    def _scale(self) -> float:
        """Of all numbers of steps."""
        return max(self._least_scale, min(NARROW / max(self.margin, FINEST), 2.0) if self.margin > 0 else 0)

    def _guess(self) -> float:
        return max(self.margin, FINEST) if self.margin > 0 else NARROW

    def _betas(self, count: int) -> list[float]:
        return list(np.geomspace(LEAST_BETA, min(COLDEST / self._guess(), 500), 2 * count + 1)[1::2])

    def _last_beta(self) -> float:
        return FROZEN / self._guess() if self.margin > 0 else BLIND_END

    def _beta_of_best(self) -> float:
        """As the run that found it began, unless that would melt it."""
        return max(self._first_beta, MELTING / self._guess()) if self.margin > 0 else BLIND_BETA
