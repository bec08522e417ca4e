"""The witness `sign_changes`: what it proves, and its forgeries."""

import numpy as np
import pytest
from forging import MATRICES, as_matrix, damaged_indices, partial_signs
from helpers import seeds
from hypothesis import given, strategies as st

from certify import CertificateRejected
from certify.proof.witnesses.rank.order import SignChanges


@given(seeds, st.booleans())
def test_sign_changes_are_counted_exactly(seed, transposed):
    rng = np.random.default_rng(seed)
    signs = partial_signs(rng, rng.integers(1, 9, size=2))
    lines = np.where((signs.T if transposed else signs) > 0, 1, -1)
    order, negations = rng.permutation(lines.shape[1]), rng.choice([-1, 1], lines.shape[1])
    most = int((np.diff(lines[:, order] * negations) != 0).sum(axis=1).max())
    matrix = as_matrix(signs, rng)
    assert SignChanges(transposed, order, negations, most).check(matrix).bounds[0].value == most + 1
    with pytest.raises(CertificateRejected):
        SignChanges(transposed, order, negations, most - 1).check(matrix)


def test_an_order_leans_on_the_entries(forge, verdict):
    forgery = forge(only="sign_changes")
    assert verdict(forgery) is None and not forgery.witness("sign_changes")["transposed"]
    ones = MATRICES["main"].copy()
    ones[0, forgery["order"]] = forgery["negations"] * (-1) ** np.arange(8) > 0
    forgery.replace_matrix(ones)
    assert "7 sign changes" in verdict(forgery)


@pytest.mark.parametrize("value", [0, 2, -128])
def test_a_negation_must_be_a_sign(forge, verdict, value):
    forgery = forge()
    forgery["negations"][0] = value
    assert "+1 and -1" in verdict(forgery)


@pytest.mark.parametrize(("name", "member"), [("main", "sign_changes.order")])
@damaged_indices
def test_damaged_indices(damaged, name, member, damage, reason):
    assert reason in damaged(name, member, damage)
