"""The step under a free threshold, in each engine."""

import numpy as np
import pytest
import torch
from engines import biased_vectors, on_each_device, random_signs

from certify import read_matrix
from certify.gpu.choice import engine_on
from certify.gpu.pairs import Pairs
from certify.gpu.shifted import ShiftedAccelerator

pytestmark = pytest.mark.slow


@on_each_device
@pytest.mark.parametrize("rule", ["global", "per-query"])
@pytest.mark.parametrize("free", [0, 0.3, 0.9])
def test_torch_takes_the_steps_of_the_kernels_and_they_gain(monkeypatch, device, rule, free):
    monkeypatch.setattr("certify.solvers.training.cpu.TURNING", 1)
    signs, start = random_signs((60, 45), free), biased_vectors((60, 45), 12)
    matrix = read_matrix(signs)
    kernels = engine_on("cpu", matrix.offsets, matrix.unlisted, threshold=rule)
    in_torch = ShiftedAccelerator(
        Pairs(matrix.offsets, matrix.unlisted, torch.device(device), lambda: None), kernels.free
    )
    ours, theirs = kernels.one(start), in_torch.one(start)
    for step, beta in enumerate(np.geomspace(5, 100, 200)):
        for run in (ours, theirs):
            run.step(np.array([beta]), 0.5)
        if step == 1:
            assert np.allclose(theirs.vectors(), ours.vectors(), atol=2e-3)
    for run in (ours, theirs):
        scores, axis = run.vectors()[0, :60] @ run.vectors()[0, 60:].T, 1 if rule == "per-query" else None
        halves = (scores.min(axis, where=signs > 0, initial=9) - scores.max(axis, where=signs < 0, initial=-9)) / 2
        assert run.margins() == pytest.approx([halves.min()], abs=1e-5) and halves.min() > 0.15
