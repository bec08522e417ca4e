"""Each index scores as its definition, or FAISS's own search, says; and the recommendation follows the intervals."""

import sys

import faiss
import numpy as np
import pytest
from auditing import noisy_model, unit

import certify
from certify import InputError, SolverUnavailable

ROWS, DOCUMENTS, QUERIES = noisy_model(0, count=80, size=400, dim=16, noise=0.15)
DOCUMENTS = DOCUMENTS * np.linspace(1, 3, 400)[:, None]


def recall(scores, k=10):
    return (np.take_along_axis(ROWS, np.argsort(-scores, axis=1)[:, :k], axis=1).sum(axis=1) / ROWS.sum(axis=1)).mean()


def by_name(*given, **options):
    return {row.name: row for row in certify.sizes(*given or (ROWS, DOCUMENTS, QUERIES), **options).rows}


@pytest.mark.parametrize("similarity", ["cosine", "dot"])
def test_each_index_scores_as_defined(similarity):
    scaled = unit if similarity == "cosine" else lambda vectors: vectors
    axes = np.linalg.svd(scaled(DOCUMENTS))[2][:6].T
    steps = np.abs(DOCUMENTS).max(axis=1, keepdims=True) / 7
    int4 = (
        np.rint(7 * QUERIES / np.abs(QUERIES).max(axis=1, keepdims=True)) @ scaled(np.rint(DOCUMENTS / steps) * steps).T
    )
    expected = {
        "full size": (128, QUERIES @ scaled(DOCUMENTS).T),
        "first5": (40, QUERIES[:, :5] @ scaled(DOCUMENTS[:, :5]).T),
        "pca6": (24, QUERIES @ axes @ scaled(DOCUMENTS @ axes).T),
        "int4": (8 + 4 * (similarity == "dot"), int4),
        "asymmetric": (2, QUERIES @ np.sign(DOCUMENTS).T),
    }
    rows = by_name(index=list(expected)[1:], similarity=similarity)
    assert {name: (row.bytes_per_vector, row.recall) for name, row in rows.items()} == {
        name: (size, pytest.approx(recall(scores), abs=1e-9)) for name, (size, scores) in expected.items()
    }


def distances(queries, documents):
    return np.linalg.norm(queries[:, None] - documents, axis=2)


def test_each_index_measures_distances_as_defined():
    documents, queries = DOCUMENTS + 0.5, QUERIES + 0.5
    mean = documents.mean(axis=0)
    axes = np.linalg.svd(documents - mean)[2][:6].T

    def int4(vectors):
        steps = np.abs(vectors).max(axis=1, keepdims=True) / 7
        return np.rint(vectors / steps) * steps

    expected = {
        "full size": (128, queries, documents),
        "first5": (40, queries[:, :5], documents[:, :5]),
        "pca6": (24, queries @ axes, documents @ axes),
        "int4": (12, int4(queries), int4(documents)),
        "pca6+int4": (7, int4((queries - mean) @ axes), int4((documents - mean) @ axes)),
        "first5+float16": (10, *(own[:, :5].astype(np.float16).astype(float) for own in (queries, documents))),
        "own": (9, queries, 2 * documents),
    }
    variants, names = {"own": (2 * documents, 9)}, list(expected)[1:-1]
    rows = by_name(ROWS, documents, queries, index=names, variants=variants, similarity="euclidean", rescore=400)
    for name, (size, *vectors) in expected.items():
        assert (rows[name].bytes_per_vector, rows[name].recall) == (size, pytest.approx(recall(-distances(*vectors))))
    assert rows["first5 (rescore 400)"].ndcg_at_10 == rows["full size"].ndcg_at_10


@pytest.mark.parametrize("code", ["binary", "asymmetric"])
def test_signs_rank_alike_by_distance_and_by_cosine(code):
    rows = [by_name(index=code, similarity=similarity)[code] for similarity in ("euclidean", "cosine")]
    assert rows[0].recall == pytest.approx(rows[1].recall, abs=0.03 if code == "binary" else 0.007)  # ties are random


