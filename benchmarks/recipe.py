"""The default trainer beside the paper's sigmoid recipe on the best device here, and the cost of one step."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

import certify
from benchmarks.measuring import header, median_seconds, row
from certify.gpu import devices
from certify.gpu.annealing import Annealing
from certify.gpu.pairs import Pairs

DIM = 20


def run() -> None:
    device = devices.resolve("auto")
    print(f"\nOn {torch.cuda.get_device_name() if device.type == 'cuda' else device.type}.")
    certify.embed(certify.generate("subsets", 30, 2), DIM, time_limit=5)  # loads and compiles
    header("All pairs of", "Sigmoid's margin", "Its seconds", "Our margin", "Our seconds", "Ratio")
    for n in (40, 60):
        _race(n)

    scale = 1 if device.type == "cpu" else 10
    header("Queries", "Documents", "Milliseconds", "Against a tenth of the queries", "Share of the product rate")
    square = torch.ones(1024 * min(scale, 8), 1024 * min(scale, 8), device=device)
    rate, before = 2 * len(square) ** 3 / _seconds(lambda: square @ square), None
    for count in (3_000 * scale, 30_000 * scale, 300_000 * scale):
        size = 200 * scale
        vectors = torch.tensor(np.random.default_rng(0).normal(size=(1, count + size, 31)), dtype=torch.float32)
        pairs = Pairs(2 * certify.generate("sparse", count, size, 3), -1, device)
        annealing = Annealing(pairs, vectors.to(device), torch.full((1, 2), 20.0, device=device))
        seconds = _seconds(partial(_step, annealing))
        growth = f"{seconds / before:.1f}x" if before else ""
        row(f"{count:,}", f"{size:,}", f"{1e3 * seconds:.1f}", growth, f"{6 * count * size * 32 / seconds / rate:.0%}")
        before = seconds


def _race(n: int) -> None:
    """The recipe's margin is the paper's figure: as trained, at the best threshold. Ours is at threshold zero."""
    matrix, start = certify.generate("subsets", n, 2), time.perf_counter()
    theirs = certify.embed(matrix, DIM, method="sigmoid").embedding.as_trained.at_best_threshold
    their_seconds = time.perf_counter() - start
    for limit in their_seconds / 400 * 1.5 ** np.arange(14):
        start = time.perf_counter()
        ours = certify.embed(matrix, DIM, time_limit=limit).embedding.margin.lower
        seconds = time.perf_counter() - start
        if ours >= theirs:
            break
    ratio = f"{their_seconds / seconds:.0f}x" if ours >= theirs else "not reached"
    row(n, f"{theirs:.4f}", f"{their_seconds:.1f}", f"{ours:.4f}", f"{seconds:.2f}", ratio)


def _step(annealing: Annealing) -> torch.Tensor:
    annealing.step(1e-3)
    return annealing.vectors


def _seconds(work: Callable[[], torch.Tensor]) -> float:
    """Reading one entry waits for the device."""
    work()
    return median_seconds(lambda: work().flatten()[0].item(), repeats=7)
