"""The step of `annealing.py` in torch, for CUDA and MPS. It never waits for the device.

Every vector carries a last coordinate of 1. Through it the first product also subtracts the last step's soft maximum
from the exponents, and the other two also sum the weights of each vector. A tile takes three products and two passes.
"""

import numpy as np
import torch
from torch import Tensor
from torch.linalg import vecdot
from torch.nn.functional import normalize, pad

from certify.gpu import devices
from certify.gpu.annealing import FLOOR, HIGHEST, LEAST_WEIGHT, LONGEST, LOWEST, STIFF, soft_step
from certify.gpu.devices import memory_errors, tensor_of
from certify.gpu.graphs import Replayed
from certify.gpu.pairs import Pairs
from certify.gpu.state import Array
from certify.gpu.tiles import Tile
from certify.solvers.constructions.starts import principal_axis

# With at most this many scores in all its runs, a step is mostly launches.
SMALL = 2**24
# TF32 rounds a factor by 5e-4, which moves an exponent by a few hundredths at this beta.
COARSE_UNTIL = 200.0


class Accelerator:
    """Its figures are estimates for a current CUDA card, on which memory bounds a dense step."""

    speed, singly = 30.0, 100.0

    def __init__(self, pairs: Pairs) -> None:
        self.pairs, self.offsets, self.unlisted = pairs, pairs.offsets, pairs.unlisted
        self.room = max(8.0 * pairs.room, 1e8)

    def width(self, dim: int) -> int:
        each = self.pairs.entries + 8 * (self.pairs.count + self.pairs.size) * dim
        return max(1, min(self.pairs.room, SMALL) // each)

    def one(self, start: Array) -> "Runs":
        return self.several([start])

    @memory_errors()
    def several(self, starts: list[Array]) -> "Runs":
        return Runs(self.pairs, starts)


class Runs:
    def __init__(self, pairs: Pairs, starts: list[Array]) -> None:
        self.pairs, device = pairs, pairs.device
        self._vectors = normalize(tensor_of(np.stack(starts), device), dim=2)
        self._ahead = pad(self._vectors, (0, 1), value=1.0)
        self._anchor = self._vectors
        self._axes = tensor_of(np.stack([principal_axis(start) for start in starts]), device)[:, None]
        self._sums = torch.empty_like(self._ahead)
        self._levels = torch.empty_like(self._ahead[..., 0])
        self._soft_maximum = self._vectors.new_zeros(len(starts), 1)
        self._controls = self._vectors.new_zeros(len(starts) + 1, 1)  # the betas, and then the momentum
        self._list: list[Tile] | None = None
        self._stepped = False
        small = device.type == "cuda" and len(starts) * pairs.entries <= min(SMALL, pairs.room)
        self._replayed = Replayed() if small else None
        self._held = (
            pairs.within_memory(lambda: pairs.tiles(len(starts))) if small else None
        )  # a graph points into them

    @memory_errors()
    def step(self, betas: Array, momentum: float) -> None:
        self._controls.copy_(torch.tensor([*betas, momentum], dtype=torch.float32)[:, None], non_blocking=True)
        if self._replayed and self._list is None:
            self._replayed(lambda: self._move(self._weigh(self._held)))
        else:
            with devices.coarse_products(self.pairs.device.type == "cuda" and max(betas) < COARSE_UNTIL):
                masses = self.pairs.within_memory(lambda: self._weigh(self._list))
            self._move(masses)
        self._stepped = True

    def vectors(self) -> Array:
        return self._vectors.cpu().numpy().copy()

    @memory_errors()
    def margins(self) -> list[float]:
        return self.pairs.margins(self._vectors).tolist()

    @memory_errors()
    def sample(self, which: Array) -> Array:
        return self._ahead[0, torch.from_numpy(which).to(self.pairs.device), :-1].cpu().numpy()

    def levels(self) -> Array | None:
        return self._levels[0].cpu().numpy() if self._stepped else None

    @memory_errors()
    def list_above(self, bars: Array, most: int) -> int | None:
        ahead, placed = self._ahead[..., :-1].clone(), tensor_of(bars, self.pairs.device)
        with devices.coarse_products(self.pairs.device.type == "cuda"):  # a list's edge need not be sharp
            found = self.pairs.within_memory(lambda: self.pairs.list_above(ahead, placed, most))
        if found is None:
            return None
        self._anchor, (self._list, length) = ahead, found
        return length

    def drop_list(self) -> None:
        self._anchor, self._list = self._vectors, None

    @memory_errors()
    def drift(self) -> float:
        moves = self._ahead[..., :-1] - self._anchor
        return float((vecdot(moves, moves) / moves.shape[2] + vecdot(moves, self._axes).square()).max().sqrt())

    def _weigh(self, tiles: list[Tile] | None) -> Tensor:
        """The mass of each vector. Leaves in `_sums` the weighted sum of its partners, negated for positives."""
        count, beta = self.pairs.count, self._controls[:-1]
        shift = -beta * self._soft_maximum
        queries, documents = self._ahead[:, :count], self._ahead[:, count:]
        scaled = beta[..., None] * documents
        scaled[..., -1] = shift
        mirror, on_positives = 2 * shift, []
        self._sums.zero_()
        for tile in self.pairs.scored(queries, scaled, tiles):
            flat = tile.flat
            own = torch.sub(mirror, flat.index_select(1, tile.positives)).clamp_(LOWEST, HIGHEST).exp_().neg_()
            flat.clamp_(LOWEST, HIGHEST).exp_().index_copy_(1, tile.positives, own)
            tile.pull(queries, documents, self._sums)
            on_positives.append(own)
        masses = self._sums[..., -1].contiguous()
        self.pairs.add_by_vector(masses, -2 * torch.cat(on_positives, dim=1))
        return masses

    def _move(self, masses: Tensor) -> None:
        count, size, beta, momentum = self.pairs.count, self.pairs.size, self._controls[:-1], self._controls[-1]
        weight = masses[:, :count].sum(dim=1, keepdim=True)
        masses[:, :count].add_(weight.clamp(min=1), alpha=FLOOR / count)
        masses[:, count:].add_(weight.clamp(min=1), alpha=FLOOR / size)
        torch.addcdiv(self._soft_maximum, masses.log(), beta, out=self._levels)
        self._soft_maximum.addcdiv_(weight.clamp_(min=LEAST_WEIGHT).log_(), beta).clamp_(max=0)

        ahead, pulls = self._ahead[..., :-1], self._sums[..., :-1]
        soft, radial = soft_step(ahead.shape[2]), normalize(ahead, dim=2)
        axial = vecdot(radial, self._axes)[..., None]
        stiff = normalize(torch.addcmul(self._axes, axial, radial, value=-1), dim=2, eps=0.01)
        pulls.addcmul_(vecdot(pulls, radial)[..., None], radial, value=-1)
        pulls.addcmul_(vecdot(pulls, stiff)[..., None], stiff, value=STIFF / soft - 1)
        masses = torch.maximum(masses, torch.linalg.vector_norm(pulls, dim=2).mul_(soft / LONGEST))
        moved = normalize(torch.addcdiv(ahead, pulls, masses.mul_(beta)[..., None], value=-soft), dim=2)
        self._axes.copy_(normalize(axial.mT @ radial, dim=2))
        torch.addcmul(moved, moved - self._vectors, momentum, out=ahead)
        self._vectors.copy_(moved)
