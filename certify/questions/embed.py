"""An embedding in a given dimension: construct or train, then give every query its best vector by Lemma 1."""

import math
from contextlib import suppress

from certify.errors import InputError
from certify.proof.witnesses.dimension.as_trained import AsTrained
from certify.questions import best_queries, training
from certify.questions.constructions import CONSTRUCTIONS, Unsuited, try_the_curve
from certify.questions.embeddings import Embedded
from certify.questions.job import Job, Role
from certify.questions.options import BASELINES
from certify.questions.reduction import in_range, unmerged

# Where Lemma 1 only adds brackets to vectors that are optimal already, it is run if that takes a few seconds.
OPTIONAL_WORK = 5e10
# `auto` tries a construction if its Lemma 1 step would take at most this much: a fraction of a second.
CONSTRUCTION_WORK = 5e8
# The share of the usual effort for a dimension in which the curve's margin is too fine to train from.
LAST_HOPE = 0.15


def embed_in(job: Job, dim: int, goal: float = math.inf) -> None:
    """Leaves the result in `job.embeddings`. `auto` stops early at the margin `goal`."""
    method = job.options.method
    if method in BASELINES:
        _by_recipe(job, dim)
    elif job.evidence.deciding(dim, "impossible"):
        return
    elif method in CONSTRUCTIONS:
        try:
            factors = CONSTRUCTIONS[method](job, dim)
        except Unsuited as reason:
            raise InputError(f"the method {method} {reason}") from reason
        job.embeddings.chosen = best_queries.polished(job, job.merged, factors.rows, factors.columns)
    else:
        _by_any_means(job, dim, goal)


def needs_training(job: Job, dim: int, goal: float = math.inf) -> bool:
    """The SDP's vectors are as good as its solver could make them. Elsewhere the fitting ones are only a start."""
    widest = job.embeddings.best()
    settled = widest is not None and widest.dim <= dim and job.bracket("margin").gap < 0.1
    return job.embeddings.margin_in(dim) < _within_reach(job, dim, goal) and not settled


def _within_reach(job: Job, dim: int, goal: float) -> float:
    return min(goal, job.margin_in(dim).upper * (1 - job.options.gap))


def _by_recipe(job: Job, dim: int) -> None:
    """On the matrix as read: copies of a line weigh in the loss, and a complement is another query to InfoNCE."""
    if vectors := training.by_recipe(job, dim):
        job.offer(Role.AS_TRAINED, AsTrained(*map(in_range, vectors)))
        job.embeddings.chosen = best_queries.polished(job, unmerged(job.matrix), *vectors)


def _by_any_means(job: Job, dim: int, goal: float) -> None:
    shape = job.merged.matrix.shape
    if needs_training(job, dim, goal):
        goal = _within_reach(job, dim, goal)
        _train(job, dim := min(dim, *shape), goal)
        _try_constructions(job, dim, goal)
    best = job.embeddings.best(dim)
    if best and best.hull is None and best_queries.work(shape, best.dim) <= OPTIONAL_WORK:
        _add(job, best_queries.polished(job, job.merged, *best.arrays()), replacing=best)


def _train(job: Job, dim: int, goal: float) -> None:
    """Close to the sign rank annealing tends to fail. There the curve comes first, and the float64 search after it."""
    close = dim <= job.bracket("sign_rank").lower + 1
    if close and job.embeddings.margin_in(dim) == 0:
        try_the_curve(job, dim)
    held = job.embeddings.margin_in(dim)
    hopeless = close and 0 < held <= training.TRAINABLE
    _polish(job, training.by_search(job, dim, goal, held > training.TRAINABLE, LAST_HOPE if hopeless else 1.0))
    if job.embeddings.margin_in(dim) <= min(training.TRAINABLE, goal) and not job.clock.stop:
        _polish(job, training.separate(job, dim, LAST_HOPE if hopeless else 1.0))
        if not hopeless or job.embeddings.margin_in(dim) > training.TRAINABLE or job.options.time_limit:
            _polish(job, training.by_search(job, dim, goal, patient=True))


def _try_constructions(job: Job, dim: int, goal: float) -> None:
    """The curves cost little at any size. The others are weaker than training, and are tried where that is cheap."""
    cheap = best_queries.work(job.merged.matrix.shape, dim) <= CONSTRUCTION_WORK
    for name, construct in CONSTRUCTIONS.items():
        reached = job.embeddings.margin_in(dim)
        if reached >= goal or (reached > 0 and job.clock.stop):
            return
        if cheap or (name == "trigonometric" and reached == 0):
            with suppress(Unsuited):
                factors = construct(job, dim)
                _polish(job, (factors.rows, factors.columns))


def _polish(job: Job, vectors: training.Vectors | None) -> None:
    if vectors:
        _add(job, best_queries.polished(job, job.merged, *vectors))


def _add(job: Job, found: Embedded | None, replacing: Embedded | None = None) -> None:
    if found:
        job.embeddings.add(found, replacing if replacing and found.margin >= replacing.margin * (1 - 1e-9) else None)
