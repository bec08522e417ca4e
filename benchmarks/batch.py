"""Batches and folders of certificates, as whole processes, start-up included.

A run with one core is held to that core. Matrices are random, and a job does the same work wherever it runs.
"""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import certify
from benchmarks.measuring import Skipped, command, header, row

CERTIFICATES, DISTINCT = 200, 10
JOBS, SHAPE, DENSITY, DIM = 36, (40, 24), 0.12, 10


@contextmanager
def held_to(count: int) -> Iterator[None]:
    """Processes that start meanwhile inherit the cores."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def matrices(count: int, shape: tuple[int, int]) -> dict[str, np.ndarray]:
    return {f"m{seed}": np.random.default_rng(seed).random(shape) < DENSITY for seed in range(count)}


def run() -> None:
    if not hasattr(os, "sched_getaffinity") or len(os.sched_getaffinity(0)) < 2:
        raise Skipped("it needs two cores, and a system that can hold a process to one")
    with tempfile.TemporaryDirectory() as folder:
        verifying(Path(folder))
        throughput(Path(folder))


def verifying(folder: Path) -> None:
    with ThreadPoolExecutor(1) as thread:
        made = certify.batch(matrices(DISTINCT, (20, 12)), 12, output=folder / "made", executor=thread).jobs
    (copies := folder / "copies").mkdir()
    for number in range(CERTIFICATES):
        shutil.copy(made[number % DISTINCT].certificate, copies / f"{number}.cert.npz")
    header(f"`certify verify`, copies of {DISTINCT} certificates of 20 x 12", "Cores", "Seconds")
    row("one file", 1, f"{command('verify', made[0].certificate, '--quiet').seconds:.2f}")
    for cores in (1, 2):
        with held_to(cores):
            process = command("verify", copies, "--json")
        verified = sum(entry["verified"] for entry in json.loads(process.output)["certificates"])
        row(f"{verified} files", cores, f"{process.seconds:.2f}")


def throughput(folder: Path) -> None:
    (inputs := folder / "matrices").mkdir()
    for name, matrix in matrices(JOBS, SHAPE).items():
        np.save(inputs / name, matrix)
    command("batch", inputs / "m0.npy", "--dim", DIM, "-o", folder / "warm", "--quiet")  # compiles the kernels
    title = "`certify batch --dim {}`, {} matrices of {} x {}".format(DIM, JOBS, *SHAPE)
    header(title, "Seconds", "Jobs a minute", "Against one core")
    seconds = []
    for name, workers in (
        ("one worker on one core", 1),
        ("two workers on two cores", 2),
        ("a rerun, which only verifies", 2),
    ):
        with held_to(workers):
            options = ("--dim", DIM, "-o", folder / str(workers), "--jobs", workers, "--device", "cpu", "--quiet")
            seconds.append(command("batch", inputs, *options).seconds)
        row(name, f"{seconds[-1]:.1f}", f"{60 * JOBS / seconds[-1]:.1f}", f"{seconds[0] / seconds[-1]:.2f}x")
