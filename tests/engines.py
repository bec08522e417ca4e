"""Every way of taking a training step, and matrices that reach each corner of their tiles."""

import numpy as np
import pytest
import torch

from certify import read_matrix
from certify.gpu.accelerated import Accelerator
from certify.solvers.training import engine
from certify.gpu.pairs import Pairs
from certify.solvers import machine

CUDA = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")]
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=CUDA)])
on_each_engine = pytest.mark.parametrize("kind", ["kernels", "threads", "torch", pytest.param("cuda", marks=CUDA)])


def engine_of(kind, signs, monkeypatch, watch=lambda: None):
    """`threads` and `torch` cut a pass into many pieces."""
    matrix = read_matrix(signs)
    if kind in ("torch", "cuda"):
        pairs = Pairs(matrix.offsets, matrix.unlisted, torch.device("cuda" if kind == "cuda" else "cpu"), watch)
        pairs.room = max(3000, np.prod(signs.shape) // 7) if kind == "torch" else pairs.room
        return Accelerator(pairs)
    if kind == "threads":
        monkeypatch.setattr(machine, "cores", lambda: 3)
        for name, value in (("SHARE", 10), ("STRIP", 10), ("CACHE", 10), ("PANEL", 2000)):
            monkeypatch.setattr(engine, name, value)
    return engine.Cpu(matrix.offsets, matrix.unlisted, watch)


def random_signs(shape, free=0.0, positive=0.05, seed=0):
    chances = [(1 - free) * positive, free, (1 - free) * (1 - positive)]
    signs = np.random.default_rng(seed).choice([1, 0, -1], shape, p=chances)
    signs[0, :2] = 1, -1
    return signs


def biased_vectors(shape, dim, seed=0):
    vectors = np.random.default_rng(seed).normal(size=(sum(shape), dim)) / np.sqrt(dim)
    vectors[:, 0] = np.repeat([-0.8, 0.8], shape)
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
