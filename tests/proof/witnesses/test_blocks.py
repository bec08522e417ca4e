"""The witness `blocks`: what it proves, and its forgeries."""

import numpy as np
import pytest
from forging import Honest

from certify import CertificateRejected
from certify.proof.witnesses.rank.blocks import Blocks

FOUR = np.array([4])
PLANE = np.array([[1.0, 1], [1, -1]] * 2)
HONEST = Honest(np.eye(4), Blocks(False, np.arange(4) // 2, np.arange(4) // 2, PLANE * [0, 1], PLANE))


def test_an_honest_witness_proves_its_bound():
    assert HONEST.bounds()[0].value == pytest.approx(3, abs=1e-13) and HONEST.witness.kind == "blocks"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"query_blocks": np.array([0, 1, 1, 1])}, "joins two blocks"),
        ({"query_blocks": FOUR.repeat(4), "document_blocks": FOUR.repeat(4)}, "wrong sign"),
        ({"documents": PLANE * [-1, 1]}, "positive first coordinate"),
        ({"documents": PLANE * [1, 1e-16]}, "wrong sign"),
    ],
)
def test_a_false_witness_is_rejected(changes, reason):
    with pytest.raises(CertificateRejected, match=reason):
        HONEST.bounds(**changes)
