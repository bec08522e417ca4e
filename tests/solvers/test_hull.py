"""The minimum-norm-point kernel: its two witnesses meet, on awkward points too, and cvxpy agrees."""

import numpy as np
import pytest
from helpers import seeds
from hypothesis import given

from certify.solvers.hull import nearest_points
from certify.solvers.margin import conic


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def margins(documents, signs, tolerance=1e-13, **options):
    """Confirms that the witnesses are well formed and meet."""
    documents, signs = np.asarray(documents, dtype=float), np.asarray(signs, dtype=np.int8)
    found = nearest_points(documents, signs, **options)
    weights = found.weights.toarray()
    assert (weights >= 0).all() and np.allclose(weights.sum(axis=1), 1) and not weights[signs == 0].any()
    assert (np.count_nonzero(weights, axis=1) <= documents.shape[1] + 1).all()
    assert np.allclose(np.linalg.norm(found.directions, axis=1), 1)
    lower = np.where(signs == 0, np.inf, signs * (found.directions @ documents.T)).min(axis=1).clip(min=0)
    upper = np.linalg.norm((weights * signs) @ documents, axis=1)
    assert np.abs(upper - lower).max() <= tolerance and np.abs(found.distances - upper).max() <= tolerance
    return upper


@pytest.mark.parametrize(
    ("points", "distance"),
    [
        ([[1, 0], [0, 1]], 0.5**0.5),
        ([[1, 0], [1, 0], [0, 1], [0, 1], [1, 0]], 0.5**0.5),
        ([[1, 0], [0.75, 0.25], [0.5, 0.5], [0.25, 0.75], [0, 1]], 0.5**0.5),
        ([[1, 1, 1], [1, -1, 1], [-1, 1, 1], [-1, -1, 1], [0, 0, 1]], 1),
        ([[0.6, 0.8], [-0.6, -0.8]], 0),
        ([[1, 0], [-1, 0], [0, 1]], 0),
        ([[1, 0], [-0.5, 0.75**0.5], [-0.5, -(0.75**0.5)]], 0),
        ([[0, 0], [1, 0]], 0),
        ([[0, 0]], 0),
        ([[3]], 3),
        ([[1, 1e-11], [-1, 1e-11]], 1e-11),
    ],
)
def test_degenerate_points(points, distance):
    assert margins(points, [[1] * len(points)])[0] == pytest.approx(distance, abs=1e-15)


@given(seeds)
def test_random_points_of_every_awkward_kind(seed):
    rng = np.random.default_rng(seed)
    size, dim = rng.integers(1, 120), rng.integers(1, 25)
    points = [
        rng.normal(size=(size, dim)),
        rng.normal(size=(size, 3)) @ rng.normal(size=(3, dim)),
        rng.choice([-1.0, 1.0], (size, dim)),
        1 + 1e-3 * rng.normal(size=(size, dim)),
        rng.normal(size=(5, dim))[rng.integers(5, size=size)] + 1e-9 * rng.normal(size=(size, dim)),
    ][seed % 5]
    separable = np.where(rng.normal(size=(6, dim)) @ points.T > 0, 1, -1)
    signs = np.vstack([separable, rng.choice([-1, -1, -1, 0, 1], (6, size)), np.ones((1, size))])
    signs[signs[:, 0] == 0, 0] = 1
    margins(unit(points), signs, tolerance=1e-12)


def test_a_margin_of_4e_8_is_found_to_seven_digits():
    angles = 2 * np.pi * np.arange(240) / 240
    waves = [8**0.5 * wave(angles) for wave in (np.cos, np.sin)] + [
        2**0.5 * wave(2 * angles) for wave in (np.cos, np.sin)
    ]
    signs = 2 * np.eye(240)[1:] - 1
    signs[:, 0] = 1
    found = margins(unit(np.column_stack([np.full(240, 6**0.5), *waves])), signs, tolerance=4e-15)
    assert found.min() == pytest.approx(4.4e-8, rel=0.01)


def test_threads_and_guesses_do_not_change_the_answer():
    rng = np.random.default_rng(0)
    documents, signs = unit(rng.normal(size=(90, 40))), np.where(rng.random((101, 90)) < 0.03, 1, -1)
    alone = margins(documents, signs, threads=1)
    assert (margins(documents, signs, threads=3) == alone).all()
    assert margins(documents, signs, guesses=rng.normal(size=(101, 40))) == pytest.approx(alone, abs=1e-13)


@pytest.mark.parametrize("solver", ["clarabel", "scs"])
def test_cvxpy_agrees(solver):
    rng = np.random.default_rng(1)
    documents, signs = unit(rng.normal(size=(16, 8))), np.where(rng.random((25, 16)) < 0.2, 1, -1).astype(np.int8)
    ours = margins(documents, signs)
    assert (ours > 0.01).any() and (ours < 1e-12).any()
    assert conic.nearest_points(documents, signs, solver).distances == pytest.approx(ours, abs=1e-6)
