"""Directed rounding and the operator norm hold in exact arithmetic, and give away next to nothing."""

import math
from fractions import Fraction

import numpy as np
from helpers import exact, is_positive_semidefinite, seeds
from hypothesis import given, strategies as st

from certify.proof.norms import squared_norm
from certify.proof.rounding import round_down, round_up, sqrt_up


@given(st.fractions(min_value=0, max_value=10**30))
def test_directed_rounding(value):
    assert math.nextafter(round_up(value), -math.inf) < value <= round_up(value)
    assert round_down(value) <= value < math.nextafter(round_down(value), math.inf)
    assert value <= Fraction(sqrt_up(value)) ** 2 <= value * (1 + Fraction(1, 2**49))


@given(seeds)
def test_operator_norm(seed):
    rng = np.random.default_rng(seed)
    B = rng.normal(size=rng.integers(1, 7, size=2)) * 10.0 ** rng.integers(-40, 40)
    if seed % 2:  # equal singular values, as at an optimum
        left, _, right = np.linalg.svd(B, full_matrices=False)
        B = left @ right
    bound, _ = squared_norm(B)
    assert is_positive_semidefinite(bound * np.eye(B.shape[1], dtype=int).astype(object) - exact(B).T @ exact(B))
    assert bound <= np.linalg.norm(B, 2) ** 2 * (1 + 1e-12)


def test_operator_norm_does_not_trust_the_eigensolver_or_cholesky(monkeypatch):
    B = np.random.default_rng(0).normal(size=(6, 4))
    truth = np.linalg.norm(B, 2) ** 2
    monkeypatch.setattr(np.linalg, "eigvalsh", lambda _: np.array([truth / 2]))
    monkeypatch.setattr(np.linalg, "cholesky", lambda matrix: np.eye(len(matrix)))
    assert squared_norm(B)[0] >= truth
