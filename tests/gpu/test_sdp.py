"""The ADMM in torch takes the steps of the one in scipy, on each device at hand."""

import numpy as np
import pytest
import torch
from engines import CUDA
from helpers import overlap

from certify import best_margin, generate
from certify.gpu import sdp
from certify.questions import margin
from certify.solvers.arrays import signs_of
from certify.solvers.margin import strategies
from certify.solvers.margin.admm import Aim
from certify.solvers.margin.dense import Dense

pytestmark = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=CUDA)])


@pytest.fixture
def through_torch(device, monkeypatch):
    monkeypatch.setattr(sdp, "LEAST_SIDE", 50)
    monkeypatch.setattr(margin, "_means", lambda _: (strategies.Means(sdp.Torch(device)), ""))


@pytest.mark.parametrize(("single", "tolerance"), [(False, 1e-5), (True, 5e-3)])
def test_steps_agree(device, single, tolerance):
    signs = signs_of(generate("sparse", 200, 130, 4)) * (np.random.default_rng(0).random((200, 130)) < 0.9)
    ours, theirs = (Dense.of(signs, *on).start(Aim(0.02, 3e-4, single)) for on in ([], [sdp.Torch(device)]))
    for _ in range(12):
        ours.step()
        theirs.step()
    assert theirs.z.dtype == (np.float32 if single else np.float64)
    assert np.linalg.norm(ours.z - theirs.z) < tolerance * np.linalg.norm(ours.z)
    assert theirs.dual()[0] == pytest.approx(ours.dual()[0], rel=tolerance)


@pytest.mark.parametrize("gap", [1e-3, 1e-5])
def test_it_closes_the_gap(through_torch, monkeypatch, gap):
    matrix, sides, eigen = generate("sparse", 260, 140, 3), [], sdp.Torch.eigen
    monkeypatch.setattr(sdp.Torch, "eigen", lambda self, A, **k: (sides.append(A.shape[1]), eigen(self, A, **k))[1])
    found = best_margin(matrix, gap=gap).margin
    monkeypatch.undo()
    assert found.gap <= gap and max(sides) > 130 and overlap(found, best_margin(matrix).margin)


def test_a_device_without_room_hands_over_to_the_cpu(through_torch, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(torch.linalg, "eigh", full)
    certificate = best_margin(generate("sparse", 260, 140, 3))
    assert certificate.margin.gap <= 1e-3 and "CPU" in str(certificate.record["stages"][0]["notes"])
