"""The witness `as_trained`: what it proves, and its forgeries."""

import math

import numpy as np
import pytest
from forging import Honest

from certify import CertificateRejected
from certify.proof.witnesses.dimension.as_trained import AsTrained

PLANE = np.array([[1.0, 1], [1, -1]] * 2)
HONEST = Honest(np.eye(2), AsTrained(PLANE[:2] * [0, 1], PLANE[:2]))


def test_an_honest_witness_proves_its_bound():
    assert HONEST.bounds()[0].value == pytest.approx(math.sqrt(0.5), abs=1e-13) and HONEST.witness.kind == "as_trained"


@pytest.mark.parametrize(("changes", "reason"), [({"queries": PLANE}, "wrong shape")])
def test_a_false_witness_is_rejected(changes, reason):
    with pytest.raises(CertificateRejected, match=reason):
        HONEST.bounds(**changes)


def test_the_bound_follows_the_entries():
    assert HONEST.bounds(HONEST.with_entry(0, 1, 1))[0].value == 0
