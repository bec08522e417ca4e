"""The paper's appendix on the restricted isometry property."""

import math
from itertools import combinations

import numpy as np
import pytest
from auditing import unit

from certify import audit, embed, generate

DOCUMENTS = unit(np.eye(9, 12) + 0.03 * np.random.default_rng(0).normal(size=(9, 12)))


def all_subsets(documents, size, **options):
    return audit(None, documents, all_subsets=size, **options).audits[0].all_subsets


def test_definition_2():
    parts = (DOCUMENTS[list(some)] for some in combinations(range(9), 4))
    constant = max(np.abs(np.linalg.svd(part, compute_uv=False) ** 2 - 1).max() for part in parts)
    found = all_subsets(DOCUMENTS, 1, isometry_order=4).isometry
    assert constant - 1e-9 < found.lower <= constant <= found.upper < constant + 1e-9


def test_remark_1():
    constants = [all_subsets(DOCUMENTS, 1, isometry_order=order).isometry for order in (1, 2, 3, 6, 9)]
    assert constants[0].upper < 1e-9
    assert all(low.upper < high.lower for low, high in combinations(constants, 2))


def test_theorem_e_1():
    """The query interpolates the scores, and then cancels the k largest others again and again."""
    k, rng, found = 2, np.random.default_rng(0), all_subsets(DOCUMENTS, 2)
    delta = found.isometry.upper
    assert found.order == 3 * k and 0.1 < delta < 1 / 3
    for members in map(list, combinations(range(9), k)):
        wanted, others = 1000 * rng.normal(size=k), np.setdiff1d(range(9), members)
        query = np.linalg.pinv(DOCUMENTS[members]) @ wanted
        step, cancelled = query, []
        for _ in range(30):
            rest = np.setdiff1d(others, cancelled)
            cancelled = rest[np.argsort(-np.abs(DOCUMENTS[rest] @ step))[:k]]
            step = -np.linalg.pinv(DOCUMENTS[[*members, *cancelled]])[:, k:] @ (DOCUMENTS[cancelled] @ step)
            query = query + step
        scale = np.linalg.norm(wanted) / (1 - 2 * delta)
        assert DOCUMENTS[members] @ query == pytest.approx(wanted)
        assert np.abs(DOCUMENTS[others] @ query).max() <= delta * scale / math.sqrt(k)
        assert np.linalg.norm(query) <= scale * math.sqrt(1 - delta)

    assert found.theorem_margin == pytest.approx((1 - 3 * delta) / (2 * math.sqrt(k * (1 - delta))))
    assert found.theorem_margin <= audit(generate("subsets", 9, k), DOCUMENTS).audits[0].margin.lower


@pytest.mark.parametrize("n", [8, 12])
def test_proposition_3(n):
    """C = 500 is large enough here, and C = 10 is not."""
    rng = np.random.default_rng(n)
    few, *enough = (
        all_subsets(rng.normal(size=(n, round(C * 2 * math.log(n / 2)))), 2).isometry for C in (10, 500, 500, 500)
    )
    assert max(found.upper for found in enough) <= 1 / 6 < few.lower


def test_remark_2():
    """Even the constant 0 gives less than the best margin, and nothing more where the matrix is easier."""
    k = 9
    ceiling = all_subsets(np.eye(k + 1), k).lifted_margin
    assert ceiling == pytest.approx(1 / (2 * math.sqrt(k) + 1))
    disjoint = np.kron(np.eye(4), np.ones((1, k)))
    assert embed(disjoint, 30, method="projection").embedding.margin.lower > 2 * ceiling
    pairs = embed(generate("subsets", 9, 2), 9).embedding
    assert all_subsets(np.eye(9), 2).lifted_margin < 0.8 * pairs.margin.lower
