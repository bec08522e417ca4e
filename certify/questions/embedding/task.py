"""What an embedding is wanted for, and where its training starts."""

import math
from dataclasses import dataclass

from certify.questions.embedding.checkpoint import Checkpoint
from certify.questions.embedding.initial import Initial

# Vectors with a smaller margin are too fine for float32 to improve.
TRAINABLE = 1e-4


@dataclass(frozen=True)
class EmbeddingTask:
    dim: int
    goal: float = math.inf  # a margin that is enough
    initial: Initial | None = None
    checkpoint: Checkpoint | None = None
