"""The witness `volume`: what it proves, and its forgeries."""

import numpy as np
import pytest
from forging import PAIRS, Honest, planted
from helpers import seeds
from hypothesis import given, settings

from certify import CertificateRejected, Matrix, generate
from certify.proof.witnesses.dimension.packing import Volume

FOUR = np.array([4])
HONEST = Honest(PAIRS, Volume(False, FOUR, np.array([0.577])))


def test_an_honest_witness_proves_its_bound():
    assert HONEST.bounds()[0].value == pytest.approx(0.577, abs=1e-13) and HONEST.witness.kind == "volume"


@pytest.mark.parametrize(
    ("changes", "reason"), [({"margins": np.array([0.575])}, "may have room"), ({"transposed": True}, "may have room")]
)
def test_a_false_witness_is_rejected(changes, reason):
    with pytest.raises(CertificateRejected, match=reason):
        HONEST.bounds(**changes)


def test_a_free_pair_is_no_evidence():
    with pytest.raises(CertificateRejected, match="free pair"):
        HONEST.bounds(HONEST.with_entry(0, 0, 0))


def test_copies_and_complements_do_not_count_as_rows():
    half = generate("subsets", 8, 4).toarray()[:14]
    with pytest.raises(CertificateRejected, match="may have room"):
        HONEST.bounds(Matrix.full(np.vstack([half, half, 1 - half])))


@settings(max_examples=15)
@given(seeds)
def test_it_never_passes_a_planted_margin(seed):
    matrix, dim, margin = planted(seed)
    with pytest.raises(CertificateRejected):
        Volume(False, np.array([dim]), np.array([margin])).check(matrix)
