"""Widens the margin of unit vectors by descent on a soft maximum of the violations that slowly hardens.

With x = -S * (U V') and an inverse temperature beta, a pair weighs exp(beta x). Each vector moves by STEP / beta
along the weighted *mean* of its signed partners. That is the gradient of log(sum exp(beta x)) / beta over a bound
on the curvature in that vector, so there is no learning rate to choose, and vectors of little weight move as fast as
the others. Nesterov's momentum does the rest.

A wrong pair weighs at most exp(HIGHEST) times one that is barely right, much as in the sigmoid loss. Otherwise
the few worst pairs would drive all scores to zero before the rest are sorted out.
"""

import torch
from torch import Tensor

from certify.gpu.pairs import Pairs

STEP = 2.0  # 3 is less steady, and 4 diverges
# The momentum remembers this share of a run, within these numbers of steps.
MEMORY, SHORTEST_MEMORY, LONGEST_MEMORY = 0.15, 2, 300
# A vector counts as at least this share of the mean weight, so that one far from the margin rests.
FLOOR = 0.01
# The range of an exponent. Far below it lie the subnormal numbers, which are slow.
LOWEST, HIGHEST = -30.0, 3.0


class Annealing:
    """Several runs at once. A step takes three products and two passes on each tile, and never waits for the device.

    Every vector carries a last coordinate of 1. Through it the first product also subtracts the last step's
    soft maximum from the exponents, and the other two also sum the weights of each vector.
    """

    def __init__(self, pairs: Pairs, vectors: Tensor, betas: Tensor, progress: float = 0.0) -> None:
        """`betas` has the first and the last of each run. Between them log beta follows the square of the progress."""
        self.pairs, self.betas, self.progress = pairs, betas, progress
        self._first, self._growth = betas[:, :1], betas[:, 1:] / betas[:, :1]
        self.vectors = torch.nn.functional.normalize(vectors, dim=2)
        self._ahead = torch.nn.functional.pad(self.vectors, (0, 1), value=1.0)
        self._sums = torch.empty_like(self._ahead)
        self._soft_maximum = pairs.margins(self.vectors).neg_().clamp_(max=0)[:, None]

    def step(self, advance: float) -> None:
        """`advance` is the share of the whole run that this step stands for."""
        beta = self._first * self._growth ** (self.progress**2)
        count, size = self.pairs.count, self.pairs.size
        weights = self.pairs.within_memory(lambda: self._weigh(beta))
        total = weights[:, :count].sum(dim=1, keepdim=True).clamp_(min=1e-20)
        self._soft_maximum.addcdiv_(total.log(), beta).clamp_(max=0)
        weights[:, :count].add_(total, alpha=FLOOR / count)
        weights[:, count:].add_(total, alpha=FLOOR / size)

        ahead = self._ahead[..., :-1]
        moved = torch.addcdiv(ahead, self._sums[..., :-1], weights.mul_(beta)[..., None], value=-STEP)
        moved /= torch.linalg.vector_norm(moved, dim=2, keepdim=True).clamp_(min=1e-20)
        memory = min(max(MEMORY / advance, SHORTEST_MEMORY), LONGEST_MEMORY)
        torch.lerp(self.vectors, moved, 2 - 1 / memory, out=ahead)
        self.vectors = moved
        self.progress += advance

    def _weigh(self, beta: Tensor) -> Tensor:
        """The weight of each vector. Leaves in `_sums` the weighted sum of its partners, negated for positives."""
        count, shift = self.pairs.count, -beta * self._soft_maximum
        queries, documents = self._ahead[:, :count], self._ahead[:, count:]
        scaled = beta[..., None] * documents
        scaled[..., -1] = shift
        mirror, on_positives = 2 * shift, []
        self._sums.zero_()
        for tile in self.pairs.scored(queries, scaled):
            flat = tile.flat
            own = torch.sub(mirror, flat.index_select(1, tile.positives)).clamp_(LOWEST, HIGHEST).exp_().neg_()
            flat.clamp_(LOWEST, HIGHEST).exp_().index_copy_(1, tile.positives, own)
            tile.pull(queries, documents, self._sums)
            on_positives.append(own)
        weights = self._sums[..., -1].contiguous()
        self.pairs.add_by_vector(weights, -2 * torch.cat(on_positives, dim=1))
        return weights
