"""L-BFGS with a diagonal metric, in few device operations.

The two-loop recursion runs on the host, on coefficients in the basis of the stored steps, the stored
changes of gradient and the gradient. The device only takes products with that basis.
"""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from certify.gpu.losses import Evaluation

MEMORY = 10
# Armijo's condition, and the halvings after which float32 has nothing more to give.
SUFFICIENT = 1e-4
HALVINGS = 12


def minimise(
    objective: Callable[[Tensor], Evaluation], start: Tensor, roots: Tensor, first_step: float
) -> Iterator[tuple[Tensor, Evaluation]]:
    """Yields each iterate. The first inverse Hessian is a multiple of roots^2, broadcast over `start`."""
    point, here = start, objective(start)
    basis = start.new_zeros(2 * MEMORY + 1, start.numel())  # steps, changes, gradient: in the metric
    gram = np.zeros((len(basis), len(basis)))
    basis[-1] = (here.gradient * roots).view(-1)
    gram[-1, -1] = float(basis[-1] @ basis[-1])
    slots: list[int] = []
    scale = first_step
    while True:
        yield point, here
        coefficients = _two_loops(gram, slots, scale)
        slope = float(coefficients @ gram[-1])
        if not slope < 0:
            return
        step = (basis.new_tensor(coefficients) @ basis).view_as(start)
        for _ in range(HALVINGS):
            there = objective(moved := torch.addcmul(point, step, roots))
            if there.loss <= here.loss + SUFFICIENT * slope:
                break
            step, slope = step / 2, slope / 2
        else:
            return

        slot = slots.pop(0) if len(slots) == MEMORY else min(set(range(MEMORY)) - set(slots))
        gradient = (there.gradient * roots).view(-1)
        fresh = [slot, MEMORY + slot, 2 * MEMORY]
        basis[fresh] = rows = torch.stack([step.view(-1), gradient - basis[-1], gradient])
        gram[fresh] = (rows @ basis.T).cpu().numpy()
        gram[:, fresh] = gram[fresh].T
        if (curvature := gram[slot, MEMORY + slot]) > 0:
            slots.append(slot)
            scale = curvature / gram[MEMORY + slot, MEMORY + slot]
        point, here = moved, there


def _two_loops(gram: NDArray[np.float64], slots: list[int], scale: float) -> NDArray[np.float64]:
    direction = np.zeros(len(gram))
    direction[-1] = -1.0
    alphas = {}
    for s in reversed(slots):
        alphas[s] = gram[s] @ direction / gram[s, MEMORY + s]
        direction[MEMORY + s] -= alphas[s]
    direction *= scale
    for s in slots:
        direction[s] += alphas[s] - gram[MEMORY + s] @ direction / gram[s, MEMORY + s]
    return direction
