"""The witness `forster`: what it proves, and its forgeries."""

import numpy as np
import pytest
from forging import Honest, planted
from helpers import seeds
from hypothesis import given, settings
from scipy.linalg import hadamard

from certify import CertificateRejected, Matrix
from certify.proof.witnesses.rank.forster import Forster

HADAMARD = hadamard(16)
ALL = np.arange(16)
HONEST = Honest(HADAMARD > 0, Forster(ALL, ALL))


def test_an_honest_witness_proves_its_bound():
    assert HONEST.bounds()[0].value == pytest.approx(4, abs=1e-13) and HONEST.witness.kind == "forster"


@pytest.mark.parametrize(
    ("changes", "reason"), [({"queries": np.r_[ALL, 0]}, "repeats"), ({"documents": ALL[:0]}, "needs a submatrix")]
)
def test_a_false_witness_is_rejected(changes, reason):
    with pytest.raises(CertificateRejected, match=reason):
        HONEST.bounds(**changes)


def test_a_free_pair_is_no_evidence():
    with pytest.raises(CertificateRejected, match="free pair"):
        HONEST.bounds(HONEST.with_entry(0, 0, 0))


def test_the_bound_follows_the_entries():
    assert HONEST.bounds(Matrix.full(np.tri(16)))[0].value == 2


@settings(max_examples=15)
@given(seeds)
def test_it_never_passes_a_planted_rank(seed):
    matrix, dim, _ = planted(seed)
    assert Forster(np.arange(12), np.arange(12)).check(matrix).bounds[0].value <= dim
