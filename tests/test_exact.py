"""Each bound of the checker holds in exact rational arithmetic, and gives away next to nothing."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from helpers import exact, is_positive_semidefinite, seeds
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.sparse import csr_array

from certify import CertificateRejected, Matrix
from certify.proof import arrays
from certify.proof.matrix import FREE, pattern
from certify.proof.merging import merge
from certify.proof.norms import squared_norm
from certify.proof.rounding import round_down, round_up, sqrt_up
from certify.proof.witnesses.margin.block_dual import BlockDual
from certify.proof.witnesses.margin.dual import Dual
from certify.proof.witnesses.margin.embedding import Embedding
from certify.proof.witnesses.margin.hull import HullWeights
from certify.proof.witnesses.rank.order import SignChanges
from certify.proof.witnesses.rank.shattering import ShatteredSet


def as_matrix(signs, rng):
    """Listed in either of the two ways."""
    if rng.random() < 0.5:
        return Matrix.from_signs(signs)
    return Matrix(pattern(signs > 0), pattern(signs < 0), FREE)


def partial_signs(rng, shape):
    return rng.choice(np.array([-1, 0, 1], dtype=np.int8), shape, p=[0.45, 0.1, 0.45])


def scaled_rows(rng, count, dim):
    return rng.normal(size=(count, dim)) * 10.0 ** rng.integers(-40, 40, (count, 1))


def assert_dual_holds(bound, B, a, b):
    """bound^2 mass^2 / (|a|^2 |b|^2) I - B'B is positive semidefinite, and not with a slightly smaller bound."""
    B, a, b = exact(B), exact(a), exact(b)
    scale = (a @ abs(B) @ b) ** 2 / ((a @ a) * (b @ b)) * np.eye(len(b), dtype=int).astype(object)
    assert is_positive_semidefinite(Fraction(bound) ** 2 * scale - B.T @ B)
    assert not is_positive_semidefinite(Fraction(bound * (1 - 1e-11)) ** 2 * scale - B.T @ B)


@given(st.fractions(min_value=0, max_value=10**30))
def test_directed_rounding(value):
    assert math.nextafter(round_up(value), -math.inf) < value <= round_up(value)
    assert round_down(value) <= value < math.nextafter(round_down(value), math.inf)
    assert value <= Fraction(sqrt_up(value)) ** 2 <= value * (1 + Fraction(1, 2**49))


@given(seeds, st.booleans())
def test_embedding(seed, with_sparse_part):
    rng = np.random.default_rng(seed)
    N, n, dim = rng.integers(1, 7, size=3)
    U, V = scaled_rows(rng, N, dim), scaled_rows(rng, n, dim)
    parts = (U, V)
    if with_sparse_part:  # few kinds of dense part, so that the bulk bound is at work
        U, V = rng.choice([-1.0, 2.0], (N, 1)), rng.choice([1.0, -0.5], (n, 1))
        extra = [rng.choice([0.0, 0.0, 3.0, -3.0], (count, 3)) for count in (N, n)]
        assume(np.count_nonzero(np.vstack(extra)) >= 3)
        parts = (U, V, *map(csr_array, extra))
        U, V = np.hstack([U, extra[0]]), np.hstack([V, extra[1]])
    signs = (np.where(U @ V.T > 0, 1, -1) * rng.choice([1, 0, -1], (N, n), p=[0.85, 0.1, 0.05])).astype(np.int8)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(arrays, "TILE", 20)
        finding = Embedding(np.arange(N), np.arange(n), *parts).check(as_matrix(signs, rng))

    assert finding.bounds[0].value == finding.per_query.min()
    for u, row, margin in zip(exact(U), signs.tolist(), finding.per_query, strict=True):
        # Cosines are compared through x |x|, which keeps order and needs no root.
        squares = [s * (u @ v) * abs(u @ v) / ((u @ u) * (v @ v)) for s, v in zip(row, exact(V), strict=True) if s]
        least = max(min(squares, default=1), 0)
        assert Fraction(margin) ** 2 <= least <= Fraction(margin + 1e-13) ** 2


@given(seeds)
def test_operator_norm(seed):
    rng = np.random.default_rng(seed)
    B = rng.normal(size=rng.integers(1, 7, size=2)) * 10.0 ** rng.integers(-40, 40)
    if seed % 2:  # equal singular values, as at an optimum
        left, _, right = np.linalg.svd(B, full_matrices=False)
        B = left @ right
    bound, _ = squared_norm(B)
    assert is_positive_semidefinite(bound * np.eye(B.shape[1], dtype=int).astype(object) - exact(B).T @ exact(B))
    assert bound <= np.linalg.norm(B, 2) ** 2 * (1 + 1e-12)


def test_operator_norm_does_not_trust_the_eigensolver_or_cholesky(monkeypatch):
    B = np.random.default_rng(0).normal(size=(6, 4))
    truth = np.linalg.norm(B, 2) ** 2
    monkeypatch.setattr(np.linalg, "eigvalsh", lambda _: np.array([truth / 2]))
    monkeypatch.setattr(np.linalg, "cholesky", lambda matrix: np.eye(len(matrix)))
    assert squared_norm(B)[0] >= truth


