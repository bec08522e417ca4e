"""Where to train, and how much room there is."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from certify.errors import SolverUnavailable

ENTRIES_PER_THREAD = 2**17  # half a megabyte of float32
MOST_ENTRIES = 2**28
FREE_SHARE = 0.2  # of a GPU's free memory, for the tile: a loss may need two more like it


def resolve(name: str) -> torch.device:
    """`auto` is CUDA, else MPS, else the CPU. A device that is named must be there."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if name == "auto":
        return torch.device(next(kind for kind, there in present.items() if there))
    if not present[name]:
        raise SolverUnavailable(f"torch finds no {name} device on this machine; use --device auto or cpu")
    return torch.device(name)


def tile_entries(device: torch.device) -> int:
    """The scores in one tile. On a CPU it should stay in the caches; a GPU wants few launches."""
    if device.type == "cpu":
        return ENTRIES_PER_THREAD * torch.get_num_threads()
    if device.type == "cuda":
        free = torch.cuda.mem_get_info(device)[0]
    else:
        free = torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
    return max(1, min(MOST_ENTRIES, int(FREE_SHARE * free) // 4))


def ran_out_of_memory(error: RuntimeError) -> bool:
    """Only CUDA has an error class for it."""
    return isinstance(error, torch.OutOfMemoryError) or any(
        words in str(error) for words in ("out of memory", "can't allocate memory")
    )


@contextmanager
def running() -> Iterator[None]:
    """Without autograd's bookkeeping, and with MemoryError for a device that has no room."""
    try:
        with torch.inference_mode():
            yield
    except RuntimeError as error:
        if ran_out_of_memory(error):
            raise MemoryError(str(error)) from error
        raise


def release_memory(device: torch.device) -> None:
    if device.type != "cpu":
        getattr(torch, device.type).empty_cache()
