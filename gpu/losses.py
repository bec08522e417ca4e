"""Smooth stand-ins for the margin, with their gradients, in tiles of queries.

With the violations x = -S * (U V') and an inverse temperature beta, each loss is log(sum of f(beta x)) / beta.
The gradient is two matrix products, so autograd is not needed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

# Scores in one tile. On a CPU the passes over it should stay in the cache; a GPU wants few launches.
TILE = {"cpu": 2**19, "mps": 2**24, "cuda": 2**26}
# Terms below exp(-30) of the largest count for nothing, and would make slow subnormal numbers.
NEGLIGIBLE = -30.0

# From beta x and its maximum, overwriting the first: (log of a scale, sum of f / scale, f' / scale).
Terms = Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]


def exponential(x: Tensor, top: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """f = exp makes the loss a soft maximum of the violations."""
    terms = x.sub_(top).clamp_(min=NEGLIGIBLE).exp_()
    return top, terms.sum(), terms


def logistic(x: Tensor, top: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """f = log(1 + exp), the sigmoid loss. It lets a few pairs stay wrong while the rest are sorted out."""
    x.clamp_(min=NEGLIGIBLE)
    return torch.zeros_like(top), torch.nn.functional.softplus(x).sum(), x.sigmoid_()


@dataclass(frozen=True)
class Evaluation:
    loss: float
    gradient: Tensor
    margin: float  # of the normalised vectors, in the device's precision


class Objective:
    """A loss of the stacked query and document vectors, which it normalises itself."""

    def __init__(self, positives: Any, device: torch.device) -> None:
        self.count, size = positives.shape
        height = max(1, TILE[device.type] // size)
        self.tiles = []
        for start in range(0, self.count, height):
            rows, columns = positives[start : start + height].nonzero()
            places = torch.from_numpy(rows.astype(np.int64) * size + columns).to(device)
            self.tiles.append((slice(start, min(start + height, self.count)), places))
        self.scores = torch.empty(min(height, self.count), size, dtype=torch.float32, device=device)

    def __call__(self, vectors: Tensor, terms: Terms, beta: float) -> Evaluation:
        lengths = torch.linalg.vector_norm(vectors, dim=1, keepdim=True)
        unit = vectors / lengths
        U, V = unit[: self.count], unit[self.count :]
        gradient = torch.zeros_like(unit)
        scaled, scale, total = beta * V.T, unit.new_tensor(-math.inf), unit.new_zeros(())
        scales, tops = [], []
        for rows, positives in self.tiles:
            x = torch.mm(U[rows], scaled, out=self.scores[: rows.stop - rows.start])
            flat = x.view(-1)
            flat[positives] = -flat[positives]
            tops.append(x.max())
            own_scale, own_total, slopes = terms(x, tops[-1])
            flat[positives] = -flat[positives]
            # Sums over tiles are kept relative to the largest scale so far.
            before, scale = scale, torch.maximum(scale, own_scale)
            old, new = torch.exp(before - scale), torch.exp((own_scale - scale).clamp(min=NEGLIGIBLE))
            total = old * total + new * own_total
            gradient[self.count :].mul_(old).addmm_(slopes.T, new * U[rows])
            torch.mm(slopes, V, out=gradient[rows])
            scales.append(own_scale)
        for (rows, _), own_scale in zip(self.tiles, scales, strict=True):
            gradient[rows] *= torch.exp((own_scale - scale).clamp(min=NEGLIGIBLE))

        gradient -= unit * (gradient * unit).sum(dim=1, keepdim=True)
        gradient /= total * lengths
        shift, mass, worst = torch.stack([scale, total, torch.stack(tops).max()]).tolist()
        return Evaluation((shift + math.log(mass)) / beta, gradient, -worst / beta)
