from fractions import Fraction

import numpy as np
import pytest
from forging import as_matrix, first_set_to
from helpers import Forgery, seeds
from hypothesis import given, strategies as st

import certify
from certify import CertificateRejected, Matrix
from certify.proof.witnesses.rank.integer_factors import BASE, MOST_TERMS, IntegerFactors
from certify.questions.exact import witness_of
from certify.questions.reduction import unmerged


def value_of(digits):
    return sum(digits[..., place].astype(object) * BASE**place for place in range(digits.shape[-1]))


def plain(queries, documents):
    return IntegerFactors(np.arange(len(queries)), np.arange(len(documents)), queries, documents)


@given(seeds, st.integers(1, 5), st.integers(1, 5), st.sampled_from([1, BASE - 1]))
def test_each_pair_is_judged_as_by_pythons_own_integers(seed, ours, theirs, largest):
    rng = np.random.default_rng(seed)
    U, V = (rng.choice([-largest, -1, 0, 1, largest], (count, 3, n)) for count, n in ((6, ours), (7, theirs)))
    signs = rng.choice(np.array([-1, 0, 1], dtype=np.int8), (6, 7))
    found = np.vstack([wrong for _, wrong in plain(U, V).wrong_pairs(unmerged(as_matrix(signs, rng)))])
    assert (found == ((signs * (value_of(U) @ value_of(V).T) < 1) & (signs != 0))).all()


@pytest.mark.parametrize("last", [1, 0, -1])
def test_the_last_unit_of_a_huge_score_decides(last):
    matrix, huge = Matrix.full([[1]]), 7**400
    sides = np.array([[huge, huge + 1, 1]], object), np.array([[huge + 1, -huge, last]], object)
    witness = witness_of(unmerged(matrix), *sides)
    if last == 1:
        assert [(b.quantity, b.side, b.value) for b in witness.check(matrix).bounds] == [("sign_rank", "upper", 3)]
    else:
        with pytest.raises(CertificateRejected, match="wrong sign"):
            witness.check(matrix)


def test_the_longest_sum_of_the_largest_digits_is_exact():
    U = np.full((1, MOST_TERMS, 1), BASE - 1)
    V = np.where(np.arange(MOST_TERMS) < MOST_TERMS // 2, U.ravel(), -U.ravel()).reshape(U.shape)
    with pytest.raises(CertificateRejected, match="zero"):
        plain(U, V).check(Matrix.full([[1]]))
    assert plain(U, first_set_to(V, BASE - 2)).check(Matrix.full([[0]])).bounds


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda x: first_set_to(x, BASE), "out of range"),
        (lambda x: first_set_to(x, -(2**63)), "out of range"),
        (lambda x: x.astype(float), "out of range"),
        (lambda x: x[..., 0], "three axes"),
        (lambda x: x[..., :0], "three axes"),
        (lambda x: x[:1], "one vector"),
        (lambda x: x[:, :1], "dimension"),
        (lambda x: -x, "wrong sign"),
    ],
)
def test_damaged_digits_are_rejected(damage, reason):
    U, V = np.array([[1, -1], [-1, 1]])[..., None], np.eye(2, dtype=np.int64)[..., None]
    with pytest.raises(CertificateRejected, match=reason):
        IntegerFactors(np.arange(2), np.arange(2), damage(U), V).check(Matrix.full(np.eye(2)))


@pytest.mark.parametrize("shape", [(1, MOST_TERMS + 1, 1), (1, 1, MOST_TERMS + 1)])
def test_too_many_digits_are_rejected(shape):
    U = np.ones(shape, dtype=int)
    with pytest.raises(CertificateRejected, match="at most"):
        plain(U, U[..., :1]).check(Matrix.full([[1]]))


def test_fractions_prove_a_sign_rank_with_a_margin_far_below_a_float():
    tiny, places = Fraction(1, 10**60), range(6)
    queries, documents = [[-(1 + (j - Fraction(1, 2)) * tiny), 1] for j in places], [[1, 1 + i * tiny] for i in places]
    certificate = certify.check(np.tri(6).T, certify.Embedding(queries, documents))
    assert (certificate.sign_rank.upper, certificate.sign_rank.upper_source) == (2, "integer_factors")
    assert certificate.embedding.exact and not certificate.embedding.vectors
    U, V = certificate.integers()
    assert ((U @ V.T > 0) == np.tri(6).T).all()

    queries[3] = queries[4]
    wrong = certify.check(np.tri(6).T, certify.Embedding(queries, documents)).wrong_pairs
    assert [(pair.query, pair.document) for pair in wrong.worst] == [("3", "3")] and wrong.count == 1


def test_a_claim_of_integers_needs_them(tmp_path):
    certify.embed(np.eye(5), 3).save(tmp_path / "a.npz")
    forgery = Forgery(tmp_path / "a.npz")
    forgery.summary["embedding"]["exact"] = True
    with pytest.raises(CertificateRejected, match="no integer vectors"):
        certify.verify(forgery.write(tmp_path / "b.npz"))
