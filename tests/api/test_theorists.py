"""Witnesses that users bring, merged certificates, communication problems, and what follows for them."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import torch
from helpers import Forgery, holds, subsets_margin
from scipy.linalg import hadamard
from scipy.optimize import linprog

import certify
from certify import CertificateRejected, Dual, Embedding, InputError, Order, ShatteredSet, check, generate, merge
from certify.proof.witnesses.rank.forster import WeightedForster

H = hadamard(4)
PAIRS = generate("subsets", 8, 2)
QRELS = {"a": {"x": 1, "y": 0}, "b": {"y": 1}, "c": {"z": 1}, "d": {"x": 0}}


def test_ones_own_witnesses_make_a_certificate(tmp_path):
    own = (Embedding(torch.tensor(H) * 1e30, np.eye(4) * 1e-200), Dual(H.tolist()), ShatteredSet([0, 1, 2]))
    check(H, *own, Order(range(4), [1, 1, 1, -1])).save(tmp_path / "a.npz")
    found = certify.verify(tmp_path / "a.npz", H)
    assert holds(found.margin, 0.5) and found.margin.gap < 1e-12 and found.embedding.dim == 4
    assert (found.sign_rank.lower, found.sign_rank.upper, found.sign_rank.upper_source) == (3, 3, "sign_changes")


def test_witnesses_name_rows_and_columns_by_id():
    rank = check(QRELS, ShatteredSet(["x", "y", "z"]), Order(list("abcd"), transposed=True)).sign_rank
    assert (rank.lower, rank.upper) == (3, 3)
    assert check(QRELS, ShatteredSet(["x", "y"]), dim=1).embedding.verdict == "impossible"


def test_a_weighted_dual_on_a_submatrix():
    """For rows 11, 10 the best margin is 1 / sqrt 2, and a line of weight zero changes nothing."""
    ones, J = [[1, 1], [1, 1], [1, 0]], [[Fraction(1, 3), Fraction(1, 3)], [0, 0], [Fraction(1, 3), Fraction(-1, 3)]]
    for dual in (Dual(J, [5, 0, 5]), Dual([[1, 1], [1, -1]], queries=[1, 2])):
        assert check(ones, dual).margin.upper == pytest.approx(math.sqrt(0.5))


def test_vectors_that_do_not_separate_prove_nothing():
    result = check(H, Embedding(np.ones((4, 2)), np.ones((4, 2))))
    assert (result.margin.lower, result.embedding.verdict, result.sign_rank.upper_source) == (0, "unknown", "trivial")


@pytest.mark.parametrize(
    ("witness", "error", "reason"),
    [
        (Dual(-H), CertificateRejected, "wrong sign"),
        (ShatteredSet(range(4)), CertificateRejected, "not shattered"),
        (Order([0, 1, 2]), CertificateRejected, "shape"),
        (Order([0, 1, 2, 2]), CertificateRejected, "repeats"),
        (Embedding(np.eye(4), np.eye(3, 4)), CertificateRejected, "3 document vectors"),
        (Embedding(np.eye(4), np.diag([1, 1, 1, 0])), CertificateRejected, "zero vector"),
        (Embedding(np.eye(4) * np.nan, np.eye(4)), InputError, "finite"),
        (Embedding(np.eye(4) * 1j, np.eye(4)), InputError, "real numbers"),
        (Dual(H, [1, 1, 1, 0]), InputError, "nor zero"),
        (Dual(H[:2]), InputError, "of that shape"),
        (ShatteredSet([-1]), InputError, "from 0 to 3"),
        (ShatteredSet("01"), InputError, "must list"),
        (ShatteredSet([]), InputError, "at least one"),
        (Order(range(4), [1, 0, 1, 1]), InputError, r"\+1 or -1"),
        (H, InputError, "needs witnesses"),
    ],
)
def test_a_false_or_malformed_witness_is_refused(witness, error, reason):
    with pytest.raises(error, match=reason):
        check(H, witness)


@pytest.mark.slow
def test_merging_keeps_the_best_of_each_kind_in_either_order(cli):
    np.save("pairs.npy", PAIRS.toarray())
    cli("rank", "pairs.npy", "-o", "rank.npz")
    cli("embed", "pairs.npy", "--dim", 6, "--method", "vandermonde", "-o", "poor.npz")
    cli("embed", "pairs.npy", "--dim", 6, "--method", "sigmoid", "--steps", 1500, "-o", "good.npz")
    check(PAIRS, Dual(2.0 * PAIRS.toarray() - 1), *certify.best_margin(PAIRS).witnesses, dim=9).save("margin.npz")
    names = ["poor.npz", "rank.npz", "good.npz", "margin.npz"]
    merged = cli("merge", *names, "-o", "all.npz", "--json").json
    assert cli("verify", "all.npz", "--matrix", "pairs.npy", "--json").json == merged
    assert merged["curve"] == merge(*names[::-1], "all.npz").summary()["curve"]

    result, good = certify.verify("all.npz"), certify.verify("good.npz").embedding
    assert (result.sign_rank.lower, result.sign_rank.upper) == (5, 5) and [p.dim for p in result.curve] == [6, 9]
    assert holds(result.margin, subsets_margin(8, 2)) and result.margin.gap < 1e-9
    assert result.embedding.margin.lower == good.margin.lower > certify.verify("poor.npz").embedding.margin.lower
    assert result.embedding.fixed_documents == good.fixed_documents
    assert len(merge(result, result).witnesses) == len(result.witnesses)


def test_a_bound_at_the_edge_of_rounding_does_not_displace_a_firm_one():
    lines, S = np.arange(8), 1.0 * hadamard(8)
    weights = (np.r_[first, np.ones(7)] for first in (1.5275252316518644, 1))
    edge, firm = (check(S, WeightedForster(lines, lines, x, np.ones(8), S)) for x in weights)
    assert merge(edge, firm).sign_rank.lower == merge(firm, edge).sign_rank.lower == firm.sign_rank.lower == 3


def test_a_merge_keeps_the_reading_of_a_file(tmp_path):
    (path := tmp_path / "q.qrels").write_text("a 0 x 2\na 0 y 1\nb 0 y 2\n")
    parts = (certify.best_margin(m) for m in ({"a": ["x"], "b": ["y"]}, certify.read_matrix(path, min_grade=2)))
    merge(*parts).save(tmp_path / "a.npz")
    assert certify.verify(tmp_path / "a.npz", path).margin.lower > 0.99


def test_merging_refuses_another_matrix_a_forgery_and_an_input_as_output(cli):
    for name, ones in (("a.npz", np.eye(3)), ("b.npz", np.tri(3))):
        certify.best_margin(ones).save(name)
    assert "b.npz is about another matrix" in cli("merge", "a.npz", "b.npz", "-o", "c.npz").err
    assert cli("merge", "a.npz", "a.npz", "-o", "a.npz").status == 2
    forgery = Forgery("a.npz")
    forgery.summary["margin"]["lower"] = 0.9
    assert cli("merge", "a.npz", forgery.write("forged.npz"), "-o", "c.npz").status == 1


def test_the_communication_problems(cli):
    sets = [set(np.flatnonzero(x >> np.arange(4) & 1)) for x in range(16)]
    assert generate("disjointness", 4).toarray().tolist() == [[not x & y for y in sets] for x in sets]
    assert generate("inner-product", 4).toarray().tolist() == [[len(x & y) % 2 for y in sets] for x in sets]
    distances = np.array([[len(x ^ y) for y in sets] for x in sets])
    assert (generate("gap-hamming", 4, 1).toarray() == np.sign(distances - 2)).all()
    assert cli("generate", "gap-hamming", 4, "--json").json["matrix"]["free"] == 16 * 14
    assert holds(certify.best_margin("gap-hamming-4.npz").margin, 1.0)
    assert holds(certify.best_margin(generate("gap-hamming", 4, 1), gap=1e-6).margin, 0.5)


def discrepancy(signs):
    """By a linear programme over all rectangles."""
    sides = (itertools.product((0, 1), repeat=size) for size in signs.shape)
    sums = np.array([(np.outer(x, y) * signs)[signs != 0] for x, y in itertools.product(*sides)])
    bounds = np.c_[np.vstack([sums, -sums]), -np.ones(2 * len(sums))]
    last = np.eye(sums.shape[1] + 1)[-1]
    return linprog(last, bounds, np.zeros(len(bounds)), [1 - last], [1]).fun


@pytest.mark.parametrize("seed", range(5))
def test_the_true_discrepancy_lies_in_its_bracket(seed):
    signs = H if seed == 0 else np.random.default_rng(seed).choice([1, -1, 0], (4, 5), p=[0.4, 0.45, 0.15])
    assert holds(certify.consequences(certify.best_margin(signs)).discrepancy, discrepancy(signs), slack=1e-9)


def test_consequences_and_latex_on_request(cli):
    np.save("h.npy", hadamard(16))
    check("h.npy", Dual(hadamard(16)), ShatteredSet([0, 1, 2, 4, 8]), Embedding(hadamard(16), np.eye(16))).save("h.npz")
    theory = cli("verify", "h.npz", "--theory", "--json").json["theory"]
    assert (theory["communication"]["lower"], theory["communication"]["upper"]) == (3, 5)
    assert theory["discrepancy"]["lower"] == pytest.approx(
        0.25 * 2 * math.log(1 + math.sqrt(2)) / (4 * math.pi), rel=1e-4
    )
    table = cli("verify", "h.npz", "--theory", "--latex").out
    assert (
        table.startswith(r"\begin{tabular}") and table.endswith("\\end{tabular}\n") and "discrepancy & $0.035" in table
    )
    assert "discrepancy" not in cli("margin", "h.npy").out and "discrepancy" in cli("margin", "h.npy", "--theory").out


def test_sampled_sets_differ_and_fewer_are_the_first_of_more():
    many, few = (generate("sampled", queries, 9, 3, seed=1).toarray() for queries in (84, 20))
    assert (many.sum(axis=1) == 3).all() and len(np.unique(many, axis=0)) == 84 and (many[:20] == few).all()
    assert (generate("sampled", 20, 9, 3, seed=2).toarray() != few).any()
    with pytest.raises(certify.InputError, match="only 84 such sets"):
        generate("sampled", 85, 9, 3)
