"""The witness `shattered_set`: what it proves, and its forgeries."""

import itertools

import numpy as np
import pytest
from forging import as_matrix, damaged_indices, flipped
from helpers import seeds
from hypothesis import given

from certify import CertificateRejected
from certify.proof.witnesses.rank.shattering import ShatteredSet


@given(seeds)
def test_a_set_is_accepted_exactly_if_it_is_shattered(seed):
    rng = np.random.default_rng(seed)
    patterns = np.array([(1, *rest) for rest in itertools.product((-1, 1), repeat=2)])
    signs = (patterns * rng.choice([-1, 1], (4, 1)) * rng.choice([1, 0, -1], (4, 3), p=[0.9, 0.04, 0.06])).astype("i1")
    shown = {tuple(sign * row) for row in signs for sign in (1, -1)}
    witness = ShatteredSet(False, np.arange(3), np.arange(4))
    if shown >= set(itertools.product((-1, 1), repeat=3)):
        assert witness.check(as_matrix(signs, rng)).bounds[0].value == 3
    else:
        with pytest.raises(CertificateRejected):
            witness.check(as_matrix(signs, rng))


@pytest.mark.parametrize(("entry", "reason"), [(lambda f: (f["patterns"][3], f["members"][2]), "not shattered")])
def test_a_flipped_entry_that_the_witness_leans_on(forge, verdict, entry, reason):
    forgery = forge("main", only="shattered_set")
    assert verdict(forgery) is None
    forgery.replace_matrix(flipped("main", *entry(forgery)))
    assert reason in verdict(forgery)


@pytest.mark.parametrize(("name", "member"), [("main", "shattered_set.members"), ("main", "shattered_set.patterns")])
@damaged_indices
def test_damaged_indices(damaged, name, member, damage, reason):
    assert reason in damaged(name, member, damage)
