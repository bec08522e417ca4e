"""The stages that train, with their time and their checkpoint."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from certify.errors import OutputError
from certify.proof.arrays import Floats
from certify.proof.claims import Evidence
from certify.proof.witness import Witness
from certify.proof.witnesses.dimension.as_trained import AsTrained
from certify.questions.budget import Budget, Stop
from certify.questions.embedding import refitting
from certify.questions.embedding.checkpoint import Checkpoint
from certify.questions.embedding.plan import Costs
from certify.questions.embedding.relayed import Relayed
from certify.questions.embedding.starts import starts_for
from certify.questions.embedding.task import TRAINABLE, EmbeddingTask
from certify.questions.evidence import best_in, embedding_of, margin_of
from certify.questions.problem import Problem
from certify.questions.reduction import embedding_from, for_solvers, in_range
from certify.questions.stage import Outcome, Remark, Steps, run_stage
from certify.solvers import machine
from certify.solvers.arrays import Factors, Reals, unit
from certify.solvers.backend import CPU, Backend, Work
from certify.solvers.constructions import starts
from certify.solvers.training.engine import Halted, Trainer, Watch
from certify.solvers.training.neighbours import Prices
from certify.solvers.training.schedule import SCHEDULE
from certify.solvers.training.search import Limits, Search

# Of the time that its check and refitting leave, training takes this share. The float64 search takes half of it.
SHARE = 0.95
REFITTING_SHARE = 0.1  # the most for which time is set aside
# A checkpoint is due after these seconds, and after this multiple of the time that the last one took.
CHECKPOINT_SECONDS, CHECKPOINT_SPACING = 60.0, 20
# Vectors that would need more than this multiple of their coordinates are a worse start than random ones.
WIDENING = 4
# The work of the float64 search that follows when training finds no margin: about 10 s.
RESCUE_WORK = 1e10


def anneal(
    problem: Problem, known: Evidence, budget: Budget, task: EmbeddingTask, attempt: int = 0, effort: float = 1.0
) -> Outcome:
    def search(problem: Problem, known: Evidence, budget: Budget) -> Steps[Stop | None]:
        return annealing(problem, known, budget, task, attempt, effort)

    return run_stage("training", search, problem, known, budget)


def annealing(
    problem: Problem, known: Evidence, budget: Budget, task: EmbeddingTask, attempt: int = 0, effort: float = 1.0
) -> Steps[Stop | None]:
    """The default trainer. Until some vectors have a margin, a first attempt gives up after one round."""
    dim, held, checkpoint = task.dim, best_in(known, task.dim), task.checkpoint
    if attempt and checkpoint:  # the first attempt has taken over the stored state
        task = replace(task, checkpoint=replace(checkpoint, stored=None))

    def search_on(backend: Backend) -> Search:
        """A GPU's rates were measured against the usual machine, so only the CPU needs this machine's."""
        rng = problem.rng("training", dim, attempt, checkpoint.resumptions if checkpoint else 0)
        rates = Costs.of(matrix, dim).rates if backend is CPU else machine.USUAL_RATES
        without_margin = attempt > 0 or margin_of(held) > TRAINABLE
        limits = Limits(task.goal, lambda: budget.remaining, rates.training, timed, without_margin, effort)
        engine = backend.trainer(for_solvers(matrix), problem.options.rule, dim, _watch(budget), budget.remaining)
        return Search(engine, starts_for(problem, known, task, rng, SCHEDULE), rng, limits, SCHEDULE)

    def build(backend: Backend) -> Trainer:
        trainer = search_on(backend)
        if held and margin_of(held) > TRAINABLE and WIDENING * embedding_of(held).dim >= dim:
            vectors = np.vstack(embedding_of(held).unit_vectors(), dtype=np.float32)
            trainer.consider(np.pad(vectors, ((0, 0), (0, dim - vectors.shape[1]))), margin_of(held))
        if (own := _given(problem, budget, task)) is not None:
            trainer.consider(own)
        return trainer

    matrix, budget, timed = problem.merged.matrix, _own(problem, budget, dim), bool(problem.options.time_limit)
    if not budget.stop:
        work = math.inf if timed and task.goal > TRAINABLE else search_on(CPU).budget
        problem.backends.spend(Work.ANNEALING, work / machine.USUAL_RATES.training, budget.remaining)
    return _train(
        task, Work.ANNEALING, "annealing", build, partial(embedding_from, problem.merged), problem, known, budget
    )


def baseline(problem: Problem, known: Evidence, budget: Budget, task: EmbeddingTask) -> Outcome:
    """One of the paper's trainers, on a problem with nothing merged. Its finding is about the vectors as trained."""
    options, matrix, steps = problem.options, problem.matrix, problem.options.steps or 0

    def build(backend: Backend) -> Trainer:
        import torch

        from certify.gpu import baselines, pairs

        start = _given(problem, own, task)
        start = problem.rng("baseline").normal(size=(sum(matrix.shape), task.dim)) if start is None else start
        tiled = pairs.Pairs(matrix.offsets, matrix.unlisted, torch.device(backend.device), _watch(own))
        return baselines.Baseline(tiled, baselines.LOSSES[options.method], start, steps)

    def as_trained(vectors: Factors) -> Witness:
        return AsTrained(in_range(vectors.rows), in_range(vectors.columns))

    own = _own(problem, budget, task.dim).less(2 * Costs.of(matrix, task.dim).check(task.dim))
    step = Prices.of(CPU.trainer(for_solvers(matrix), options.rule, task.dim, _watch(own))).unlisted
    problem.backends.spend(Work.BASELINE, steps * step / machine.USUAL_RATES.training, own.remaining)
    search = partial(_train, task, Work.BASELINE, f"Adam on the {options.method} loss", build, as_trained)
    return run_stage("training", search, problem, known, own)