def test_distances_far_from_the_origin_and_from_a_zero_query():
    rng = np.random.default_rng(0)
    documents = np.vstack([1e4 + rng.normal(size=(3000, 2)) / 10, 1e4 + 50 + rng.normal(size=(3000, 2)) / 10])
    queries = documents[::200] + rng.normal(size=(30, 2)) / 100
    for shift in (0, queries[0]):
        nearest = distances(queries, documents).argmin(axis=1)[:, None] == np.arange(len(documents))
        found = certify.sizes(
            nearest, documents - shift, queries - shift, similarity="euclidean", index="first1", top_k=1
        )
        assert found.rows[0].recall == 1


@pytest.mark.parametrize("similarity", ["cosine", "euclidean"])
@pytest.mark.parametrize(("name", "factory", "size"), [("sq8", "SQ8", 16), ("sq4", "SQ4", 8), ("pq4", "PQ4np", 4)])
def test_faiss_finds_the_same(name, factory, size, similarity):
    index = faiss.index_factory(16, factory, faiss.METRIC_INNER_PRODUCT if similarity == "cosine" else faiss.METRIC_L2)
    documents = (unit(DOCUMENTS) if similarity == "cosine" else DOCUMENTS).astype(np.float32)
    index.train(documents)
    index.add(documents)
    hits = np.take_along_axis(ROWS, index.search(QUERIES.astype(np.float32), 10)[1], axis=1)
    row = by_name(index=name, similarity=similarity)[name]
    assert (row.bytes_per_vector, row.recall) == (
        size,
        pytest.approx((hits.sum(axis=1) / ROWS.sum(axis=1)).mean(), abs=0.007),
    )


@pytest.mark.slow
def test_a_rotated_product_code_is_quiet_and_keeps_most(capfd):
    rows = by_name(index="opq4,pca8+pq2")
    assert rows["opq4"].recall > 0.8 * rows["full size"].recall and rows["pca8+pq2"].shared_bytes > 8000
    assert capfd.readouterr().err == ""


def test_rescoring_orders_the_leaders_at_full_size():
    rows, coarse = by_name(index="asymmetric", rescore=[30, 400]), QUERIES @ np.sign(DOCUMENTS).T
    leaders = coarse >= np.sort(coarse, axis=1)[:, [-30]]
    assert rows["asymmetric (rescore 30)"].recall == pytest.approx(
        recall(QUERIES @ unit(DOCUMENTS).T - 9 * ~leaders), abs=0.007
    )
    assert rows["asymmetric (rescore 400)"].ndcg_at_10 == rows["full size"].ndcg_at_10 > rows["asymmetric"].ndcg_at_10


def test_a_variant_of_ones_own_is_matched_by_id():
    named = {f"d{row}": vector for row, vector in enumerate(DOCUMENTS)}
    cut = {name: vector[:5] for name, vector in reversed(named.items())}
    rows = by_name(
        ROWS,
        named,
        QUERIES,
        index="first5",
        variants={"mine": (cut, QUERIES[:, :5], 7), "same": (DOCUMENTS, 99)},
        by_position=True,
    )
    assert (rows["mine"].bytes_per_vector, rows["mine"].ndcg_at_10) == (7, rows["first5"].ndcg_at_10)
    assert rows["same"].ndcg_change.estimate == 0


def test_the_recommendation_is_the_smallest_that_is_shown_to_be_enough():
    def advice(**options):
        return certify.sizes(ROWS, DOCUMENTS, QUERIES, **options).recommended

    assert advice(index="float16,int8,first4", tolerance="5%") == "int8"
    assert advice(index="first4") == "full size"
    assert advice(index="float16,first4") is None  # eighty queries cannot show 1%
    assert 100 < by_name(index="float16")["float16"].queries_needed < 400


