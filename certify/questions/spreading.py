"""Training on workers: restarts in one dimension, or the dimensions of a curve.

A worker gets what the job knows, and sends back embeddings, which are checked here. Whatever gets no sound answer is
trained here in the time that is left.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

from certify.errors import CertifyError
from certify.parallel.workers import WORKING_SHARE, leave_if_abandoned
from certify.proof.matrix import Matrix
from certify.proof.witness import Finding
from certify.proof.witnesses.margin.embedding import Embedding
from certify.proof.witnesses.margin.hull import HullWeights
from certify.questions import embed
from certify.questions.clock import Clock, Stop
from certify.questions.embeddings import Embedded, Embeddings
from certify.questions.initial import Initial
from certify.questions.job import WORKERS, Job, Role, Stage
from certify.questions.options import Options

# Waiting takes at most this share of the time, and leaves the rest for what the workers fail to do.
WAITING_SHARE = 0.9

Attempt = tuple[int, int]  # a dimension, and what to add to the seed


@dataclass(frozen=True, eq=False)
class _Known:
    """A job, as far as training needs it."""

    matrix: Matrix
    options: Options
    findings: dict[Role, Finding]
    embeddings: Embeddings
    stages: tuple[Stage, ...]  # their number seeds the search
    initial: Initial | None


def embed_in(job: Job, dim: int, goal: float = math.inf) -> None:
    """`embed.embed_in`, once on each worker. The first has the job's own seed, and the others the next ones."""
    if job.workers and job.checkpoint and job.checkpoint.resumptions:  # the checkpoint is only here
        with job.clock.share(0.5):
            embed.embed_in(job, dim, goal)
    restarts = job.workers.count if job.workers and embed.needs_training(job, dim, goal) else 0
    if not (restarts and _spread(job, [(dim, restart) for restart in range(restarts)], goal)):
        embed.embed_in(job, dim, goal)


def embed_in_each(job: Job, dims: Sequence[int]) -> None:
    """Here the dimensions rise, and each starts from the one before. On workers they run side by side."""
    attempts = [(dim, 0) for dim in dims if job.workers and embed.needs_training(job, dim)]
    answered = _spread(job, attempts, math.inf) if attempts else set()
    left = [dim for dim in dims if dim not in answered]
    for place, dim in enumerate(left):
        with job.clock.share(1 / (len(left) - place)):
            embed.embed_in(job, dim)


def _spread(job: Job, attempts: Sequence[Attempt], goal: float) -> set[int]:
    """Returns the dimensions that are done: a worker found vectors, or had the time to try."""
    workers, answered, dims = job.workers, dict[Attempt, list[Stage]](), {dim for dim, _ in attempts}
    assert workers
    options = replace(job.options, device=job.workers_device)
    known = _Known(job.matrix, options, dict(job.findings), copy(job.embeddings), tuple(job.stages), job.initial)

    def calls() -> Iterator[tuple[Attempt, Callable[..., Any]]]:
        for place, attempt in enumerate(attempts):
            turns = math.ceil((len(attempts) - place) / workers.count)
            yield attempt, partial(_attempt, *attempt, goal, WORKING_SHARE * job.clock.remaining / turns)

    with job.stage(WORKERS, WAITING_SHARE) as stage:
        job.report(f"0 of {len(attempts)} answered")
        with closing(workers.run(calls(), known, stopped=lambda: job.clock.stop)) as answers:
            for attempt, answer in answers:
                try:
                    answered[attempt] = _accept(job, answer)
                except Exception as error:  # an answer may be anything
                    stage.notes.append(f"no answer for dimension {attempt[0]} could be used: {error}")
                job.report(f"{len(answered)} of {len(attempts)} answered")
                if len(dims) == 1 and not embed.needs_training(job, attempt[0], goal):
                    break
        stage.method, stage.stop = f"{len(answered)} of {len(attempts)} answered", job.clock.stop or Stop.CONVERGED
        if stage.stop is Stop.TIME_LIMIT and len(answered) + len(stage.notes) < len(attempts):
            stage.notes.append("time ran out before every worker had answered")
    job.stages += [stage for attempt in sorted(answered) for stage in answered[attempt]]
    hurried = {attempt for attempt, stages in answered.items() if any(s.stop is Stop.TIME_LIMIT for s in stages)}
    return {dim for dim, restart in answered if job.embeddings.margin_in(dim) > 0 or (dim, restart) not in hurried}


def _attempt(dim: int, restart: int, goal: float, seconds: float, known: _Known) -> object:
    """Runs on a worker, and returns witnesses without what they were found to prove."""
    options = replace(known.options, seed=known.options.seed + restart)
    job = Job(known.matrix, options, Clock(max(seconds, 1e-9)), leave_if_abandoned)
    job.findings, job.stages = dict(known.findings), list(known.stages)
    job.embeddings, job.initial = copy(known.embeddings), known.initial
    embed.embed_in(job, dim, goal)
    old = set(known.embeddings.findings())
    witnesses = [finding.witness for finding in job.embeddings.findings() if finding not in old]
    return witnesses, [stage.record() for stage in job.stages[len(known.stages) :]]


def _accept(job: Job, answer: Any) -> list[Stage]:
    """Keeps the embeddings as the checker finds them, and returns the worker's stages."""
    if isinstance(answer, CertifyError):
        raise answer
    witnesses, stages = answer
    weights = {hull.embedding: hull.weights for hull in witnesses if isinstance(hull, HullWeights)}
    for given in (witness for witness in witnesses if not isinstance(witness, HullWeights)):
        embedding = Embedding(**{part.name: getattr(given, part.name) for part in fields(Embedding)})
        finding = embedding.check(job.matrix)
        hull = HullWeights(embedding, weights[given]).check(job.matrix) if given in weights else None
        job.embeddings.add(Embedded(embedding, finding, hull))
    return [Stage.of(record) for record in stages]
