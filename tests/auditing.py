"""What the tests of audits share."""

import cvxpy as cp
import numpy as np
import pytest

import certify
from certify.questions.audit import solving
from certify.solvers import scan
from certify.solvers.hull import working_sets

RULES = ("per-query", "zero")


def only(*arguments, **options):
    (audit,) = certify.audit(*arguments, **options).audits
    return audit


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def random_rows(rng, count, size, most=4):
    return np.array([rng.permutation(size) < rng.integers(1, most + 1) for _ in range(count)])


def best_margin_by_cvxpy(documents, signs, threshold):
    """The primal problem, which shares nothing with our hulls."""
    query, margin, shift = cp.Variable(documents.shape[1]), cp.Variable(), cp.Variable()
    scores = documents[signs != 0] @ query - (0 if threshold == "zero" else shift)
    constraints = [cp.multiply(signs[signs != 0], scores) >= margin, cp.norm(query) <= 1]
    return cp.Problem(cp.Maximize(margin), constraints).solve(solver="CLARABEL")


@pytest.fixture
def small_working_sets(monkeypatch):
    """Sends a small corpus down the road of a large one, with several tiles, rounds and threads."""
    monkeypatch.setattr(solving, "CACHED", 0)
    for name, value in {"SPARE": 5, "FEWEST_IN_FLIGHT": 2}.items():
        monkeypatch.setattr(working_sets, name, value)
    for name, value in {"TILE": 16, "cores": lambda: 2}.items():
        monkeypatch.setattr(scan, name, value)
