"""Which vector is which row or column of an audit."""

import numpy as np
import pytest
from auditing import only

import certify
from certify import CertificateRejected, InputError

ORDER = [2, 0, 1]


@pytest.mark.parametrize("first", [0, 1])
def test_ids_that_are_row_numbers_are_used(first, tmp_path):
    ids = [first + row for row in ORDER]
    found = certify.audit(np.eye(3), np.eye(3)[ORDER], np.eye(3)[ORDER[::-1]], document_ids=ids, query_ids=ids[::-1])
    assert found.audits[0].ranked_correctly == 3 and found.record["notes"] == []
    found.save(tmp_path / "audit")
    assert certify.verify(tmp_path / "audit", np.eye(3)).summary()["audits"][0]["numbered_from"] == first


@pytest.mark.parametrize("side", ["document", "query"])
def test_names_are_matched_by_position_only_on_request(side):
    given, names = (np.eye(3), np.eye(3), np.eye(3)), {f"{side}_ids": [*"cab"]}
    for ask in (certify.audit, certify.sizes):
        with pytest.raises(InputError, match=f'the {side} vectors have ids, such as "c".*--by-position'):
            ask(*given, **names)
    with pytest.raises(InputError, match="--by-position"):
        certify.compare(np.eye(3), {"a": given[1:], "b": given[1:]}, **names)
    with pytest.raises(InputError, match="--by-position"):
        certify.check(2 * np.eye(3) - 1, certify.Embedding(*given[1:], **names))
    assert certify.audit(*given, **names, by_position=True).audits[0].ranked_correctly == 3
    embedding = certify.Embedding(2 * np.eye(3) - 1, np.eye(3), **names)
    assert certify.check(np.eye(3), embedding, by_position=True).margin.lower == pytest.approx(3**-0.5)


def test_a_variant_and_a_start_with_names_are_refused_too():
    named = dict(zip("cab", np.eye(3), strict=True))
    with pytest.raises(InputError, match=r'variant "v".*--by-position'):
        certify.sizes(np.eye(3), np.eye(3), np.eye(3), variants={"v": (named, 4)})
    with pytest.raises(InputError, match="--by-position"):
        certify.embed(np.eye(3), 3, init=named)
    assert certify.embed(np.eye(3), 3, method="sigmoid", steps=1, init=named, by_position=True).embedding.dim == 3


def test_row_numbers_still_count_on_one_side_when_the_other_goes_by_position():
    ids = {"document_ids": ORDER, "query_ids": [*"abc"]}
    (audit,) = certify.audit(np.eye(3), np.eye(3)[ORDER], np.eye(3), **ids, by_position=True).audits
    assert (audit.ranked_correctly, audit.numbered_from) == (3, 0)


@pytest.mark.parametrize("qrels", [None, {"q": ["b"], "r": ["a"]}])
def test_a_variants_queries_go_with_the_models(qrels):
    documents, queries = {"a": [1.0, 0, 0], "b": [0.0, 1, 0]}, {"r": [1.0, 0, 0], "q": [0.0, 1, 0]}
    found = certify.sizes(qrels, documents, queries, variants={"own": (np.eye(2), np.eye(2), 1)}, top_k=1)
    assert found.rows[1].recall == 1


def test_without_ids_in_the_matrix_a_variants_queries_come_in_its_order():
    own = {"own": (np.eye(3), np.eye(3), 1)}
    assert (
        certify.sizes(np.eye(3), np.eye(3), np.eye(3)[ORDER], query_ids=ORDER, variants=own, top_k=1).rows[1].recall
        == 1
    )


def test_the_numbers_of_queries_without_ids_name_no_document():
    assert certify.sizes(None, np.eye(3), np.eye(3), document_ids=[0, 1, 2], index="int8", top_k=1).rows[1].recall == 1


def test_queries_that_find_themselves_need_a_choice():
    documents = {"a": [1.0, 0], "b": [1.0, 1], "c": [-1.0, 0], "d": [-1.0, -1]}
    qrels = {"a": {"b": 1}, "b": {"a": 1}, "c": {"d": 1}}
    choices = r"3 of 3 queries.*--ignore-identical-ids.*--keep-identical-ids"
    for ask in (certify.audit, certify.sizes):
        with pytest.raises(InputError, match=choices):
            ask(qrels, documents, documents)
    with pytest.raises(InputError, match=r"4 of 4 queries.*--keep-identical-ids"):
        certify.sizes(None, documents, documents)
    models = {"first": (documents, documents), "second": (documents, documents)}
    with pytest.raises(InputError, match=choices):
        certify.compare(qrels, models)
    for ignore, recall in ((True, 1), (False, 0)):
        assert certify.compare(qrels, models, top_k=1, ignore_identical_ids=ignore).models[0].quality.recall == recall


def test_ids_that_only_coincide_get_no_word():
    documents, told = {"1": [1.0, 0], "2": [0.0, 1]}, []
    for qrels, queries in (
        ({"1": {"2": 1}, "2": {"1": 1}}, {"1": [0.0, 1], "2": [1.0, 0]}),
        ({"1": {"1": 1}, "2": {"2": 1}}, documents),  # each finds itself, and should
    ):
        found = certify.audit(qrels, documents, queries, progress=lambda *said: told.append(said))
        assert found.audits[0].ranked_correctly == 2 and found.record["notes"] == [] and "identical" not in str(told)


