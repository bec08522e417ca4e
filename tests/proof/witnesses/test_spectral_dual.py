"""The witness `spectral_dual`: what it proves, and its forgeries."""

import numpy as np
import pytest
from forging import damaged_floats, damaged_indices, flipped


@pytest.mark.parametrize(
    ("entry", "reason"), [(lambda f: (5, np.abs(f["multipliers"][5, 1:]).argmax() + 1), "wrong sign")]
)
def test_a_flipped_entry_that_the_witness_leans_on(forge, verdict, entry, reason):
    forgery = forge("main", only="spectral_dual")
    assert verdict(forgery) is None
    forgery.replace_matrix(flipped("main", *entry(forgery)))
    assert reason in verdict(forgery)


@pytest.mark.parametrize(("name", "member"), [("main", "spectral_dual.multipliers")])
@damaged_floats
def test_damaged_floats(damaged, name, member, damage, reason):
    assert reason in damaged(name, member, damage)


@pytest.mark.parametrize(("name", "member"), [("main", "spectral_dual.query_representatives")])
@damaged_indices
def test_damaged_indices(damaged, name, member, damage, reason):
    assert reason in damaged(name, member, damage)
