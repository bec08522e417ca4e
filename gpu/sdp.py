"""The ADMM's large arrays in torch, on any device that has an eigensolver. The iteration is `solvers/margin/admm.py`.

Its entrywise passes work in place, and are a small part of a step beside the eigenproblem.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from certify.gpu.devices import guarded
from certify.solvers.arrays import Floats, Indices, Reals
from certify.solvers.margin.arithmetic import Arithmetic, DeviceArray
from certify.solvers.margin.constraints import RELAXATION, Constraints, Entrywise

KINDS = {np.float32: torch.float32, np.float64: torch.float64}


class TorchArithmetic(Arithmetic):
    def __init__(self, device: str, speed: float = 1.0) -> None:
        self.device, self.speed = torch.device(device), speed

    @guarded()
    def bind(self, constraints: Constraints) -> Constraints:
        self.used = True
        assert isinstance(constraints, Entrywise) and constraints.high == constraints.low == 1
        return _Entrywise(constraints.owners, constraints.copies, torch.tensor(constraints.signs, device=self.device))

    @guarded()
    def zeros(self, shape: tuple[int, ...], kind: type[np.floating[Any]]) -> Tensor:
        return torch.zeros(shape, dtype=KINDS[kind], device=self.device)

    def put(self, array: Reals, like: Tensor) -> Tensor:
        return torch.tensor(array, dtype=like.dtype, device=self.device)

    def get(self, array: Tensor) -> Reals:
        return array.cpu().numpy()

    @guarded()
    def product(self, left: Tensor, right: Tensor, out: DeviceArray = None) -> Tensor:
        return torch.mm(left, right, out=out)

    def times(self, matrix: Tensor, vector: Tensor, out: DeviceArray = None) -> Tensor:
        return torch.mv(matrix, vector, out=out)

    def square(self, vector: Tensor) -> float:
        return float(vector @ vector)

    def squares(self, vectors: Tensor) -> Reals:
        return self.get(torch.linalg.vector_norm(vectors, dim=1) ** 2)

    @guarded()
    def eigen(self, tall: Tensor, vectors: bool = True) -> tuple[Reals, DeviceArray]:
        gram = tall.T @ tall
        values, basis = torch.linalg.eigh(gram) if vectors else (torch.linalg.eigvalsh(gram), None)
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

    def reflect(self, z: DeviceArray, a: DeviceArray, b: DeviceArray, t: float, M: DeviceArray) -> None:
        torch.mul(z, self.signs, out=M).clamp_(max=0).addr_(a, b, beta=-2 * t).mul_(self.signs).add_(z, alpha=t)

    def advance(
        self, Z: DeviceArray, a: DeviceArray, b: DeviceArray, t: float, z: DeviceArray, change: DeviceArray
    ) -> None:
        step = change if change.dtype == z.dtype else torch.empty_like(z)
        torch.mul(z, self.signs, out=step).clamp_(max=0).addr_(a, b, alpha=-1 / t).mul_(self.signs)
        z += step.add_(Z, alpha=1 / t).sub_(z).mul_(RELAXATION)
        change.copy_(step)

    def multipliers(self, z: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        sizes = (z * self.signs).clamp_(max=0).neg_()
        return sizes * self.signs, sizes
