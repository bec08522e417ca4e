"""Which device trains or scans. Loading torch takes seconds, so it is asked only where there may be a GPU."""

import sys
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from certify.gpu.state import Engine, Watch

if TYPE_CHECKING:
    from certify.solvers.scan import Scanner

# On Linux every GPU that torch can use has one of these: NVIDIA's driver, the same on Jetson and under WSL, and ROCm's.
DRIVERS = ("/dev/nvidiactl", "/dev/nvmap", "/dev/dxg", "/dev/kfd")


def device_for(name: str) -> tuple[str, str]:
    """The kind of device, and a note if a GPU had to be passed over."""
    if name == "cpu" or (name == "auto" and "torch" not in sys.modules and _surely_no_gpu()):
        return "cpu", ""
    from certify.gpu import devices

    device, note = devices.resolve(name)
    return device.type, note


def engine_on(device: str, offsets: Any, unlisted: int, watch: Watch = lambda: None, threshold: str = "zero") -> Engine:
    from certify.gpu.thresholds import FreeThreshold

    free = FreeThreshold(offsets, unlisted, threshold == "per-query", scanner_on(device))
    if device == "cpu":
        from certify.gpu.cpu import engine, shifted

        return engine.Cpu(offsets, unlisted, watch) if threshold == "zero" else shifted.ShiftedCpu(free, watch)
    import torch

    from certify.gpu import accelerated, devices, pairs
    from certify.gpu.shifted import ShiftedAccelerator

    with devices.memory_errors():
        tiled = pairs.Pairs(offsets, unlisted, torch.device(device), watch)
        return accelerated.Accelerator(tiled) if threshold == "zero" else ShiftedAccelerator(tiled, free)


def scanner_on(device: str) -> "Scanner":
    """Scans may need float64, which only CUDA has."""
    if device == "cuda":
        from certify.gpu.scan import DeviceScan

        return partial(DeviceScan, device)
    from certify.solvers.scan import ThreadedScan

    return ThreadedScan


@cache
def _surely_no_gpu() -> bool:
    return sys.platform == "linux" and not any(Path(driver).exists() for driver in DRIVERS)
