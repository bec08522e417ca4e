"""The paper's statements about the best margin, its threshold and the sign rank."""

import math

import numpy as np
import pytest
from auditing import unit
from helpers import holds

from certify import Dual, Embedding, best_margin, check, curve, embed, generate, plan, sign_rank


def test_definition_1():
    rng = np.random.default_rng(0)
    U, V = unit(rng.normal(size=(5, 4))), unit(rng.normal(size=(6, 4)))
    scores = U @ V.T
    ones = scores > 0.4
    found = check(ones, Embedding(3 * U, V), threshold="global").embedding
    lowest, highest = scores[ones].min(), scores[~ones].max()
    assert found.margin.lower == pytest.approx((lowest - highest) / 2)
    assert found.thresholds == pytest.approx((lowest + highest) / 2)
    assert not check(ones, Embedding(U, V)).embedding.vectors

    orthogonal = Embedding(np.tile([1.0, 0], (5, 1)), np.tile([0, 1.0], (6, 1)))
    assert not check(ones, orthogonal, threshold="global").embedding.vectors  # the margin 0 does not count


def test_problem_1():
    """In the plane, the six signed queries of an identity of 3 are at best a regular hexagon."""
    line, plane, space = (point.margin for point in curve(np.eye(3), dims=[1, 2, 3]).curve)
    assert line.upper == 0
    assert holds(plane, 1 / 2) and plane.lower > 0.499
    assert holds(space, 3 / 5) and space.lower > 0.599


@pytest.mark.parametrize(("n", "k", "rank"), [(4, 1, 3), (7, 2, 5), (10, 3, 7), (6, 2, 5), (5, 2, 4)])
def test_theorem_1_1(n, k, rank):
    """The last two are below n = 3k + 1, and the very last is below 2k + 2."""
    ones = generate("subsets", n, k)
    found = sign_rank(ones).sign_rank
    assert found.lower == found.upper == rank
    assert sign_rank(ones[::3]).sign_rank.upper <= 2 * k + 1


def test_theorem_1_2():
    ones, rng = np.array([[1, 1], [1, 1], [1, 0]]), np.random.default_rng(0)
    found = best_margin(ones, gap=1e-6, spectral=True).margin
    for J in (2 * ones - 1) * rng.uniform(0.5, 1, (10, 3, 2)):
        printed = np.linalg.norm(J, 2) * math.sqrt(J.size) / np.abs(J).sum()
        assert found.spectral_upper <= check(ones, Dual(J)).margin.upper == pytest.approx(printed)
    assert found.upper + 0.01 < found.spectral_upper  # only weights make it tight


@pytest.mark.parametrize(("n", "k"), [(400, 1), (60, 2), (24, 3)])
def test_corollary_1(n, k):
    found, limit = best_margin(generate("subsets", n, k)).margin, 1 / (2 * math.sqrt(k) + 1)
    assert limit < found.lower <= found.upper < limit * (1 + 2 * k / n)
    assert holds(found, plan(n, k).best_margin.value)
    for larger in (k, 10**4 * k):  # the ratio to 1 / (2 sqrt k) nears 1 only as k grows
        root = 2 * math.sqrt(larger)
        assert plan(10**15, larger).best_margin.value * root == pytest.approx(root / (root + 1))


@pytest.mark.parametrize("n", [2, 3, 6, 20])
def test_corollary_3(n):
    J = (np.eye(n) - 2 / n) / (3 * n - 4)
    assert check(np.eye(n), Dual(J)).margin.upper == pytest.approx(n / (3 * n - 4))
    assert best_margin(np.eye(n)).margin.lower == pytest.approx(n / (3 * n - 4))


@pytest.mark.parametrize("n", [3, 6])
def test_proposition_2(n):
    """The identity shows that the lift can be the best there is."""
    biased = embed(np.eye(n), n, threshold="global").embedding
    m, tau = biased.margin.lower, biased.thresholds[0]
    assert m == pytest.approx(n / (2 * n - 2)) == biased.margin.upper and tau > 0
    extra = np.full((n, 1), math.sqrt(tau))
    lifted = check(np.eye(n), Embedding(np.c_[biased.queries, -extra], np.c_[biased.documents, extra])).margin.lower
    assert m / 2 < lifted == pytest.approx(m / (1 + tau))
    assert lifted == pytest.approx(best_margin(np.eye(n)).margin.upper)
