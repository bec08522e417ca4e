"""The witness `hull_weights`: what it proves, and its forgeries."""

from fractions import Fraction

import numpy as np
import pytest
from forging import as_matrix, damaged_floats, damaged_indices, flipped, partial_signs, scaled_rows
from helpers import exact, seeds
from hypothesis import given
from scipy.sparse import csr_array

import certify
from certify import CertificateRejected, Matrix
from certify.proof.witnesses.margin.embedding import Embedding
from certify.proof.witnesses.margin.hull import HullWeights


@given(seeds)
def test_hull_weights(seed):
    rng = np.random.default_rng(seed)
    signs = partial_signs(rng, (4, 5))
    # Integer vectors of integer length, so that the unit vectors are rational.
    whole = np.array([[1, 2, 2], [2, -3, 6], [4, 4, -7], [-1, 4, 8], [2, 6, 9]])
    units = exact(whole.tolist()) / np.array([[3], [7], [9], [9], [11]], dtype=object)
    embedding = Embedding(np.arange(4), np.arange(5), np.ones((4, 3)), whole * 2.0 ** rng.integers(-99, 99, (5, 1)))
    weights = (signs != 0) * (rng.random((4, 5)) < 0.6) * np.abs(scaled_rows(rng, 4, 5))

    limits = HullWeights(embedding, csr_array(weights)).check(as_matrix(signs, rng)).per_query

    for w, row, limit in zip(exact(weights), signs.astype(object), limits, strict=True):
        point = (w * row) @ units
        square = point @ point / sum(w) ** 2 if any(w) else 1
        assert Fraction(max(limit - 1e-13, 0)) ** 2 <= square <= Fraction(limit) ** 2


def test_hull_weights_lean_on_the_entries(honest):
    certificate = certify.verify(honest / "main")
    hull, row = next(witness for witness in certificate.witnesses[::-1] if witness.kind == "hull_weights"), 10
    column = 1 + hull.weights.toarray()[row, 1:].argmax()
    limits = hull.check(certify.Matrix.full(flipped("main", row, column))).per_query
    assert abs(limits[row] - certificate.embedding.query_margins.upper[row]) > 1e-3


def test_weight_on_a_free_pair_is_rejected():
    matrix, both = Matrix.from_signs(np.array([[1, 0], [-1, 1]], dtype=np.int8)), np.arange(2)
    B = np.array([[1.0, -1.0], [-1.0, 1.0]])
    with pytest.raises(CertificateRejected, match="free pair"):
        HullWeights(Embedding(both, both, B, B), csr_array(np.ones((2, 2)))).check(matrix)


@pytest.mark.parametrize(("name", "member"), [("main", "hull_weights.weights.data")])
@damaged_floats
def test_damaged_floats(damaged, name, member, damage, reason):
    assert reason in damaged(name, member, damage)


@pytest.mark.parametrize(("name", "member"), [("main", "hull_weights.weights.indices")])
@damaged_indices
def test_damaged_indices(damaged, name, member, damage, reason):
    assert reason in damaged(name, member, damage)
