"""Where torch computes, how much room there is, and how each device says that it has none."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from certify.solvers import machine
from certify.solvers.training.engine import Array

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


def tensor_of(array: Array, device: torch.device) -> Tensor:
    return torch.tensor(array, dtype=torch.float32, device=device).contiguous()


def tile_entries(device: torch.device) -> int:
    """The scores in one tile. On a CPU it should stay in the caches; a GPU wants few launches."""
    if device.type == "cpu":
        return ENTRIES_PER_THREAD * torch.get_num_threads()
    return max(1, min(MOST_ENTRIES, int(FREE_SHARE * free_memory(device)) // 4))


def free_memory(device: torch.device) -> float:
    """In bytes, with what torch holds in reserve."""
    if device.type == "cuda":
        reserve = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reserve
    if device.type == "mps":
        return torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
    return machine.memory()


def multiprocessors(device: torch.device) -> int:
    return torch.cuda.get_device_properties(device).multi_processor_count if device.type == "cuda" else 1


def is_hopper(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] == 9


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


def wait_for(device: torch.device) -> None:
    getattr(torch, device.type).synchronize()


def ran_out_of_memory(error: RuntimeError) -> bool:
    return isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in NO_ROOM)


@contextmanager
def guarded() -> Iterator[None]:
    """Products are in full float32 whatever the caller has set, and a lack of room raises MemoryError."""
    try:
        with coarse_products(False):
            yield
    except RuntimeError as error:
        if ran_out_of_memory(error):
            raise MemoryError(str(error)) from error
        raise


@contextmanager
def coarse_products(wanted: bool) -> Iterator[None]:
    """TF32 in CUDA's matrix products. The setting belongs to the process, so it is put back."""
    products = torch.backends.cuda.matmul
    before, products.fp32_precision = products.fp32_precision, "tf32" if wanted else "ieee"
    try:
        yield
    finally:
        products.fp32_precision = before


def release_memory(device: torch.device) -> None:
    if device.type != "cpu":
        getattr(torch, device.type).empty_cache()
