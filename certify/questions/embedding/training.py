"""The stages that train: their starts, their time, and their checkpoint."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from certify.errors import OutputError
from certify.proof.arrays import Floats
from certify.proof.claims import Evidence
from certify.proof.witness import Witness
from certify.proof.witnesses.dimension.as_trained import AsTrained
from certify.questions.budget import Budget, Stop
from certify.questions.embedding import refitting
from certify.questions.embedding.checkpoint import Checkpoint
from certify.questions.embedding.constructions import CONSTRUCTIONS, Unsuited
from certify.questions.embedding.task import EmbeddingTask
from certify.questions.evidence import best_in, embedding_of, margin_of
from certify.questions.problem import Problem
from certify.questions.reduction import embedding_from, in_range
from certify.questions.stage import Outcome, Remark, Steps, run_stage
from certify.solvers import machine
from certify.solvers.arrays import Factors, unit
from certify.solvers.constructions import starts

if TYPE_CHECKING:
    from certify.gpu.pairs import Pairs
    from certify.gpu.state import Trainer

# Training's share of the remaining time leaves some to refitting the queries.
SHARE = 0.8
# Float32 copies of the vectors that a search holds at once.
COPIES = 40
CHECKPOINT_SECONDS = 60.0
CODE_STARTS = 5  # in successive halving; later rounds try the others
# The SDP's vectors are a start only if they are dense and this few, as their principal axes are needed.
MOST_SDP_COORDINATES = 1000
# Vectors with a smaller margin are too fine for float32 to improve.
TRAINABLE = 1e-4
# Multiplications for the float64 search that follows when training finds no margin: about 15 s.
RESCUE_WORK = 2e10


def anneal(
    problem: Problem, known: Evidence, budget: Budget, task: EmbeddingTask, attempt: int = 0, effort: float = 1.0
) -> Outcome:
    """The default trainer. Until some vectors have a margin, a first attempt gives up after successive halving."""
    dim, held, checkpoint = task.dim, best_in(known, task.dim), task.checkpoint
    if attempt and checkpoint:  # the first attempt has taken over the stored state
        task = replace(task, checkpoint=replace(checkpoint, stored=None))

    def build(pairs: "Pairs", budget: Budget) -> "Trainer":
        from certify.gpu.search import Limits, Search

        rng = problem.rng("training", dim, attempt, checkpoint.resumptions if checkpoint else 0)
        patient = attempt > 0 or margin_of(held) > TRAINABLE
        limits = Limits(task.goal, lambda: budget.remaining, bool(problem.options.time_limit), patient, effort)
        trainer = Search(pairs, dim, _starts(problem, known, budget, dim, rng), rng, limits)
        if (own := _given(problem, budget, task)) is not None:
            trainer.consider(own)
        if held and margin_of(held) > TRAINABLE:
            trainer.consider(
                np.pad(np.vstack(embedding_of(held).unit_vectors()), ((0, 0), (0, dim - embedding_of(held).dim)))
            )
        return trainer

    search = partial(_train, task, "annealing", build, partial(embedding_from, problem.merged))
    return run_stage("training", search, problem, known, budget.share(SHARE))


def baseline(problem: Problem, known: Evidence, budget: Budget, task: EmbeddingTask) -> Outcome:
    """One of the paper's trainers, on a problem with nothing merged. Its finding is about the vectors as trained."""
    options = problem.options

    def build(pairs: "Pairs", budget: Budget) -> "Trainer":
        from certify.gpu.baselines import LOSSES, Baseline

        start = _given(problem, budget, task)
        start = problem.rng("baseline").normal(size=(sum(problem.matrix.shape), task.dim)) if start is None else start
        return Baseline(pairs, LOSSES[options.method], start, options.steps or 0)

    def as_trained(vectors: Factors) -> Witness:
        return AsTrained(in_range(vectors.rows), in_range(vectors.columns))

    search = partial(_train, task, f"Adam on the {options.method} loss", build, as_trained)
    return run_stage("training", search, problem, known, budget.share(SHARE))


def separate(problem: Problem, known: Evidence, budget: Budget, dim: int, effort: float) -> Outcome:
    """Any positive margin, by the float64 search of the sign rank."""
    from certify.solvers.rank import descent, separation

    def search(problem: Problem, known: Evidence, budget: Budget) -> Steps[Stop | None]:
        yield Remark(method="Gauss-Newton")
        S, work = matrix.signs(), effort * RESCUE_WORK
        with machine.one_blas_thread():
            for step in descent.falling(S, dim, dim + 1, problem.rng("separation", dim), attempts=2):
                if step.wrong == 0 and step.vectors.shape[1] == dim:
                    yield embedding_from(problem.merged, Factors(step.vectors[: len(S)], step.vectors[len(S) :]))
                    return Stop.CONVERGED
                if budget.tick(f"{step.wrong:,} pairs wrong") or (work := work - step.work) < 0:
                    break
        return None

    matrix = problem.merged.matrix
    if not separation.has_room(math.prod(matrix.shape), matrix.free) or dim > separation.MOST_DIMENSIONS:
        return Outcome()
    return run_stage("separation", search, problem, known, budget.share(SHARE / 2))


