"""The starts of the default trainer, each with the temperature that suits it."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from certify.proof.claims import Evidence
from certify.proof.witness import Finding
from certify.questions.embedding.task import TRAINABLE, EmbeddingTask
from certify.questions.evidence import best_in, embedding_of, narrowest
from certify.questions.problem import Problem
from certify.solvers.arrays import Reals
from certify.solvers.constructions import starts
from certify.solvers.training.schedule import Schedule, Start

# Where any margin will do, vectors in at most this multiple of the dimension are the likeliest start.
NEAR = 1.6
# The SDP's vectors are a start only up to this dimension, since their principal axes need them as a dense array.
MOST_SDP_COORDINATES = 1000


def starts_for(
    problem: Problem, known: Evidence, task: EmbeddingTask, rng: np.random.Generator, schedule: Schedule
) -> Iterator[Start]:
    """Yields the likeliest first, then small codes and random starts in turn, and random ones without end."""
    from certify.solvers.constructions.code_starts import on_a_code

    positives, dim = problem.merged.matrix.positives, task.dim
    biased, hot, cold = dim + problem.lift, schedule.varied(dim, 0), schedule.varied(dim, 1)

    def unbiased(start: Reals) -> Reals:
        """Starts spend a coordinate on a bias. Under a free threshold they are made with one more, and then lose it."""
        return starts.unbiased(start, positives.shape[0]) if problem.lift else start

    above = narrowest(known, TRAINABLE) if task.goal <= TRAINABLE else None
    if above and dim < embedding_of(above).dim <= NEAR * dim:
        yield Start(_narrowed(above, dim, rng), hot)
    if (code := on_a_code(positives, lambda: problem.matching, biased, rng)) is not None:
        yield Start(unbiased(code), cold, settled=True)
        del code
    codes = starts.from_codes(positives, biased, rng)
    for turn in count():
        if codes and turn != 1:  # the first two random starts, a hot and a cold one, come before the second code
            yield Start(unbiased(codes.pop(0)), cold, settled=True)
        yield Start(unbiased(starts.random(positives, biased, rng)), schedule.varied(dim, turn))
        if turn == 1 and (axes := principal_axes(known, dim, rng)) is not None:
            yield Start(axes, hot)


def principal_axes(known: Evidence, dim: int, rng: np.random.Generator) -> Reals | None:
    """Returns the best margin's vectors in their principal axes, if they are few enough to be held densely."""
    if (widest := best_in(known)) and dim < embedding_of(widest).dim <= MOST_SDP_COORDINATES:
        return _narrowed(widest, dim, rng)
    return None


def _narrowed(found: Finding, dim: int, rng: np.random.Generator) -> Reals:
    return starts.widened(np.vstack(embedding_of(found).unit_vectors()), dim, rng)