def test_vectors_that_were_audited_without_their_ids_still_verify(tmp_path):
    certify.audit(np.eye(3), np.eye(3), store_documents=False).save(tmp_path / "audit")
    assert certify.verify(tmp_path / "audit", documents=np.eye(3), document_ids=[*"abc"]).audits[0].reachable == 3
    with pytest.raises(CertificateRejected, match="other document vectors"):
        certify.verify(tmp_path / "audit", documents=np.eye(3)[ORDER], document_ids=[*"abc"])


@pytest.mark.parametrize(
    "qrels", [{"a": {"b": 1, "c": 0}}, {"a": {"b": 1, "a": 0, "c": 0}}, {"a": {"b": 1, "a": 1, "c": 0}}]
)
@pytest.mark.parametrize("unjudged", ["negative", "ignore"])
def test_a_query_need_not_outrank_itself(qrels, unjudged, tmp_path):
    documents, matrix = {"a": [1.0, 0], "b": [1.0, 1], "c": [0.0, 1]}, certify.read_matrix(qrels, unjudged=unjudged)
    found = certify.audit(matrix, documents, {"a": [1.0, 0]}, ignore_identical_ids=True)
    found.save(tmp_path / "audit")
    (audit,) = certify.verify(tmp_path / "audit", matrix).audits
    assert audit.ranked_correctly == 1 and audit.task.judged.signs(np.arange(1)).tolist() == [[0, 1, -1]]
    assert found.record["notes"] == [] and found.measurements.quality.recall == 1 / sum(qrels["a"].values())


def test_identical_ids_need_ids():
    with pytest.raises(InputError, match="needs ids"):
        only(np.eye(2), np.eye(2), ignore_identical_ids=True)


def test_a_judged_document_without_a_vector_is_skipped_only_on_request(tmp_path):
    qrels, documents = {"q": ["a", "gone"], "r": ["gone"]}, {"a": [1.0, 0], "b": [0.0, 1]}
    queries = {"q": [1.0, 0], "r": [1.0, 0]}
    with pytest.raises(InputError, match='"gone"; --skip-missing goes on'):
        only(qrels, documents, queries)
    found = certify.audit(qrels, documents, queries, skip_missing=True)
    found.save(tmp_path / "audit")
    (audit,) = certify.verify(tmp_path / "audit", qrels).audits
    assert (audit.missing_documents, audit.ranked_correctly, audit.nothing_to_rank) == (1, 1, 1)
    assert found.measurements.quality.recall == (0.5 + 0) / 2  # as trec_eval has it
    with pytest.raises(InputError, match="no vector for the document"):
        only({"q": ["x"]}, documents, skip_missing=True)


@pytest.mark.parametrize("quantize", [None, "int8", "float16"])
def test_a_zero_vector_scores_zero_under_dot_products(quantize):
    rows, documents = [[1, 0, 0], [0, 1, 0], [0, 1, 0], [0, 0, 1]], [[1.0, 0], [0, 0], [0, 1]]
    found = certify.audit(rows, documents, [[1.0, 0], [-1, -1], [1, 1], [0, 0]], similarity="dot", quantize=quantize)
    (audit,) = found.audits
    assert audit.model.queries.served.tolist() == [True, True, False, False] and audit.reachable == 4
    assert audit.model.queries.lowest_positive[1:] == pytest.approx([0, 0, 0], abs=1e-12)
    assert np.isnan(audit.turns.degrees.lower).tolist() == [False, False, False, True]
    assert found.record["stages"][0]["stop"] == "converged"
    with pytest.raises(InputError, match="has no cosine"):
        only(rows, documents)
    with pytest.raises(InputError, match="and so are all the others"):
        only([[1, 0]], np.zeros((2, 2)), similarity="dot")


def test_a_missing_column_does_not_hide_how_an_unnamed_vector_counts(tmp_path):
    qrels, documents = {"q": {"a": 1, "b": 0, "gone": 0}}, {"a": [1.0, 0], "b": [0.0, 1], "copy": [1.0, 0]}
    certify.audit(certify.read_matrix(qrels, unjudged="ignore"), documents, skip_missing=True).save(tmp_path / "audit")
    with pytest.raises(CertificateRejected, match="unnamed documents are not free"):
        certify.verify(tmp_path / "audit", qrels)


def test_invented_query_ids_free_no_pair_of_a_matrix_without_ids(tmp_path):
    named = certify.Matrix.full([[1, 0, 0]], ("b",), ("a", "b", "c"))
    certify.audit(named, {"a": [1.0, 0], "b": [1.0, 0], "c": [0.0, 1]}, ignore_identical_ids=True).save(
        tmp_path / "audit"
    )
    with pytest.raises(CertificateRejected, match="ids that this matrix lacks"):
        certify.verify(tmp_path / "audit", [[1, 0, 0]])


def test_verify_names_the_terms_that_the_maker_chose(cli):
    certify.audit(np.eye(3), np.eye(3), goal="top-k", top_k=2, store_documents=False).save("audit")
    np.savez("documents.npz", embeddings=np.eye(3), ids=ORDER)
    said = cli("verify", "audit", "--documents", "documents.npz", "--quiet").out
    assert "the goal top-k with k = 2; vectors matched by position and not by their ids" in said


@pytest.mark.parametrize("row", [[0, 0], [1, 1]])
def test_a_model_with_nothing_to_rank(row):
    found = certify.audit([row], np.eye(2), [[1.0, 0]])
    assert found.audits[0].nothing_to_rank == 1 and (found.measurements.quality is None) == (row == [0, 0])