def project(problem: Problem, known: Evidence, budget: Budget, dim: int) -> Outcome:
    """In many dimensions a projection of the best margin's vectors often keeps a margin, before any training."""

    def search(problem: Problem, known: Evidence, budget: Budget) -> Steps[Stop]:
        yield Remark(method="a random projection of the best margin's vectors")
        if (widest := best_in(known)) and embedding_of(widest).dim > dim:
            queries, documents = (side.unit() for side in embedding_of(widest).vectors())
            whole = Factors(queries.dense, documents.dense, queries.sparse, documents.sparse)
            vectors = starts.projected(whole, dim, problem.rng("projection", dim))
            yield embedding_from(problem.merged, _sides(problem, vectors))
        return Stop.CONVERGED

    return run_stage("projection", search, problem, known, budget)


def separate(problem: Problem, known: Evidence, budget: Budget, dim: int, effort: float) -> Outcome:
    """Any positive margin, by the float64 search of the sign rank."""
    from certify.solvers.rank import descent, separation

    def search(problem: Problem, known: Evidence, budget: Budget) -> Steps[Stop | None]:
        yield Remark(method="Gauss-Newton")
        rows, work = matrix.offsets.shape[0], effort * RESCUE_WORK
        with machine.one_blas_thread():
            for step in descent.falling(matrix, dim, dim + 1, problem.rng("separation", dim), attempts=2):
                if step.wrong == 0 and step.vectors.shape[1] == dim:
                    yield embedding_from(problem.merged, Factors(step.vectors[:rows], step.vectors[rows:]))
                    return Stop.CONVERGED
                if budget.tick(f"{step.wrong:,} pairs wrong") or (work := work - step.work) < 0:
                    break
        return None

    if not separation.has_room(matrix := for_solvers(problem.merged.matrix), dim + 1):
        return Outcome()
    return run_stage("separation", search, problem, known, budget.share(SHARE / 2))