def test_without_judgements_the_top_k_at_full_size_are_the_truth():
    found = certify.sizes(None, DOCUMENTS, QUERIES, index="first8", top_k=4)
    full, cut = (np.argsort(-QUERIES[:, :d] @ unit(DOCUMENTS[:, :d]).T, axis=1)[:, :4] for d in (16, 8))
    assert found.truth == "full size" and [row.recall for row in found.rows] == pytest.approx(
        [1, (full[:, :, None] == cut[:, None]).sum() / full.size]
    )
    assert certify.sizes(None, DOCUMENTS, QUERIES, sample=9).counted.queries == 9


def test_an_audit_measures_its_own_variants_too():
    found = certify.audit(ROWS, DOCUMENTS, QUERIES, truncate=[None, 8], quantize="int8", index="pca4", turns=False)
    rows = {row.name: row for row in found.measurements.sizes.rows}
    assert list(rows) == [
        "full size",
        *sorted(("int8", "pca4"), key=lambda name: -rows[name].ndcg_at_10),
        "first8+int8",
    ]
    for audit, name in zip(found.audits, ("int8", "first8+int8"), strict=True):
        assert (rows[name].bytes_per_vector, rows[name].recall) == (
            audit.bytes_per_vector,
            pytest.approx(audit.model.measured.recall),
        )


def test_packed_bits_weigh_what_they_do():
    rows = by_name(ROWS, np.packbits(DOCUMENTS > 0, axis=1), QUERIES, packed=True, index="first8")
    assert (
        rows["full size"].bytes_per_vector == 2
        and rows["full size"].recall == by_name(index="asymmetric")["asymmetric"].recall
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"index": "pca"}, "an index must be firstD or pcaD"),
        ({"index": "pca8+"}, "an index must be"),
        ({"index": "pca17"}, "more than the vectors' 16 dimensions"),
        ({"index": "pq5"}, "5 equal parts"),
        ({"index": "int8", "rescore": 9}, "fewer than the 10 places"),
        ({"tolerance": 1}, "the tolerance must be above 0 and below 1"),
        ({"variants": [DOCUMENTS]}, "variants must be a dict"),
        ({"variants": {"v": DOCUMENTS}}, "variants must map each name to"),
        ({"variants": {"v": (DOCUMENTS, 0)}}, '"v": its bytes for each vector must be'),
        ({"variants": {"v": (DOCUMENTS[1:], 4)}}, '"v": there are 399'),
        ({"variants": {"v": (DOCUMENTS[:, :4], 4)}}, "needs query vectors too"),
        ({"variants": {"v": (DOCUMENTS * np.nan, 4)}}, "row 0 holds NaN"),
        ({"variants": {"int8": (DOCUMENTS, 4)}, "index": "int8"}, "the name of another row"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        by_name(**options)


def test_without_faiss_its_codes_say_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(SolverUnavailable, match=r"pip install '\.\[faiss\]'"):
        by_name(index="pq4")


def test_axes_that_outweigh_what_they_save_are_not_recommended():
    random = np.random.default_rng(0)
    documents, relevant = random.normal(size=(6, 64)).astype(np.float32), np.eye(6)[np.arange(600) % 6]
    found = certify.sizes(relevant, documents, relevant @ documents, index="pca8,float16")
    assert [row.verdict for row in found.rows] == ["within"] * 3 and found.recommended == "float16"


def test_the_metric_decides_the_verdicts_and_the_picture():
    usual, deep = (
        certify.sizes(ROWS, DOCUMENTS, QUERIES, index="first10", tolerance="5%", metric=metric)
        for metric in (None, "r@300")
    )
    assert (usual.metric, usual.recommended) == ("nDCG@10", "full size")
    assert (deep.metric, deep.recommended) == ("R@300", "first10")
    assert deep.rows[1].value == pytest.approx(recall(QUERIES[:, :10] @ unit(DOCUMENTS[:, :10]).T, 300))
    assert deep.rows[1].ndcg_at_10 == usual.rows[1].value
    assert certify.sizes_figure(deep).axes[0].get_ylabel() == "R@300"
    with pytest.raises(InputError, match="fewer than the 300 places"):
        by_name(index="binary", rescore=100, metric="R@300")
