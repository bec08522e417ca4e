"""Each engine's step, margins and lists, against autograd and brute force."""

import numpy as np
import pytest
import torch
from engines import biased_vectors, engine_of, on_each_engine, random_signs
from torch.nn.functional import normalize

from certify.solvers.training.annealing import FLOOR, HIGHEST, LONGEST, STIFF, soft_step
from certify.solvers.training.engine import Halted
from certify.solvers.constructions.starts import principal_axis

pytestmark = pytest.mark.slow

# Tall and wide, a few registers of each width, and partial with few and with many free pairs.
CASES = [
    ((131, 205), 20, 0),
    ((203, 101), 3, 0),
    ((50, 9), 33, 0),
    ((7, 5), 70, 0),
    ((99, 110), 9, 0.2),
    ((150, 140), 16, 0.98),
]


def expected_step(signs, start, beta):
    """From the gradient of a loss whose slope is the capped exponential. Also returns each vector's level."""
    count, S, vectors = len(signs), torch.tensor(signs), torch.tensor(start).double().requires_grad_()
    violations = -S * (vectors[:count] @ vectors[count:].T)
    weights = (beta * violations.detach()).clamp(max=HIGHEST).exp() * (S != 0)
    (weights * violations).sum().backward()
    y, floor = vectors.detach(), FLOOR * weights.sum().clamp(min=1)
    masses = torch.cat([weights.sum(dim=1) + floor / count, weights.sum(dim=0) + floor / S.shape[1]])[:, None]

    def part_along(a, direction):
        return (a * direction).sum(dim=-1, keepdim=True) * direction

    axis, mean = torch.tensor(principal_axis(start)).double(), vectors.grad / masses
    stiff = part_along(mean, normalize(axis - part_along(axis, y)))
    step = STIFF * stiff + soft_step(start.shape[1]) * (mean - part_along(mean, y) - stiff)
    step /= (step.norm(dim=1, keepdim=True) / LONGEST).clamp(min=1)
    return normalize(y - step / beta).numpy(), (masses[:, 0].log() / beta).numpy()


@on_each_engine
@pytest.mark.parametrize(("shape", "dim", "free"), CASES)
def test_a_step_follows_the_gradient(monkeypatch, kind, shape, dim, free):
    signs, start = random_signs(shape, free), biased_vectors(shape, dim)
    run = engine_of(kind, signs, monkeypatch).one(start)
    scores = signs * (start[: shape[0]] @ start[shape[0] :].T)
    assert run.margins() == pytest.approx([scores[signs != 0].min()], abs=1e-6) and run.levels() is None
    run.step(np.array([6.0]), 0.5)
    vectors, levels = expected_step(signs, start, 6.0)
    assert np.abs(vectors - start).max() > 0.01 and np.allclose(run.vectors()[0], vectors, atol=1e-3)
    assert np.allclose(run.levels(), levels, atol=1e-3)
    assert np.allclose(run.sample(np.arange(len(start))), vectors + 0.5 * (vectors - start), atol=2e-3)


@on_each_engine
def test_runs_abreast_move_as_they_do_alone(monkeypatch, kind):
    """On CUDA the later steps are replays of a graph, which must see each step's beta and momentum."""
    monkeypatch.setattr("certify.solvers.training.cpu.TURNING", 1)
    signs, starts = random_signs((40, 30)), [biased_vectors((40, 30), 12, seed) for seed in range(3)]
    together, alone = engine_of(kind, signs, monkeypatch).several(starts), engine_of("kernels", signs, monkeypatch)
    betas, runs = np.array([5.0, 8.0, 12.0]), [alone.one(start) for start in starts]
    for step in range(8):
        together.step(betas + step, 0.1 * step)
        for run, beta in zip(runs, betas, strict=True):
            run.step(np.array([beta + step]), 0.1 * step)
    assert np.allclose(together.vectors(), np.concatenate([run.vectors() for run in runs]), atol=0.005)
    assert together.margins() == pytest.approx([run.margins()[0] for run in runs], abs=0.005)


@on_each_engine
@pytest.mark.parametrize(("shape", "dim", "free"), [CASES[0], CASES[1], CASES[4]])
def test_a_list_holds_the_negatives_above_either_bar(monkeypatch, kind, shape, dim, free):
    signs, start = random_signs(shape, free), biased_vectors(shape, dim)
    scores, run = start[: shape[0]] @ start[shape[0] :].T, engine_of(kind, signs, monkeypatch).one(start)
    bars = np.random.default_rng(0).uniform(-0.3, 0.3, len(start)).astype(np.float32)
    hard = (signs < 0) & (scores > np.minimum(bars[: shape[0], None], bars[shape[0] :]))
    assert run.list_above(bars, hard.sum() // 2) is None and hard.sum() > 100
    assert run.list_above(bars, signs.size) == pytest.approx(hard.sum(), rel=0.02 * (kind == "cuda"))
    run.step(np.array([6.0]), 0.0)
    vectors, _ = expected_step(signs * (hard | (signs > 0)), start, 6.0)
    assert np.quantile(np.abs(run.vectors()[0] - vectors), 0.9 if kind == "cuda" else 1) < 1e-3

    run.step(np.array([6.0]), 0.0)
    moves = run.vectors()[0] - start
    expected = np.sqrt((moves**2).sum(axis=1) / dim + (moves @ principal_axis(start)) ** 2).max()
    assert run.drift() == pytest.approx(expected, rel=0.1)
    scores = signs * (run.vectors()[0, : shape[0]] @ run.vectors()[0, shape[0] :].T)
    assert run.margins() == pytest.approx([scores[signs != 0].min()], abs=1e-6)  # of all pairs, listed or not


@pytest.mark.parametrize("kind", ["threads", "torch"])
def test_a_pass_can_be_abandoned_and_the_vectors_still_measured(monkeypatch, kind):
    def halt():
        raise Halted

    signs, start = random_signs((300, 200)), biased_vectors((300, 200), 8)
    run = engine_of(kind, signs, monkeypatch, halt).one(start)
    with pytest.raises(Halted):
        run.step(np.array([6.0]), 0.5)
    assert np.allclose(run.vectors()[0], start, atol=1e-6)
    assert run.margins() == pytest.approx([(signs * (start[:300] @ start[300:].T)).min()], abs=1e-6)