def _own(problem: Problem, budget: Budget, dim: int) -> Budget:
    """The trainer's time, which leaves enough for the check, and for refitting the queries and checking them again."""
    costs = Costs.of(problem.merged.matrix, dim)
    refit = refitting.seconds(costs, dim)
    checks = 2.5 if problem.options.quantize else 1.0
    after = checks * costs.check(dim) + (refit if refit < REFITTING_SHARE * budget.remaining else 0)
    return budget.less(min(after, budget.remaining / 2)).share(SHARE)


def _watch(budget: Budget) -> Watch:
    def watch() -> None:
        if budget.stop:
            raise Halted

    return watch


def _train(
    task: EmbeddingTask,
    work: Work,
    method: str,
    build: Callable[[Backend], Trainer],
    witness_from: Callable[[Factors], Witness],
    problem: Problem,
    known: Evidence,
    budget: Budget,
) -> Steps[Stop | None]:
    if budget.stop:
        return budget.stop
    trainer = Relayed(problem.backends, work, build)
    stop, trouble = _run(trainer, task.checkpoint, budget)
    vectors, status, backend, seen = trainer.result(), trainer.status, trainer.backend, trainer.seen
    unsaved = _save(task.checkpoint, trainer)
    del trainer  # its arrays make room for the checker's
    yield Remark(note=problem.backends.take_notes())
    yield Remark(f"{method}: {status}", trouble, backend, seen)
    yield Remark(note=unsaved)
    if vectors is not None:
        witness, vectors = witness_from(_sides(problem, vectors)), None
        yield witness
    return stop


def _run(trainer: Trainer, checkpoint: Checkpoint | None, budget: Budget) -> tuple[Stop, str]:
    """Why it stopped, and a note if memory ran out. The trainer keeps its best vectors however it ends."""
    due = time.monotonic() + CHECKPOINT_SECONDS
    if checkpoint:
        checkpoint.restore(trainer)
    try:
        for _ in trainer.run():
            if stop := budget.tick(trainer.status):
                return stop, ""
            if (now := time.monotonic()) > due:
                _save(checkpoint, trainer)
                due = now + max(CHECKPOINT_SECONDS, CHECKPOINT_SPACING * (time.monotonic() - now))
    except Halted:
        return budget.stop or Stop.TIME_LIMIT, ""
    except MemoryError:
        return Stop.TOO_LARGE, "memory ran out"
    if trainer.converged:
        return Stop.CONVERGED, ""
    return Stop.TIME_LIMIT if trainer.wants_time else Stop.STALLED, ""


def _sides(problem: Problem, vectors: Reals) -> Factors:
    count = problem.merged.matrix.shape[0]
    rows, columns = (unit(np.nan_to_num(side).astype(np.float64)) for side in (vectors[:count], vectors[count:]))
    return Factors(rows, columns)


def _save(checkpoint: Checkpoint | None, trainer: Trainer) -> str:
    """A full disk is no reason to throw the training away."""
    try:
        if checkpoint:
            checkpoint.save(trainer)
    except (OutputError, MemoryError) as error:
        return f"the checkpoint was not kept: {error}"
    return ""


def _given(problem: Problem, budget: Budget, task: EmbeddingTask) -> Floats | None:
    """The user's vectors for the merged matrix, in the task's dimension. Without queries, the best ones are taken."""
    if (given := task.initial) is None:
        return None
    merged, documents = problem.merged, unit(given.documents[problem.merged.documents.kept])
    if given.queries is not None:
        queries = unit(given.queries[merged.queries.kept])
    else:
        guesses = unit(merged.matrix.positives @ documents)
        queries, _, _ = refitting.best_queries(merged.matrix, guesses, documents, problem.options, budget)
    vectors = np.vstack([queries, documents])
    return vectors if vectors.shape[1] == task.dim else starts.widened(vectors, task.dim, problem.rng("init"))
