"""The trainer, and embeddings in a given dimension."""

import numpy as np
import pytest
import torch
from helpers import holds, subsets_margin

import certify
from certify import embed, generate
from certify.gpu import losses
from certify.questions import embed as embedding

PAIRS = generate("subsets", 10, 2)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA"))]


def measured(ones, result):
    """Each query's margin, from the vectors that the user gets."""
    assert result.queries.shape == (ones.shape[0], result.dim) and result.documents.shape == (ones.shape[1], result.dim)
    assert np.allclose(np.linalg.norm(np.vstack([result.queries, result.documents]), axis=1), 1)
    return (np.where(ones, 1, -1) * (result.queries @ result.documents.T)).min(axis=1)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("tile", [25, 10**6])
@pytest.mark.parametrize(
    ("terms", "function"), [(losses.exponential, torch.exp), (losses.logistic, torch.nn.functional.softplus)]
)
def test_gradients_match_autograd(monkeypatch, device, tile, terms, function):
    monkeypatch.setitem(losses.TILE, device, tile)
    vectors = torch.tensor(np.random.default_rng(0).normal(size=(55, 4)), requires_grad=True)
    unit = torch.nn.functional.normalize(vectors, dim=1)
    slack = torch.tensor(2.0 * PAIRS.toarray() - 1) * (unit[:45] @ unit[45:].T)
    loss = function(-7 * slack).sum().log() / 7
    loss.backward()

    found = losses.Objective(PAIRS, torch.device(device))(vectors.detach().float().to(device), terms, 7.0)

    assert (found.loss, found.margin) == pytest.approx((loss.item(), slack.min().item()), abs=1e-5)
    assert torch.allclose(found.gradient.cpu().double(), vectors.grad, atol=1e-6)


@pytest.mark.parametrize("device", DEVICES)
def test_each_original_line_gets_a_vector_and_each_query_a_bracket(device):
    ones = PAIRS.toarray()[:, [*range(10), 3]]
    ones = np.vstack([ones, ones[:2], 1 - ones[5:7], np.zeros((1, 11))])
    result = embed(ones, 7, device=device).embedding
    assert (result.verdict, result.vectors) == ("feasible", True) and result.margin.lower > 0.1
    brackets = result.query_margins
    assert measured(ones, result) == pytest.approx(brackets.lower, abs=1e-13)
    assert (brackets.lower <= brackets.upper).all() and brackets.upper == pytest.approx(brackets.lower, abs=1e-12)
    assert holds(result.fixed_documents, measured(ones, result).min())


def test_the_trainer_finds_a_planted_optimum():
    """In the plane, the best embedding of a staircase spaces its lines evenly."""
    result = embed(generate("triangular", 8), 2).embedding
    assert 0.995 <= result.margin.lower / np.sin(np.pi / 16) <= 1


@pytest.mark.parametrize("dim", [10, 11, 500])
def test_a_dimension_that_holds_the_sdp_needs_no_training(dim):
    certificate = embed(PAIRS, dim)
    assert measured(PAIRS.toarray(), certificate.embedding).min() == pytest.approx(subsets_margin(10, 2))
    assert "training" not in [stage["name"] for stage in certificate.record["stages"]]


def test_sparse_factors_expand_to_vectors(monkeypatch):
    monkeypatch.setattr(embedding, "OPTIONAL_WORK", 0)
    result = embed(np.eye(12), 15).embedding
    assert measured(np.eye(12), result).min() == pytest.approx(12 / 32) and result.query_margins is None


def test_below_the_sign_rank_is_impossible():
    result = embed(PAIRS, 4).embedding
    assert (result.verdict, result.reason, result.vectors) == ("impossible", "shattered_set", False)
    assert result.margin.upper == 0 and result.documents is None


def test_a_failed_trainer_proves_nothing():
    result = embed(generate("hadamard", 16), 5).embedding
    assert (result.verdict, result.vectors, result.margin.lower) == ("unknown", False, 0)
    assert result.margin.upper == pytest.approx(0.25, rel=1e-3) and result.documents is None


def test_an_order_proves_feasibility_without_vectors(monkeypatch):
    monkeypatch.setattr(embedding, "_train", lambda *_: None)
    result = embed(PAIRS, 5).embedding
    assert (result.verdict, result.reason, result.vectors) == ("feasible", "sign_changes", False)


def test_the_seed_decides_the_result():
    first, again, other = (embed(np.eye(9), 4, seed=seed).embedding.documents for seed in (1, 1, 2))
    assert (first == again).all() and not np.allclose(first, other)


def test_spare_time_buys_restarts(monkeypatch):
    """The clock is driven by the progress reports, so the machine's speed plays no part."""
    now = [0.0]
    monkeypatch.setattr("certify.questions.clock.time", type("Time", (), {"monotonic": lambda: now[0]}))

    def progress(_stage, state):
        now[0] = 90.0 if state.startswith("run 3") else now[0]

    training = embed(np.eye(6), 3, time_limit=100, progress=progress).record["stages"][-2]
    assert training["stop"] == "time limit" and training["method"].endswith("3 runs")


def test_lemma_1_through_cvxpy():
    certificate = embed(generate("subsets", 7, 2), 6, solver="clarabel")
    assert certificate.record["stages"][-1]["method"] == "cvxpy with clarabel"
    assert certificate.embedding.margin.lower > 0.15 and certificate.embedding.fixed_documents.gap < 1e-5


def test_an_absent_device_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(certify.SolverUnavailable, match="no cuda device"):
        embed(PAIRS, 6, device="cuda")