def _train(
    task: EmbeddingTask,
    method: str,
    build: Callable[["Pairs", Budget], "Trainer"],
    witness_from: Callable[[Factors], Witness],
    problem: Problem,
    known: Evidence,
    budget: Budget,
) -> Steps[Stop | None]:
    matrix = problem.merged.matrix
    if budget.stop:
        return budget.stop
    if (needed := 4.0 * COPIES * sum(matrix.shape) * task.dim) > machine.memory():
        yield Remark(note=f"training would need about {needed / 1e9:,.0f} GB of memory")
        return Stop.TOO_LARGE
    from certify.gpu import devices, pairs

    device = devices.resolve(problem.options.device)
    with devices.running():
        trainer = build(pairs.Pairs(matrix.offsets, matrix.unlisted, device), budget)
        stop, trouble = _run(trainer, task.checkpoint, budget)
        status, vectors = trainer.status, trainer.result()
        del trainer  # its tiles make room for the checker's
    yield Remark(f"{method} on {device.type}: {status}", trouble)
    if vectors is not None:
        vectors = unit(np.nan_to_num(vectors.astype(np.float64)))
        yield witness_from(Factors(vectors[: matrix.shape[0]], vectors[matrix.shape[0] :]))
    return stop


def _run(trainer: "Trainer", checkpoint: Checkpoint | None, budget: Budget) -> tuple[Stop, str]:
    """Why it stopped, and what kept the checkpoint from being saved, if anything did."""
    saved, stop = time.monotonic(), None
    if checkpoint:
        checkpoint.restore(trainer)
    for _ in trainer.run():
        if stop := budget.tick(trainer.status):
            break
        if time.monotonic() - saved > CHECKPOINT_SECONDS:
            _save(checkpoint, trainer)
            saved = time.monotonic()
    return stop or (Stop.CONVERGED if trainer.converged else Stop.STALLED), _save(checkpoint, trainer)


def _save(checkpoint: Checkpoint | None, trainer: "Trainer") -> str:
    """A full disk is no reason to throw the training away."""
    try:
        if checkpoint:
            checkpoint.save(trainer)
    except OutputError as error:
        return f"the checkpoint was not kept: {error}"
    return ""


def _starts(problem: Problem, known: Evidence, budget: Budget, dim: int, rng: np.random.Generator) -> Iterator[Floats]:
    """The likeliest first, and then random ones and codes without end."""
    positives = problem.merged.matrix.positives
    codes = starts.from_codes(positives, dim, rng)
    yield from codes[:1]
    yield starts.random(positives, dim, rng)
    if (widest := best_in(known)) and dim < embedding_of(widest).dim <= MOST_SDP_COORDINATES:
        yield starts.widened(np.vstack(embedding_of(widest).unit_vectors()), dim, rng)
    yield from codes[1:CODE_STARTS]
    if refitting.work(problem.merged.matrix.shape, dim) < 1e11:
        with suppress(Unsuited):
            lift = CONSTRUCTIONS["khatri-rao"](problem, known, budget, dim)
            yield starts.widened(np.vstack([lift.rows, lift.columns]), dim, rng)
    for turn in count():
        yield (
            codes[(CODE_STARTS + turn // 2) % len(codes)] if codes and turn % 2 else starts.random(positives, dim, rng)
        )


def _given(problem: Problem, budget: Budget, task: EmbeddingTask) -> Floats | None:
    """The user's vectors for the merged matrix, in the task's dimension. Without queries, the best ones are taken."""
    if (given := task.initial) is None:
        return None
    merged, documents = problem.merged, unit(given.documents[problem.merged.documents.kept])
    if given.queries is not None:
        queries = unit(given.queries[merged.queries.kept])
    else:
        guesses = unit(merged.matrix.positives @ documents)
        queries, _, _ = refitting.best_queries(merged.matrix, guesses, documents, problem.options.solver, budget)
    vectors = np.vstack([queries, documents])
    return vectors if vectors.shape[1] == task.dim else starts.widened(vectors, task.dim, problem.rng("init"))
