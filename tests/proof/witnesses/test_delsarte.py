"""The witnesses `delsarte` and `induced_matching`: what they prove, and their forgeries."""

import itertools
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from forging import PAIRS, Honest, as_matrix, first_set_to, planted
from helpers import seeds
from hypothesis import given, settings
from scipy.special import eval_gegenbauer

from certify import CertificateRejected, Matrix
from certify.proof.witnesses.dimension.delsarte import Delsarte, InducedMatching, _gegenbauer
from certify.solvers.levenshtein import Levenshtein


def polynomial(dim, margin, lines):
    found = Levenshtein.at(dim, 1 - 2 * margin**2 if lines else (1 - 3 * margin) / (1 + margin), lines, 64)
    roots = np.rint(found.double_roots() * 2**30) / 2**30
    return np.array([dim]), np.array([margin]), np.array([found.degree]), np.pad(roots, (0, 31 - len(roots)))[None]


def matching(count, dim, margin):
    return InducedMatching(*polynomial(dim, margin, False), np.arange(count), np.arange(count))


# E8 has 240 points with cosines up to 1/2, and no more fit.
MATCHED = Honest(np.eye(241), matching(241, 8, 1 / 7 + 1e-9))
ROWS = Honest(PAIRS, Delsarte(*polynomial(4, 0.4, True), False))


def test_an_honest_witness_proves_its_bound():
    for honest, dim in ((MATCHED, 8), (ROWS, 4)):
        (bound,) = honest.bounds()
        assert (bound.quantity, bound.side, bound.dim) == ("margin_in_dimension", "upper", dim)
        assert bound.value == honest.witness.margins[0]


@pytest.mark.parametrize(
    ("count", "dim", "cosine"), [(240, 8, 1 / 2), (552, 23, 1 / 5), (12, 3, 5**-0.5), (9, 2, 0.766045)]
)
def test_a_code_that_exists_is_allowed_and_one_more_point_is_not(count, dim, cosine):
    margin = (1 - cosine) / (3 + cosine)
    assert matching(count + 1, dim, margin).check(Matrix.full(np.eye(count + 1))).bounds
    with pytest.raises(CertificateRejected, match="may have room"):
        matching(count, dim, margin - 1e-9).check(Matrix.full(np.eye(count)))


@pytest.mark.parametrize(("count", "dim", "cosine"), [(6, 3, 5**-0.5), (28, 7, 1 / 3), (120, 8, 1 / 2)])
def test_lines_that_exist_are_allowed_and_one_more_is_not(count, dim, cosine):
    witness = Delsarte(*polynomial(dim, ((1 - cosine) / 2) ** 0.5 - 1e-9, True), False)
    assert witness.check(Matrix.full(np.eye(count + 1))).bounds
    for same in (np.eye(count), np.vstack([np.eye(count), 1 - np.eye(count), np.eye(count)])):
        with pytest.raises(CertificateRejected, match="may have room"):
            witness.check(Matrix.full(same))


@pytest.mark.parametrize("honest", [MATCHED, ROWS], ids=["matching", "rows"])
@pytest.mark.parametrize(
    ("field", "damage", "reason"),
    [
        ("margins", lambda x: 0.8 * x, "room|negative"),
        ("margins", lambda x: -x, "out of range"),
        ("dims", lambda x: x + 2, "room|negative"),
        ("dims", lambda x: 0 * x + 1, "dimension 2"),
        ("dims", lambda x: x * 10**6, "out of range"),
        ("degrees", lambda x: 0 * x, "needs a degree"),
        ("degrees", lambda x: 0 * x + 1, "negative"),
        ("degrees", lambda x: x + 100, "out of range"),
        ("degrees", lambda x: x[:0], "shape"),
        ("roots", lambda x: first_set_to(x, 1.0), "room|negative"),
        ("roots", lambda x: first_set_to(x, 0.1), "grid"),
        ("roots", lambda x: first_set_to(x, -2.0), "grid"),
        ("roots", lambda x: first_set_to(x, np.nan), "NaN"),
        ("roots", lambda x: x[:, :5], "shape"),
    ],
)
def test_a_false_polynomial_is_rejected(honest, field, damage, reason):
    with pytest.raises(CertificateRejected, match=reason):
        honest.bounds(**{field: damage(getattr(honest.witness, field))})


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"queries": np.roll(np.arange(241), 1)}, "not induced"),
        ({"queries": np.r_[0, np.arange(240)], "documents": np.r_[0, np.arange(240)]}, "repeats"),
        ({"documents": np.arange(240)}, "shape"),
        ({"queries": np.arange(1), "documents": np.arange(1)}, "two pairs"),
        ({"margins": np.array([0.34])}, "above 1/3"),
    ],
)
def test_a_false_matching_is_rejected(changes, reason):
    with pytest.raises(CertificateRejected, match=reason):
        MATCHED.bounds(**changes)


def test_only_an_identity_or_its_complement_is_a_matching():
    rng, witness, accepted = np.random.default_rng(0), replace(matching(3, 8, 0.3), dims=None), []
    for entries in itertools.product((-1, 0, 1), repeat=4):
        signs = np.array(entries, np.int8).reshape(2, 2)
        with pytest.raises(CertificateRejected) as error:
            replace(witness, queries=np.arange(2), documents=np.arange(2)).check(as_matrix(signs, rng))
        accepted += [entries] * ("not induced" not in str(error.value))
    assert accepted == [(-1, 1, 1, -1), (1, -1, -1, 1)]
    assert MATCHED.bounds(Matrix.full(1 - np.eye(241)))


@pytest.mark.parametrize(("place", "sign"), [((0, 0), 0), ((0, 0), -1), ((0, 5), 0), ((0, 5), 1)])
def test_one_wrong_pair_breaks_a_matching(place, sign):
    with pytest.raises(CertificateRejected, match="not induced"):
        MATCHED.bounds(MATCHED.with_entry(*place, sign))


def test_a_free_pair_is_no_evidence_of_different_rows():
    with pytest.raises(CertificateRejected, match="free pair"):
        ROWS.bounds(ROWS.with_entry(0, 0, 0))


@pytest.mark.parametrize("dim", [3, 4, 20])
def test_the_expansion_agrees_with_scipy(dim):
    roots, t = [Fraction(k, 7) for k in (-6, -2, 0, 3, 3, 5)], np.linspace(-1, 1, 9)
    basis = [eval_gegenbauer(k, dim / 2 - 1, t) / eval_gegenbauer(k, dim / 2 - 1, 1) for k in range(7)]
    assert np.allclose(
        np.array(_gegenbauer(roots, dim), float) @ basis, np.prod(t - np.array(roots, float)[:, None], 0)
    )


@settings(max_examples=15)
@given(seeds)
def test_it_never_passes_a_planted_margin(seed):
    matrix, dim, margin = planted(seed)
    witness = Delsarte(*polynomial(dim, max(margin, 0.1), True), False)
    with pytest.raises(CertificateRejected):
        replace(witness, margins=np.array([margin])).check(matrix)
