"""The witnesses about dimension: each proves what it should, and a false one is rejected."""

import json
import math
from dataclasses import replace

import numpy as np
import pytest
from helpers import Forgery, seeds
from hypothesis import given, settings
from scipy.linalg import hadamard

import certify
from certify import CertificateRejected, Matrix, curve, generate
from certify.proof.witnesses.dimension.as_trained import AsTrained
from certify.proof.witnesses.dimension.caps import Caps
from certify.proof.witnesses.dimension.packing import Volume
from certify.proof.witnesses.dimension.shattered_packing import ShatteredPacking
from certify.proof.witnesses.margin.embedding import Embedding
from certify.proof.witnesses.rank.blocks import Blocks
from certify.proof.witnesses.rank.counting import PatternCount
from certify.proof.witnesses.rank.degeneracy import Degeneracy
from certify.proof.witnesses.rank.forster import Forster, WeightedForster
from certify.proof.witnesses.rank.order import SignChanges
from certify.proof.witnesses.rank.vc_set import VCSet
from certify.solvers.margin import packing
from certify.solvers.rank import forster

PAIRS = generate("subsets", 8, 2).toarray()  # its rows 0 and 13 are {0, 1} and {2, 3}
HADAMARD = hadamard(16)
ALL = np.arange(16)
FOUR = np.array([4])
PLANE = np.array([[1.0, 1], [1, -1]] * 2)

