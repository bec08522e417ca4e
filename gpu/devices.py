"""Where torch computes, how much room there is, and how each device says that it has none."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from certify.errors import SolverUnavailable
from certify.gpu.state import Array

ENTRIES_PER_THREAD = 2**17  # half a megabyte of float32
MOST_ENTRIES = 2**28
FREE_SHARE = 0.2  # of a GPU's free memory, for the tile: a loss may need two more like it

# Only torch's CUDA allocator has an error class for a lack of memory. The others raise RuntimeError with these words.
NO_ROOM = (
    "out of memory",  # the CUDA runtime, and MPS's allocator
    "_STATUS_ALLOC_FAILED",  # cuBLAS, cuSOLVER and cuSPARSE
    "when calling `cublasCreate",  # a handle needs a workspace, and fails with other statuses too
    "when calling `cusolverDnCreate",
    "Invalid buffer size",  # MPS, for one array that is too large
    "can't allocate memory",  # the CPU
    "not enough memory",  # the CPU on Windows
)


def resolve(name: str) -> tuple[torch.device, str]:
    """`auto` is CUDA, else MPS, else the CPU, with a note if a GPU is listed but fails. A named device must work."""
    listed = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    kind = next(kind for kind, there in listed.items() if there) if name == "auto" else name
    if not listed[kind]:
        raise SolverUnavailable(f"torch finds no {name} device on this machine; use --device auto or cpu")
    try:
        square = torch.ones(2, 2, device=kind)
        (square @ square).exp().sum().item()
    except (RuntimeError, AssertionError) as error:  # it may be full, taken, or too old or new for this build of torch
        fault = f"the {kind} device is listed but does not work ({str(error).strip().partition(chr(10))[0]})"
        if name != "auto":
            raise SolverUnavailable(f"{fault}; use --device auto or cpu") from error
        return torch.device("cpu"), f"{fault}, so the work is done on the CPU"
    return torch.device(kind), ""


def tensor_of(array: Array, device: torch.device) -> Tensor:
    return torch.tensor(array, dtype=torch.float32, device=device)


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
    return isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in NO_ROOM)


@contextmanager
def memory_errors() -> Iterator[None]:
    """Raises MemoryError for a device that has no room. It also serves as a decorator."""
    try:
        yield
    except RuntimeError as error:
        if ran_out_of_memory(error):
            raise MemoryError(str(error)) from error
        raise


@contextmanager
def coarse_products(wanted: bool) -> Iterator[None]:
    """TF32 in CUDA's matrix products. The setting belongs to the process, so it is put back."""
    if not wanted:
        yield
        return
    products = torch.backends.cuda.matmul
    before, products.fp32_precision = products.fp32_precision, "tf32"
    try:
        yield
    finally:
        products.fp32_precision = before


def release_memory(device: torch.device) -> None:
    if device.type != "cpu":
        getattr(torch, device.type).empty_cache()
