"""The margin against the dimension, and the dimension that a wanted margin needs."""

import math

import numpy as np

from certify.proof.results import BestMargin
from certify.proof.target import thresholds
from certify.questions import limits, spreading
from certify.questions.job import Job

# A curve that is given neither dimensions nor a target has about this many, up to this one.
DEFAULT_POINTS, DEFAULT_LARGEST = 9, 128


def trace(job: Job) -> list[int]:
    """Embeds in the dimensions of the curve, and returns them."""
    options = job.options
    wanted = options.target_margin or options.keep
    dims = list(options.dims or (() if wanted else _default_dims(job)))
    with job.clock.share(0.5 if wanted else 1.0):
        limits.bound_in(job, dims)
        spreading.embed_in_each(job, [dim for dim in dims if dim >= job.bracket("sign_rank").lower])
    if wanted:
        dims = sorted({*dims, *_bisect(job)})
        limits.bound_in(job, dims)
    return dims


def _default_dims(job: Job) -> list[int]:
    first, last = job.bracket("sign_rank").lower, min(*job.merged.matrix.shape, DEFAULT_LARGEST)
    return sorted({round(dim) for dim in np.geomspace(first, max(first, last), DEFAULT_POINTS)})


def _bisect(job: Job) -> list[int]:
    """Doubles the dimension until one is enough, and then halves the interval. Returns all that it looked at."""
    best = BestMargin(**job.bracket("margin").summary())
    met, missed = thresholds(job.options.target_margin, job.options.keep, best)
    goal, widest = math.nextafter(float(met), math.inf), min(job.merged.matrix.shape)
    if best.upper < missed:
        return [widest]
    low = limits.largest_below(job, float(missed))
    seen = [low] if low else []
    while not job.clock.stop:
        high = job.embeddings.least_dimension(goal)
        if low >= widest or (high is not None and high <= low + 1):
            break
        doubled = min(max(2 * low, low + 2), widest)
        dim = doubled if high is None else min(doubled, (low + high) // 2)
        with job.clock.share(1 / (2 + math.log2(dim - low))):
            spreading.embed_in(job, dim, goal)
        seen.append(dim)
        low = dim if job.embeddings.margin_in(dim) < goal else low
    return [*seen, job.embeddings.least_dimension(goal) or widest]
