"""Audits of matrices with free pairs, however they are listed and whatever the unnamed documents are."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from auditing import RULES, best_margin_by_cvxpy, only, small_working_sets, unit  # noqa: F401
from helpers import Forgery
from scipy.sparse import csr_array

import certify
from certify import CertificateRejected, InputError, Matrix
from certify.formats import Reading, ReadOptions
from certify.proof.audit import scoring
from certify.proof.matrix import FREE, NEGATIVE, pattern
from certify.questions.audit import solving
from certify.report.text.audit import describe_audits

LISTINGS, UNNAMED = (NEGATIVE, FREE), {"negative": NEGATIVE, "free": FREE}


def listed(signs, unlisted, columns=None):
    """`columns` are the numbers of the vectors that the matrix names."""
    signs, ids = np.array(signs), None if columns is None else tuple(map(str, columns))
    return Matrix(pattern(signs > 0), pattern(signs == -1 - unlisted), unlisted, None, ids)


def reading(matrix, unnamed):
    return Reading(matrix, "Matrix", options=ReadOptions(unjudged="ignore" if unnamed == "free" else None))


def by_number(documents):
    return {str(number): vector for number, vector in enumerate(documents)}


def case(unnamed, size=30, named=20, shares=(0.15, 0.3, 0.55)):
    """The matrix's signs, the vectors that it names, and the signs for all vectors."""
    rng = np.random.default_rng(1)
    signs, columns = rng.choice([1, -1, 0], (6, named), p=shares), rng.permutation(size)[:named]
    signs[:, :2] = 1, -1
    everywhere = np.full((6, size), UNNAMED[unnamed])
    everywhere[:, columns] = signs
    return signs, columns, everywhere, rng.normal(size=(size, 7)), rng.normal(size=(6, 7))


@pytest.mark.parametrize("threshold", RULES)
@pytest.mark.parametrize("unnamed", UNNAMED)
def test_cvxpy_agrees_under_both_listings(threshold, unnamed, request, monkeypatch, tmp_path):
    signs, columns, everywhere, documents, _ = case(unnamed)
    theirs = [best_margin_by_cvxpy(unit(documents), row, threshold) for row in everywhere]
    monkeypatch.setattr(solving, "SPELLED_OUT", 120)
    for _ in ("whole", "on working sets"):
        for unlisted in LISTINGS:
            source = reading(listed(signs, unlisted, columns), unnamed)
            certify.audit(source, by_number(documents), threshold=threshold).save(tmp_path / "audit")
            (audit,) = certify.verify(tmp_path / "audit").audits
            assert audit.reachable and audit.undecided == 0 and audit.summary()["unnamed"] == unnamed
            assert audit.query_margins.lower == pytest.approx(theirs, abs=2e-7)
            assert audit.query_margins.upper == pytest.approx(theirs, abs=2e-7)
        request.getfixturevalue("small_working_sets")


@pytest.mark.parametrize("unlisted", LISTINGS)
@pytest.mark.parametrize("unnamed", UNNAMED)
def test_the_model_is_measured_without_the_free_documents(unlisted, unnamed, monkeypatch):
    monkeypatch.setattr(scoring, "TILE", 28)
    monkeypatch.setattr(scoring, "QUERIES_AT_ONCE", 4)
    signs, columns, everywhere, documents, queries = case(unnamed)
    options = {"top_k": 3, "quantize": "int4"}
    audit = only(reading(listed(signs, unlisted, columns), unnamed), by_number(documents), queries, **options)
    for row, (own, query) in enumerate(zip(everywhere, queries, strict=True)):
        alone = only([own[own != 0] > 0], documents[own != 0], [query], **options).model.queries
        for name in ("lowest_positive", "highest_negative", "recall", "ndcg_at_10", "top_k_stays"):
            assert getattr(audit.model.queries, name)[row] == pytest.approx(getattr(alone, name)[0])
    text = " ".join(describe_audits([audit]).split())
    assert f"the others are {unnamed}" in text and f"Free pairs ({(everywhere == 0).sum()})" in text


@pytest.mark.parametrize("threshold", RULES)
@pytest.mark.parametrize("unlisted", LISTINGS)
def test_with_nothing_free_the_results_are_the_full_matrixs(threshold, unlisted):
    signs, _, _, documents, queries = case("free", size=20, shares=(0.1, 0.9, 0))
    full = only(signs > 0, documents, queries, threshold=threshold).summary()
    for unnamed in UNNAMED:
        partial = only(reading(listed(signs, unlisted), unnamed), documents, queries, threshold=threshold)
        assert partial.summary() == full | {"unnamed": unnamed}


