"""The witness `vc_set`: what it proves, and its forgeries."""

import numpy as np
import pytest
from forging import PAIRS, Honest

from certify import CertificateRejected
from certify.proof.witnesses.rank.vc_set import VCSet

HONEST = Honest(PAIRS, VCSet(np.array([0, 1]), np.array([0, 1, 7, 13])))


def test_an_honest_witness_proves_its_bound():
    assert HONEST.bounds()[0].value == pytest.approx(2, abs=1e-13) and HONEST.witness.kind == "vc_set"


@pytest.mark.parametrize(("changes", "reason"), [({"patterns": np.array([0, 1, 2, 7])}, "subset is missing")])
def test_a_false_witness_is_rejected(changes, reason):
    with pytest.raises(CertificateRejected, match=reason):
        HONEST.bounds(**changes)


def test_a_free_pair_is_no_evidence():
    with pytest.raises(CertificateRejected, match="free pair"):
        HONEST.bounds(HONEST.with_entry(0, 0, 0))
