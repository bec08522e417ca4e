"""The witness `refutation`: what it proves, and its forgeries."""

import itertools
from dataclasses import replace
from pathlib import Path

import brute_force as truth
import numpy as np
import pytest
from forging import Honest, as_matrix, first_set_to, refutation_of
from helpers import Forgery, seeds
from hypothesis import given, settings

import certify
from certify import CertificateRejected, CertificateUnreadable, Matrix
from certify.proof.witnesses.rank import refutation
from certify.storage import write_archive

FANO = np.array([np.roll([1, 1, 0, 1, 0, 0, 0], k) for k in range(7)])
HONEST = Honest(FANO, refutation_of(2 * FANO - 1, 3))
W = HONEST.witness


def test_the_fano_plane_takes_four_dimensions():
    (bound,) = HONEST.bounds()
    assert (bound.quantity, bound.side, bound.value, bound.source) == ("sign_rank", "lower", 4, "refutation")
    assert HONEST.bounds(Matrix.full(FANO.T), transposed=True) == (bound,)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"dim": 4}, "shape"),
        ({"dim": 0}, "out of range"),
        ({"dim": True}, "out of range"),
        ({"dim": 3.0}, "out of range"),
        ({"transposed": 1}, "true or false"),
        ({"rows": np.roll(W.rows, 1)}, "lemma|forces"),
        ({"rows": W.rows[:-1]}, "malformed"),
        ({"rows": first_set_to(W.rows, W.rows[1])}, "repeats"),
        ({"columns": W.columns[:-1]}, "malformed"),
        ({"columns": W.columns + 1}, "out of range"),
        ({"columns": W.columns[:3]}, "wrong size"),
        ({"circuits": W.circuits[:, [0, 2, 1, 3, 4]]}, "malformed"),
        ({"circuits": W.circuits[:, [0, 1, 1, 3, 4]]}, "malformed"),
        ({"circuits": W.circuits[1:]}, "lemma|forces|hint"),
        ({"circuits": -W.circuits}, "out of range"),
        ({"exchanges": np.array([[0, 0, 1, 2, 3]])}, "malformed"),
        ({"exchanges": np.array([[0, 2, 1, 3, 4]])}, "malformed"),
        ({"exchanges": np.array([[0, 1, 2, 3, 7]])}, "out of range"),
        ({"lemmas": W.lemmas[:-1]}, "contradiction"),
        ({"lemmas": W.lemmas[:0]}, "contradiction"),
        ({"lemmas": np.array([0])}, "lemma|forces"),
        ({"lemmas": W.lemmas.astype(float)}, "integers"),
        ({"lemmas": first_set_to(W.lemmas, W.lemmas[0] ^ 1)}, "lemma|forces"),
        ({"lemmas": first_set_to(W.lemmas, 72)}, "out of range"),
        ({"hints": W.hints[:-1]}, "does not follow"),
        ({"hints": 0 * W.hints}, "does not follow"),
        ({"hints": first_set_to(W.hints, 10**6)}, "no earlier clause"),
        ({"hints": first_set_to(W.hints, -1)}, "out of range"),
        ({"lemmas": np.array([0]), "hints": np.array([2 * len(W.circuits) + 2, 0])}, "no earlier clause"),
    ],
)
def test_a_false_witness_is_rejected(changes, reason):
    with pytest.raises(CertificateRejected, match=reason):
        HONEST.bounds(**changes)


def test_every_pair_that_the_proof_uses_must_be_as_it_says():
    for j, i in {(int(W.rows[j]), int(W.columns[t])) for j, *T in W.circuits for t in T}:
        with pytest.raises(CertificateRejected, match="free pair"):
            HONEST.bounds(HONEST.with_entry(j, i, 0))
        with pytest.raises(CertificateRejected):
            HONEST.bounds(HONEST.with_entry(j, i, 1 - 2 * FANO[j, i]))