@pytest.mark.parametrize("unlisted", LISTINGS)
def test_twins_and_verdicts_follow_the_unnamed_documents(unlisted):
    documents = by_number([[1.0, 0], [1, 0], [0, 1], [-1, 0], [0, 1]])
    matrix = listed([[1, -1, 0, 0], [1, 0, 0, -1], [0, 0, 1, -1], [0, 0, 0, 1]], unlisted, range(4))
    free, negative = (only(reading(matrix, unnamed), documents) for unnamed in ("free", "negative"))
    assert free.verdicts.tolist() == ["unreachable", "reachable", "reachable", "nothing_to_rank"]
    assert negative.verdicts.tolist() == ["unreachable", "reachable", "unreachable", "reachable"]
    assert free.twins == [(0, "0", "1")] and negative.twins == [(0, "0", "1"), (2, "2", "4")]
    assert only(reading(matrix, "free"), documents, solver="clarabel").reachable == 2


def test_the_choice_is_checked(tmp_path):
    matrix, documents = listed([[1, -1]], NEGATIVE, range(2)), by_number([[1.0, 0], [0, 1], [1, 0]])
    free, negative = (certify.audit(reading(matrix, unnamed), documents) for unnamed in ("free", "negative"))
    with pytest.raises(InputError, match=r"cannot resume.* are free"):
        certify.audit(matrix, documents, resume=free)
    for made, other, reason in ((free, "negative", "it claims"), (negative, "free", "a positive and a negative")):
        made.save(path := tmp_path / "audit")
        forgery = Forgery(path)
        forgery.summary["audits"][0]["unnamed"] = forgery.witness("audit_subject")["unnamed"] = other
        with pytest.raises(CertificateRejected, match=reason):
            certify.verify(forgery.write(path))
    free.save(path)
    forgery = Forgery(path)
    forgery.manifest["record"]["reading"]["options"] = {}
    with pytest.raises(CertificateRejected, match="unnamed documents are not free"):
        certify.verify(forgery.write(path), matrix)


def test_work_and_memory_follow_the_listed_pairs():
    count, size, rng = 5000, 100_000, np.random.default_rng(0)
    pairs = (
        csr_array((np.ones(count), (np.arange(count), 2 * np.arange(count) + side)), (count, size)) for side in (0, 1)
    )
    matrix = Matrix(*map(pattern, pairs), FREE)
    documents, queries = rng.normal(size=(size, 4)), rng.normal(size=(count, 4))
    only(listed([[1, -1, 0, 0]], FREE), documents[:4])  # loads the kernels
    tracemalloc.start()
    try:
        made = certify.audit(matrix, documents, queries, sample=100)
        assert tracemalloc.get_traced_memory()[1] < count * size / 8
    finally:
        tracemalloc.stop()
    (audit,) = made.audits
    assert audit.reachable == 100
    assert scoring.work_of_scoring(audit.task.judged, audit.sample, 4, 3) < 100 * size


def test_an_ignored_pair_is_free():
    qrels, documents = {"q": {"a": 1, "copy": 0, "b": 0}}, {"a": [1.0, 0], "copy": [1.0, 0], "b": [0.0, 1]}
    assert only(qrels, documents).unreachable == 1
    audit = only(qrels, documents, ignore={"q": ["copy"]})
    assert (audit.reachable, audit.unnamed) == (1, "negative")


def test_unjudged_documents_are_free_even_if_the_file_judges_every_pair_that_it_names(cli):
    Path("qrels.txt").write_text("q 0 a 1\nq 0 b 0\n")
    np.savez("documents.npz", ids=["a", "b", "copy"], embeddings=[[1.0, 0], [0, 1], [1, 0]])
    command = ("audit", "qrels.txt", "--documents", "documents.npz")
    assert cli(*command, "--json").json["audits"][0]["unreachable"] == 1
    text = cli(*command, "--unjudged", "ignore").text
    assert "the others are free" in text and "serve 1 of 1" in text
    assert cli("verify", "qrels.audit.cert.npz", "--matrix", "qrels.txt").status == 0