@given(seeds)
def test_dual(seed):
    rng = np.random.default_rng(seed)
    signs = partial_signs(rng, (7, 6))
    rows, columns = rng.permutation(7)[:5], rng.permutation(6)[:4]
    B = signs[np.ix_(rows, columns)] * rng.uniform(0.5, 1, (5, 4)) * 10.0 ** rng.integers(-40, 40)
    a, b = (rng.uniform(0.5, 1, size) * 10.0 ** rng.integers(-40, 40) for size in (5, 4))
    assert_dual_holds(Dual(rows, columns, a, b, B).check(as_matrix(signs, rng)).bounds[0].value, B, a, b)


@given(seeds)
def test_block_dual_is_the_dual_that_it_stands_for(seed):
    rng = np.random.default_rng(seed)
    classes = np.column_stack([rng.integers(1, 4, 2), rng.integers(1, 3, (2, 2))])
    blocks = [np.where(rng.random(shape) < 0.6, 1, -1) for shape in classes[:, 1:]]
    within = block_diag(*(block * rng.uniform(0.5, 1, block.shape) for block in blocks))
    between = -rng.uniform(0, 0.3, within.shape)
    a, b = rng.uniform(0.5, 1, within.shape[0]), rng.uniform(0.5, 1, within.shape[1])

    copies = [c for c in range(2) for _ in range(classes[c, 0])]
    rows, columns = (np.concatenate([c * sizes[0] + np.arange(sizes[c]) for c in copies]) for sizes in classes.T[1:])
    same_block = block_diag(*(np.ones(blocks[c].shape) for c in copies)) > 0
    B = np.where(same_block, within[np.ix_(rows, columns)], between[np.ix_(rows, columns)])
    witness = BlockDual(classes.astype(np.uint8), np.arange(len(rows)), np.arange(len(columns)), a, b, within, between)
    assert_dual_holds(witness.check(Matrix.full(B > 0)).bounds[0].value, B, a[rows], b[columns])


@given(seeds)
def test_hull_weights(seed):
    rng = np.random.default_rng(seed)
    signs = partial_signs(rng, (4, 5))
    # Integer vectors of integer length, so that the unit vectors are rational.
    whole = np.array([[1, 2, 2], [2, -3, 6], [4, 4, -7], [-1, 4, 8], [2, 6, 9]])
    units = exact(whole.tolist()) / np.array([[3], [7], [9], [9], [11]], dtype=object)
    embedding = Embedding(np.arange(4), np.arange(5), np.ones((4, 3)), whole * 2.0 ** rng.integers(-99, 99, (5, 1)))
    weights = (signs != 0) * (rng.random((4, 5)) < 0.6) * np.abs(scaled_rows(rng, 4, 5))

    limits = HullWeights(embedding, csr_array(weights)).check(as_matrix(signs, rng)).per_query

    for w, row, limit in zip(exact(weights), signs.astype(object), limits, strict=True):
        point = (w * row) @ units
        square = point @ point / sum(w) ** 2 if any(w) else 1
        assert Fraction(max(limit - 1e-13, 0)) ** 2 <= square <= Fraction(limit) ** 2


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


@given(seeds)
def test_rows_merge_exactly_if_they_agree_up_to_sign(seed):
    rng = np.random.default_rng(seed)
    first = partial_signs(rng, 4)
    signs = np.array([first, first * rng.choice([-1, 1]) * rng.choice([1, 0, -1], 4, p=[0.8, 0.1, 0.1])], np.int8)
    matrix = as_matrix(signs, rng)
    sparsest = np.full(2, np.diff(matrix.offsets.indptr).argmin())
    if (signs[0] == signs[1]).all() or (signs[0] == -signs[1]).all():
        merged = merge(matrix, sparsest, np.arange(4))
        assert (merged.queries.signs[:, None] * merged.matrix.signs() == signs).all()
    else:
        with pytest.raises(CertificateRejected, match="neither equal nor complementary"):
            merge(matrix, sparsest, np.arange(4))


@given(seeds)
def test_the_digest_covers_the_entries_and_not_their_listing(seed):
    rng = np.random.default_rng(seed)
    signs = rng.choice(np.array([-1, 0, 1], dtype=np.int8), (3, 4), p=rng.dirichlet([1, 1, 1]))
    digest = Matrix.from_signs(signs).sha256
    assert Matrix(pattern(signs > 0), pattern(signs < 0), FREE).sha256 == digest
    assert Matrix.from_signs(signs.reshape(4, 3)).sha256 != digest
    signs[1, 2] = (signs[1, 2] + rng.integers(2, 4)) % 3 - 1
    assert Matrix.from_signs(signs).sha256 != digest


def test_weight_on_a_free_pair_is_rejected():
    matrix, lines = Matrix.from_signs(np.array([[1, 0], [-1, 1]], dtype=np.int8)), np.arange(2)
    B = np.array([[1.0, -1.0], [-1.0, 1.0]])
    with pytest.raises(CertificateRejected, match="free pair"):
        Dual(lines, lines, np.ones(2), np.ones(2), B).check(matrix)
    with pytest.raises(CertificateRejected, match="free pair"):
        HullWeights(Embedding(lines, lines, B, B), csr_array(np.ones((2, 2)))).check(matrix)
    with pytest.raises(CertificateRejected, match="between two blocks"):
        BlockDual(np.array([[2, 1, 1]]), lines, lines, B[0, :1], B[0, :1], B[:1, :1], B[:1, 1:]).check(matrix)