@settings(max_examples=25)
@given(seeds)
def test_the_minors_of_real_vectors_satisfy_every_clause_that_the_checker_builds(seed):
    rng, dim, size = np.random.default_rng(seed), 1 + seed % 5, 8
    U, V = rng.normal(size=(3, dim)), rng.normal(size=(size, dim))
    V[:, 0] *= np.sign(np.linalg.det(V[:dim]))
    sets = map(list, itertools.combinations(range(size), dim))
    true = {refutation._literal(B, np.linalg.det(V[B])) for B in sets}
    circuits = np.array([(j, *T) for j in range(3) for T in itertools.combinations(range(size), dim + 1)])
    exchanges = np.array([rng.permutation(size)[: dim + 2] for _ in range(50 * (dim > 1))], int).reshape(-1, dim + 2)
    exchanges[:, -4:].sort()
    witness = replace(W, dim=dim, rows=np.arange(3), columns=np.arange(size), circuits=circuits, exchanges=exchanges)
    clauses = [[2], *witness._circuits(Matrix.full(U @ V.T > 0)), *witness._exchanges()]
    assert len(clauses) == 1 + 2 * len(circuits) + 16 * len(exchanges) and all(map(true.intersection, clauses))


@settings(max_examples=20)
@given(seeds)
def test_a_planted_rank_is_never_refuted(seed):
    rng, dim = np.random.default_rng(seed), 1 + seed % 5
    signs = np.sign(rng.normal(size=(150, dim)) @ rng.normal(size=(dim, dim + 3))) * (rng.random((150, dim + 3)) < 0.9)
    assert refutation_of(signs, dim, with_exchanges=True) is None


@settings(max_examples=40)
@given(seeds)
def test_it_agrees_with_enumeration_on_small_partial_matrices(seed):
    rng, dim = np.random.default_rng(seed), 1 + seed % 3
    signs = rng.choice(np.array([-1, 0, 1], np.int8), (rng.integers(3, 12), 5), p=[0.44, 0.12, 0.44])
    found = refutation_of(signs, dim, with_exchanges=True)
    assert (found is None) == truth.fits(signs, dim)
    assert found is None or found.check(as_matrix(signs, rng)).bounds[0].value == dim + 1


def test_the_summary_names_the_submatrix_and_cannot_name_another(tmp_path):
    ids = tuple("abcdefg"), tuple("ABCDEFG")
    certify.check(Matrix.full(FANO, *ids), W, dim=2).save(path := tmp_path / "fano.npz")
    named = {"dim": 3, "queries": sorted(ids[0][j] for j in W.rows), "documents": list(ids[1])}
    summary = certify.verify(path).summary()
    assert summary["sign_rank"]["refutation"] == summary["embedding"]["refutation"] == named
    for change in ({"dim": 4}, {"documents": list("ABCDEF")}, {"queries": []}):
        forgery = Forgery(path)
        forgery.summary["sign_rank"]["refutation"] |= change
        with pytest.raises(CertificateRejected, match="says more"):
            certify.verify(forgery.write(tmp_path / "forged.npz"))


@pytest.mark.parametrize(
    "changes",
    [
        {"lemmas": np.r_[np.arange(2, 10**5), 0], "hints": np.full(10**5, 2 * len(W.circuits) + 2)},
        {"exchanges": np.broadcast_to(np.arange(5, dtype=np.uint8), (10**6, 5))},
        {"lemmas": np.zeros(3 * 10**7, np.uint8)},
    ],
    ids=["long hints", "many axioms", "many lemmas"],
)
def test_time_and_memory_are_priced_before_a_proof_is_replayed(changes):
    assert W.work(Matrix.full(FANO)) < 1e10 and replace(W, **changes).work(Matrix.full(FANO)) > 1e13


@pytest.mark.parametrize(
    ("field", "stored", "cause"),
    [
        ("hints", np.zeros(3 * 10**7, np.int8), "its working memory"),
        ("exchanges", np.tile(np.arange(5, dtype=np.int8), (200_000, 1)), "its witnesses"),
    ],
    ids=["hints that are widened", "exchanges that become clauses"],
)
def test_a_small_file_cannot_hold_a_large_proof(tmp_path, field, stored, cause):
    forgery = Forgery(Path(__file__).parents[2] / "certificates" / "format-1.refutation.cert.npz")
    forgery[field] = stored
    members = {"manifest.json": forgery.manifest, "ids.json": forgery.ids} | forgery.arrays
    write_archive(tmp_path / "small.npz", members)
    with pytest.raises(CertificateUnreadable, match=f"{cause} would take it past the limit .* --allow-large"):
        certify.verify(tmp_path / "small.npz")


def test_the_variables_are_few_enough_to_list():
    wide = replace(W, dim=20, columns=np.arange(40), rows=np.arange(1))
    with pytest.raises(CertificateRejected, match="too many minors"):
        wide.check(Matrix.full(np.eye(40)))
