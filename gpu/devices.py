"""Where to train."""

import torch

from certify.errors import SolverUnavailable


def resolve(name: str) -> torch.device:
    """`auto` is CUDA, else MPS, else the CPU. A device that is named must be there."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, there in present.items() if there))
    if not present[name]:
        raise SolverUnavailable(f"torch finds no {name} device on this machine; use --device auto or cpu")
    return torch.device(name)
