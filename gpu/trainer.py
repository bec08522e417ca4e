"""Trains unit vectors in a given dimension for a large margin at threshold zero.

The sigmoid loss finds vectors that separate, and the soft maximum then widens their margin. Both are
minimised by L-BFGS in stages of doubling inverse temperature, so there is no learning rate.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from certify.gpu.lbfgs import MEMORY, minimise
from certify.gpu.losses import Objective, exponential, logistic

# Float32 copies of the vectors that a run holds at once, most of them in L-BFGS.
COPIES = 2 * MEMORY + 16
FIRST_BETA = 10.0
# Past this, float32 scores are too coarse for the exponent.
LAST_BETA = 1e5
# A stage ends after this many steps, or when WINDOW steps gain less than STALL / beta:
# the smoothing costs several times 1 / beta, so finer work would be lost in the next stage.
STAGE_STEPS = 400
WINDOW = 25
STALL = 0.01
# A run ends when a whole stage gains less than this share of the margin.
LEAST_GAIN = 2e-3


@dataclass(frozen=True, eq=False)
class Trained:
    """The best vectors of a run so far."""

    margin: float  # in float32, and negative until the vectors separate
    steps: int
    vectors: Tensor
    queries: int

    def arrays(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Unit queries and documents, on the host."""
        vectors = self.vectors.cpu().numpy().astype(np.float64)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors[: self.queries], vectors[self.queries :]


def train(positives: Any, dim: int, device: torch.device, rng: np.random.Generator) -> Iterator[Trained]:
    """One run from a random start on a CSR matrix. Yields after every step, and ends when it stalls."""
    count, size = positives.shape
    objective = Objective(positives, device)
    vectors = torch.tensor(_start(positives, dim, rng), dtype=torch.float32, device=device)
    # The loss is a mean over pairs, so a vector's gradient is inversely as large as its side.
    roots = vectors.new_tensor(np.sqrt(np.repeat([count, size], [count, size])))[:, None]
    best = Trained(-math.inf, 0, vectors, count)
    beta, terms, steps = FIRST_BETA, logistic, 0
    while beta <= LAST_BETA:
        before, losses = best.margin, []
        vectors = torch.nn.functional.normalize(vectors, dim=1)
        run = minimise(partial(objective, terms=terms, beta=beta), vectors, roots, first_step=1 / beta)
        for vectors, here in islice(run, STAGE_STEPS):
            steps += 1
            margin, kept = (here.margin, vectors) if here.margin > best.margin else (best.margin, best.vectors)
            yield (best := Trained(margin, steps, kept, count))
            losses.append(here.loss)
            if len(losses) > WINDOW and losses[-WINDOW - 1] - losses[-1] < STALL / beta:
                break
        if terms is exponential and best.margin < (1 + LEAST_GAIN) * before and beta * best.margin > 20:
            return
        terms = exponential if best.margin > 0 else logistic
        beta *= 2


def _start(positives: Any, dim: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Random documents, queries near the sum of their positives, and a bias that puts most scores below 0."""
    documents = rng.normal(size=(positives.shape[1], dim))
    queries = positives @ documents + 0.1 * rng.normal(size=(positives.shape[0], dim))
    vectors = np.vstack([queries, documents])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    vectors[: len(queries), 0], vectors[len(queries) :, 0] = -0.7, 0.7
    return vectors
