"""The ADMM's large arrays in torch, on any device that has an eigensolver. The iteration is `solvers/margin/admm.py`.

Its entrywise passes work in place, and are a small part of a step beside the eigenproblem.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from certify.gpu.devices import memory_errors
from certify.solvers.arrays import Floats, Indices, Reals
from certify.solvers.margin.arithmetic import HOST, Arithmetic, Held
from certify.solvers.margin.constraints import RELAXATION, Constraints, Entrywise

# With a shorter side below this, a step is too small to gain on a GPU.
LEAST_SIDE = 400
KINDS = {np.float32: torch.float32, np.float64: torch.float64}


class Torch(Arithmetic):
    """Every method that allocates on the device turns a lack of memory into MemoryError."""

    def __init__(self, device: str) -> None:
        self.device = torch.device(device)
        self.speed = 1.0 if self.device.type == "cpu" else 10.0

    def suited_to(self, side: int) -> Arithmetic:
        return self if side >= LEAST_SIDE else HOST

    @memory_errors()
    def bind(self, constraints: Constraints) -> Constraints:
        assert isinstance(constraints, Entrywise) and constraints.high == constraints.low == 1
        return _Entrywise(constraints.owners, constraints.copies, torch.tensor(constraints.signs, device=self.device))

    @memory_errors()
    def zeros(self, shape: tuple[int, ...], kind: type[np.floating[Any]]) -> Tensor:
        return torch.zeros(shape, dtype=KINDS[kind], device=self.device)

    @memory_errors()
    def put(self, array: Reals, like: Tensor) -> Tensor:
        return torch.tensor(array, dtype=like.dtype, device=self.device)

    def get(self, array: Tensor) -> Reals:
        return array.cpu().numpy()

    @memory_errors()
    def product(self, left: Tensor, right: Tensor, out: Held = None) -> Tensor:
        return torch.mm(left, right, out=out)

    def times(self, matrix: Tensor, vector: Tensor, out: Held = None) -> Tensor:
        return torch.mv(matrix, vector, out=out)

    def square(self, vector: Tensor) -> float:
        return float(vector @ vector)

    def squares(self, vectors: Tensor) -> Reals:
        return self.get(torch.linalg.vector_norm(vectors, dim=1) ** 2)

    @memory_errors()
    def eigen(self, tall: Tensor, vectors: bool = True) -> tuple[Reals, Held]:
        try:
            gram = tall.T @ tall
            values, basis = torch.linalg.eigh(gram) if vectors else (torch.linalg.eigvalsh(gram), None)
        except torch.linalg.LinAlgError as error:  # type: ignore[attr-defined]
            raise np.linalg.LinAlgError(str(error)) from error
        return self.get(values), basis

    def subtract_outer(self, matrix: Tensor, left: Tensor, right: Tensor) -> None:
        matrix.addr_(left, right, alpha=-1)

    def record(self, new: Tensor, last: Tensor, change: Tensor) -> None:
        torch.sub(new, last, out=change)
        last.copy_(new)


@dataclass(frozen=True, eq=False)
class _Entrywise:
    """With B = S max(-S z, 0), P(z) = z + B, which also holds where S is 0."""

    owners: tuple[Indices, Indices]
    copies: tuple[Floats, Floats]
    signs: Tensor

    def reflect(self, z: Held, a: Held, b: Held, t: float, M: Held) -> None:
        torch.mul(z, self.signs, out=M).clamp_(max=0).addr_(a, b, beta=-2 * t).mul_(self.signs).add_(z, alpha=t)

    @memory_errors()
    def advance(self, Z: Held, a: Held, b: Held, t: float, z: Held, change: Held) -> None:
        step = change if change.dtype == z.dtype else torch.empty_like(z)
        torch.mul(z, self.signs, out=step).clamp_(max=0).addr_(a, b, alpha=-1 / t).mul_(self.signs)
        z += step.add_(Z, alpha=1 / t).sub_(z).mul_(RELAXATION)
        change.copy_(step)

    @memory_errors()
    def multipliers(self, z: Held) -> tuple[Held, Held]:
        sizes = (z * self.signs).clamp_(max=0).neg_()
        return sizes * self.signs, sizes
