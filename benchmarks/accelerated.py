"""The ADMM in scipy and in torch, on the CPU and on CUDA if there is one. The matrix is generated, with the size and
the uneven degrees of wiki-Vote; wiki-Vote itself is solved too if it is at hand."""

import time

import numpy as np
import torch

import certify
from benchmarks.measuring import header, median_seconds, real_file, row
from certify.gpu.sdp import Torch
from certify.solvers.margin.arithmetic import HOST
from certify.solvers.margin.dense import Dense
from certify.solvers.margin.driver import first_aim


def run() -> None:
    rng = np.random.default_rng(0)
    chances = np.outer(rng.pareto(1.3, 4741), rng.pareto(2.0, 2379))
    signs = np.where(rng.random(chances.shape) < 0.005 * chances, 1, -1).astype(np.int8)
    devices = ["cpu", *["cuda"] * torch.cuda.is_available()]
    header("Arithmetic", "Seconds for a step on 4,741 x 2,379")
    for name, arithmetic in {"scipy": HOST, **{f"torch, {device}": Torch(device) for device in devices}}.items():
        admm = Dense.of(signs, arithmetic).start(first_aim(1e-3))
        median_seconds(admm.step, repeats=6)
        row(name, f"{median_seconds(admm.step):.3f}")
    if "cuda" in devices:
        began, margin = time.perf_counter(), certify.best_margin(real_file("wiki-Vote"), device="cuda").margin
        print(f"\nwiki-Vote on CUDA: a gap of {margin.gap:.1e} in {time.perf_counter() - began:.1f} s")
