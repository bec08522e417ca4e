"""Runs a trainer for a job: its starts, its time, and its checkpoint."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from certify.errors import OutputError
from certify.proof.arrays import Floats
from certify.proof.merging import Merged
from certify.questions import best_queries
from certify.questions.checkpoint import Checkpoint
from certify.questions.clock import Stop
from certify.questions.constructions import CONSTRUCTIONS, Unsuited
from certify.questions.job import Job, Stage
from certify.questions.reduction import unmerged
from certify.solvers import machine
from certify.solvers.constructions import starts

if TYPE_CHECKING:
    from certify.gpu.pairs import Pairs
    from certify.gpu.state import Trainer

Vectors = tuple[Floats, Floats]

# Training's share of the remaining time leaves some to Lemma 1.
SHARE = 0.8
# Float32 copies of the vectors that a search holds at once.
COPIES = 40
CHECKPOINT_SECONDS = 60.0
CODE_STARTS = 5  # in the race; later rounds try the others
# The SDP's vectors are a start only if they are dense and this few, as their principal axes are needed.
MOST_SDP_COORDINATES = 1000
# Vectors with a smaller margin are too fine for float32 to improve.
TRAINABLE = 1e-4
# Multiplications for the float64 search that follows when training finds no margin: about 15 s.
RESCUE_WORK = 2e10


def by_search(job: Job, dim: int, goal: float, patient: bool, effort: float = 1.0) -> Vectors | None:
    """Unless it is `patient`, it gives up after the race if no run has a margin."""

    def search(pairs: "Pairs") -> "Trainer":
        from certify.gpu.search import Limits, Search

        rng = job.rng(dim, len(job.stages), job.checkpoint.resumptions if job.checkpoint else 0)
        limits = Limits(goal, lambda: job.clock.remaining, bool(job.options.time_limit), patient, effort)
        trainer = Search(pairs, dim, _starts(job, dim, rng), rng, limits)
        if (own := _given(job, job.merged, dim)) is not None:
            trainer.consider(own)
        if (held := job.embeddings.best(dim)) and held.margin > TRAINABLE:
            trainer.consider(np.pad(np.vstack(held.arrays()), ((0, 0), (0, dim - held.dim))))
        return trainer

    return _train(job, job.merged, dim, search, "annealing")


def by_recipe(job: Job, dim: int) -> Vectors | None:
    options, whole = job.options, unmerged(job.matrix)

    def recipe(pairs: "Pairs") -> "Trainer":
        from certify.gpu.baselines import LOSSES, Baseline

        start = _given(job, whole, dim)
        start = job.rng().normal(size=(sum(job.matrix.shape), dim)) if start is None else start
        return Baseline(pairs, LOSSES[options.method], start, options.steps or 0)

    return _train(job, whole, dim, recipe, f"Adam on the {options.method} loss")


def separate(job: Job, dim: int, effort: float) -> Vectors | None:
    """Any positive margin, by the float64 search of the sign rank."""
    from certify.solvers.rank import descent, separation

    matrix = job.merged.matrix
    if not separation.has_room(math.prod(matrix.shape), matrix.free) or dim > separation.MOST_DIMENSIONS:
        return None
    with job.stage("separation", SHARE / 2) as stage, machine.one_blas_thread():
        stage.method, S, budget = "Gauss-Newton", matrix.signs(), effort * RESCUE_WORK
        for step in descent.falling(S, dim, dim + 1, job.rng(dim), attempts=2):
            job.report(f"{step.wrong:,} pairs wrong")
            if step.wrong == 0 and step.vectors.shape[1] == dim:
                stage.stop = Stop.CONVERGED
                return step.vectors[: len(S)], step.vectors[len(S) :]
            if (budget := budget - step.work) < 0 or job.clock.stop:
                stage.stop = job.clock.stop or Stop.STALLED
                break
    return None


def _train(job: Job, merged: Merged, dim: int, build: Callable[["Pairs"], "Trainer"], method: str) -> Vectors | None:
    matrix, vectors = merged.matrix, None
    with job.stage("training", SHARE) as stage:
        if stop := job.clock.stop:
            stage.stop = stop
        elif (needed := 4.0 * COPIES * sum(matrix.shape) * dim) > machine.memory():
            stage.stop, stage.notes = Stop.TOO_LARGE, [f"training would need about {needed / 1e9:,.0f} GB of memory"]
        else:
            from certify.gpu import devices, pairs

            device = devices.resolve(job.options.device)
            with devices.running():
                trainer = build(pairs.Pairs(matrix.offsets, matrix.unlisted, device))
                _run(job, stage, trainer)
                stage.method, vectors = f"{method} on {device.type}: {trainer.status}", trainer.result()
    if vectors is None:
        return None
    vectors = best_queries.unit(np.nan_to_num(vectors.astype(np.float64)))
    return vectors[: matrix.shape[0]], vectors[matrix.shape[0] :]


def _run(job: Job, stage: Stage, trainer: "Trainer") -> None:
    checkpoint, saved, stop = job.checkpoint, time.monotonic(), None
    if checkpoint:
        checkpoint.restore(trainer)
    for _ in trainer.run():
        job.report(trainer.status)
        if stop := job.clock.stop:
            break
        if checkpoint and time.monotonic() - saved > CHECKPOINT_SECONDS:
            _save(checkpoint, trainer, stage)
            saved = time.monotonic()
    stage.stop = stop or (Stop.CONVERGED if trainer.converged else Stop.STALLED)
    if checkpoint:
        _save(checkpoint, trainer, stage)


def _save(checkpoint: Checkpoint, trainer: "Trainer", stage: Stage) -> None:
    """A full disk is no reason to throw the training away."""
    try:
        checkpoint.save(trainer)
    except OutputError as error:
        stage.notes = [f"the checkpoint was not kept: {error}"]


def _starts(job: Job, dim: int, rng: np.random.Generator) -> Iterator[Floats]:
    """The likeliest first, and then random ones and codes without end."""
    positives = job.merged.matrix.positives
    codes = starts.from_codes(positives, dim, rng)
    yield from codes[:1]
    yield starts.random(positives, dim, rng)
    if (widest := job.embeddings.best()) and dim < widest.dim <= MOST_SDP_COORDINATES:
        yield starts.widened(np.vstack(widest.arrays()), dim, rng)
    yield from codes[1:CODE_STARTS]
    if best_queries.work(job.merged.matrix.shape, dim) < 1e11:
        with suppress(Unsuited):
            lift = CONSTRUCTIONS["khatri-rao"](job, dim)
            yield starts.widened(np.vstack([lift.rows, lift.columns]), dim, rng)
    for turn in count():
        yield (
            codes[(CODE_STARTS + turn // 2) % len(codes)] if codes and turn % 2 else starts.random(positives, dim, rng)
        )


def _given(job: Job, merged: Merged, dim: int) -> Floats | None:
    """The user's vectors for the merged lines, in `dim` coordinates. Without queries, Lemma 1 supplies them."""
    if (given := job.initial) is None:
        return None
    documents = best_queries.unit(given.documents[merged.documents.kept])
    if given.queries is not None:
        queries = best_queries.unit(given.queries[merged.queries.kept])
    else:
        guesses = best_queries.unit(merged.matrix.positives @ documents)
        queries, _ = best_queries.improved(job, Stage(""), merged.matrix, guesses, documents)
    vectors = np.vstack([queries, documents])
    return vectors if vectors.shape[1] == dim else starts.widened(vectors, dim, job.rng())