# A matrix, a witness, and the value of its first bound.
HONEST = {
    "pattern_count": (PAIRS, PatternCount(False, np.arange(5), np.arange(28)), 5),
    "vc_set": (PAIRS, VCSet(np.array([0, 1]), np.array([0, 1, 7, 13])), 2),
    "forster": (HADAMARD > 0, Forster(ALL, ALL), 4),
    "weighted_forster": (HADAMARD > 0, WeightedForster(ALL, ALL, np.ones(16), np.full(16, 2.0), 3.0 * HADAMARD), 4),
    "degeneracy": (np.eye(4), Degeneracy(np.arange(8)), 4),
    "blocks": (np.eye(4), Blocks(False, np.arange(4) // 2, np.arange(4) // 2, PLANE * [0, 1], PLANE), 3),
    "volume": (PAIRS, Volume(False, FOUR, np.array([0.577])), 0.577),
    "caps": (PAIRS, Caps(False, FOUR, np.array([0.431])), 0.431),
    "shattered_packing": (
        PAIRS,
        ShatteredPacking(False, np.arange(8).reshape(4, 2), FOUR - 1, np.array([0.7072])),
        0.7072,
    ),
    "as_trained": (np.eye(2), AsTrained(PLANE[:2] * [0, 1], PLANE[:2]), math.sqrt(0.5)),
}


def check(kind, matrix=None, **changes):
    ones, witness, _ = HONEST[kind]
    return replace(witness, **changes).check(Matrix.full(ones) if matrix is None else matrix).bounds


def with_entry(kind, row, column, sign):
    signs = np.where(HONEST[kind][0], 1, -1).astype(np.int8)
    signs[row, column] = sign
    return Matrix.from_signs(signs)


@pytest.mark.parametrize("kind", HONEST)
def test_an_honest_witness_proves_its_bound(kind):
    assert check(kind)[0].value == pytest.approx(HONEST[kind][2], abs=1e-13) and HONEST[kind][1].kind == kind


@pytest.mark.parametrize(
    ("kind", "changes", "reason"),
    [
        ("pattern_count", {"members": np.array([0, 1, 1])}, "repeats"),
        ("pattern_count", {"transposed": 1}, "true or false"),
        ("vc_set", {"patterns": np.array([0, 1, 2, 7])}, "subset is missing"),
        ("forster", {"queries": np.r_[ALL, 0]}, "repeats"),
        ("forster", {"documents": ALL[:0]}, "needs a submatrix"),
        ("weighted_forster", {"multipliers": np.eye(16) * HADAMARD}, "zero, or has the wrong sign"),
        ("weighted_forster", {"multipliers": -1.0 * HADAMARD}, "zero, or has the wrong sign"),
        ("weighted_forster", {"query_weights": -np.ones(16), "multipliers": -1.0 * HADAMARD}, "not positive"),
        ("weighted_forster", {"queries": np.arange(10**5)}, "multipliers has shape"),
        ("weighted_forster", {"multipliers": 1e-170 * HADAMARD}, "magnitude"),
        ("degeneracy", {"places": np.zeros(8, dtype=int)}, "repeats"),
        ("blocks", {"query_blocks": np.array([0, 1, 1, 1])}, "joins two blocks"),
        ("blocks", {"query_blocks": FOUR.repeat(4), "document_blocks": FOUR.repeat(4)}, "wrong sign"),
        ("blocks", {"documents": PLANE * [-1, 1]}, "positive first coordinate"),
        ("blocks", {"documents": PLANE * [1, 1e-16]}, "wrong sign"),
        ("volume", {"margins": np.array([0.575])}, "may have room"),
        ("volume", {"transposed": True}, "may have room"),
        ("caps", {"margins": np.array([0.429])}, "may have room"),
        ("caps", {"dims": FOUR + 1}, "may have room"),
        ("caps", {"dims": FOUR - 3}, "from 2"),
        ("caps", {"dims": FOUR * 10**6}, "out of range"),
        ("caps", {"margins": np.array([-0.5])}, "out of range"),
        ("shattered_packing", {"margins": np.array([0.7071])}, "may have room"),
        ("shattered_packing", {"sets": np.array([[0, 1], [2, 3], [4, 5], [5, 6]])}, "may have room"),
        ("shattered_packing", {"sets": np.array([[0, 1], [2, 3], [4, 5], [4, 5]])}, "one set twice"),
        ("shattered_packing", {"sets": np.array([[0, 0], [2, 3]])}, "must increase"),
        ("shattered_packing", {"sets": np.array([[0, 1, 2], [3, 4, 5]])}, "not shattered"),
        ("as_trained", {"queries": PLANE}, "wrong shape"),
    ],
)
def test_a_false_witness_is_rejected(kind, changes, reason):
    with pytest.raises(CertificateRejected, match=reason):
        check(kind, **changes)


@pytest.mark.parametrize("kind", ["pattern_count", "vc_set", "forster", "weighted_forster", "volume", "caps"])
def test_a_free_pair_is_no_evidence(kind):
    with pytest.raises(CertificateRejected, match="free pair"):
        check(kind, with_entry(kind, 0, 0, 0))


def test_a_bound_follows_the_entries_that_it_leans_on():
    assert check("pattern_count", with_entry("pattern_count", 0, 0, -1))[0].value == 4
    assert check("degeneracy", with_entry("degeneracy", 0, 1, 1))[0].value == 6
    assert check("as_trained", with_entry("as_trained", 0, 1, 1))[0].value == 0
    assert check("forster", Matrix.full(np.tri(16)))[0].value == 2


def test_copies_and_complements_do_not_count_as_rows():
    half = generate("subsets", 8, 4).toarray()[:14]
    with pytest.raises(CertificateRejected, match="may have room"):
        check("volume", Matrix.full(np.vstack([half, half, 1 - half])))


def test_the_margins_dual_is_no_forster_witness():
    """The triangular matrix has sign rank 2, and 1 / margin = 2.43."""
    certificate = certify.best_margin(generate("triangular", 10), gap=1e-6)
    dual = next(witness for witness in certificate.witnesses if witness.kind == "dual")
    multipliers = dual.multipliers + 1e-9 * certificate.matrix.signs(dual.queries, dual.documents)
    witness = WeightedForster(dual.queries, dual.documents, dual.query_weights, dual.document_weights, multipliers)
    assert 1 / certificate.margin.upper > 2.4 and witness.check(certificate.matrix).bounds[0].value <= 2


@settings(max_examples=15)
@given(seeds)
def test_no_lower_bound_passes_a_planted_rank_and_no_limit_a_planted_margin(seed):
    rng, dim = np.random.default_rng(seed), 2 + seed % 3
    U, V = (side / np.linalg.norm(side, axis=1, keepdims=True) for side in rng.normal(size=(2, 12, dim)))
    matrix, lines = Matrix.full(U @ V.T > 0), np.arange(12)
    *_, (_, best) = zip(range(5), forster.improve(forster.weigh(matrix.signs())), strict=False)
    weighted = WeightedForster(best.rows, best.columns, best.row_weights, best.column_weights, best.multipliers)
    for witness in (PatternCount(False, lines[:5], lines), Forster(lines, lines), weighted):
        assert witness.check(matrix).bounds[0].value <= dim
    for kind in (Volume, Caps):
        with pytest.raises(CertificateRejected):
            kind(False, np.array([dim]), np.abs(U @ V.T).min(keepdims=True)[0]).check(matrix)


@pytest.mark.parametrize("dim", [2, 3, 4, 5, 8, 13])
def test_the_exact_check_of_caps_agrees_with_the_beta_function(dim):
    limit = packing.cap_limit(56, dim)
    assert check("caps", dims=np.array([dim]), margins=np.array([limit * (1 + 1e-10)]))
    with pytest.raises(CertificateRejected):
        check("caps", dims=np.array([dim]), margins=np.array([limit * (1 - 1e-10)]))


def test_ranking_saves_a_dimension_only_for_documents_on_one_side():
    def ranking(witness, ones):
        return [bound.value for bound in witness.check(Matrix.full(ones)).bounds if bound.quantity == "ranking"]

    ones, lines = np.array([[1, 0, 1], [1, 0, 0]]), np.arange(3)
    queries, documents = np.array([[1.0, 0], [1, -3]]), np.array([[1.0, 0], [-1, 0], [1, 1]])
    assert ranking(Embedding(lines[:2], lines, queries, documents), ones) == []
    assert ranking(Embedding(lines[:2], lines[:2], queries, documents[::2]), ones[:, ::2]) == [1]
    # The first column is stored as the negation of the second, so it points the other way.
    merged = Embedding(lines[:2], np.array([1, 1, 2]), np.array([[-1.0, 3], [-1, 0]]), documents[::2])
    assert merged.check(Matrix.full(ones)).bounds[0].value > 0 and ranking(merged, ones) == []
    assert ranking(SignChanges(False, lines, np.array([1, -1, 1]), 1), ones) == [2]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    curve(PAIRS, [3, 4, 8], target_margin=0.3).save(folder / "curve")
    certify.embed(PAIRS, 7, method="sigmoid", steps=600).save(folder / "recipe")
    return folder


@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("curve", ("sign_rank", "ranking", "lower"), 5),
        ("curve", ("sign_rank", "ranking", "upper"), 3),
        ("curve", ("sign_rank", "vc_dimension", "lower"), 3),
        ("curve", ("sign_rank", "vc_dimension", "upper"), 2),
        ("curve", ("sign_rank", "vectors"), 1),
        ("curve", ("sign_rank", "vectors"), False),
        ("curve", ("target", "margin"), 10**400),
        ("curve", ("curve", 0, "ranking"), "feasible"),
        ("curve", ("curve", 1, "ranking"), "impossible"),
        ("curve", ("curve", 1, "dim"), 3),
        ("curve", ("curve", -1, "margin", "lower"), 0.4),
        ("curve", ("curve", -1, "limits"), {"caps": 0.3}),
        ("curve", ("curve", -1, "quantize"), "int8"),
        ("curve", ("curve", -1, "as_trained"), {"at_zero": 0.1, "at_best_threshold": 0.1}),
        ("curve", ("curve", -1, "unrounded_margin"), 0.4),
        ("curve", ("target", "enough"), 7),
        ("curve", ("target", "too_small"), 7),
        ("curve", ("target", "out_of_reach"), True),
        ("curve", ("target", "margin"), 0.4),
        ("curve", ("target", "keep"), 0.5),
        ("recipe", ("embedding", "as_trained", "at_zero"), 0.3),
        ("recipe", ("embedding", "as_trained", "at_best_threshold"), 0.3),
    ],
)
def test_a_false_claim_about_dimensions_is_rejected(stored, tmp_path, name, path, value):
    forgery = Forgery(stored / name)
    certify.verify(forgery.write(tmp_path / "honest.npz"))
    part = forgery.summary
    for key in path[:-1]:
        part = part[key]
    assert json.dumps(part.get(path[-1])) != json.dumps(value)
    part[path[-1]] = value
    with pytest.raises(CertificateRejected):
        certify.verify(forgery.write(tmp_path / "forged.npz"))


def test_a_limit_does_not_reach_into_a_larger_dimension(tmp_path):
    certify.embed(generate("subsets", 46, 2), 5, method="trigonometric").save(tmp_path / "a.npz")
    forgery = Forgery(tmp_path / "a.npz")
    assert forgery.summary["embedding"]["margin"]["upper_source"] == "caps"
    forgery.summary["embedding"] |= {"dim": 6, "limits": {}}
    with pytest.raises(CertificateRejected, match="gives no such bound"):
        certify.verify(forgery.write(tmp_path / "b.npz"))
