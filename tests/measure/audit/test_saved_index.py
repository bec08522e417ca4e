"""The saved index, read and searched by FAISS alone, has the figure of its row."""

import json
import sys
from pathlib import Path

import faiss
import numpy as np
import pytest
from auditing import noisy_model

import certify
from certify import InputError, OutputError, SolverUnavailable

ROWS, DOCUMENTS, QUERIES = noisy_model(0, count=80, size=400, dim=16, noise=0.15)
DOCUMENTS, QUERIES = 7 * (DOCUMENTS * np.linspace(1, 1.5, 400)[:, None] + 0.05), 7 * (QUERIES + 0.05)
DISCOUNTS = 1 / np.log2(np.arange(10) + 2)
NAMES = ["first8", "pca8", "float16", "int8", "int4", "pca8+int8", "binary", "asymmetric", "pca8+asymmetric", "pq4"]


def searched(path, queries=QUERIES):
    found = faiss.read_index(str(path)).search(queries.astype(np.float32), 10)[1]
    ideal = np.cumsum(DISCOUNTS)[np.minimum(ROWS.sum(axis=1), 10) - 1]
    return (np.take_along_axis(ROWS, found, axis=1) @ DISCOUNTS / ideal).mean()


def saved_row(found):
    return next(row for row in found.rows if row.name == found.saved.name)


@pytest.mark.parametrize("similarity", ["cosine", "dot", "euclidean"])
@pytest.mark.parametrize("name", NAMES)
def test_faiss_finds_the_figure_of_the_row(name, similarity, tmp_path):
    options = {"similarity": similarity, "tolerance": 0.99}
    found = certify.sizes(ROWS, DOCUMENTS, QUERIES, index=name, save_index=tmp_path / "index", **options)
    row = saved_row(found)
    assert row.name == found.recommended == name.replace("int", "sq")
    assert searched(tmp_path / "index") == pytest.approx(row.value, rel=1e-9)
    assert (tmp_path / "index").stat().st_size == 400 * row.bytes_per_vector + row.shared_bytes
    scanned = certify.sizes(ROWS, DOCUMENTS, QUERIES, index=row.name, **options).rows  # which breaks ties otherwise
    assert [own.value for own in found.rows] == pytest.approx([own.value for own in scanned], abs=0.03)


@pytest.mark.parametrize("similarity", ["cosine", "dot", "euclidean"])
@pytest.mark.parametrize("name", ["binary", "asymmetric", "pca6+sq4"])
def test_rescoring_is_saved_too(name, similarity, tmp_path):
    options = {"index": name, "rescore": 130, "similarity": similarity, "tolerance": 0.15}
    found = certify.sizes(ROWS, DOCUMENTS, QUERIES, save_index=tmp_path / "index", **options)
    assert found.recommended == f"{name} (rescore 130)"
    assert searched(tmp_path / "index") == pytest.approx(saved_row(found).value, rel=1e-9)


@pytest.mark.slow
def test_a_rotated_product_code_is_saved_with_its_rotation(tmp_path):
    found = certify.sizes(ROWS, DOCUMENTS, QUERIES, index="pca8+opq2", tolerance=0.99, save_index=tmp_path / "index")
    assert found.recommended == "pca8+opq2" and searched(tmp_path / "index") == pytest.approx(saved_row(found).value)


@pytest.mark.parametrize("size", [1500, 6000])
def test_signs_are_looked_up_several_at_once_in_a_larger_corpus(size, tmp_path):
    documents = np.random.default_rng(0).normal(size=(size, 16))
    certify.sizes(None, documents, QUERIES, index="asymmetric", tolerance=0.99, save_index=tmp_path / "index")
    scores = faiss.read_index(str(tmp_path / "index")).search(QUERIES.astype(np.float32), 1)[0][:, 0]
    assert scores == pytest.approx((QUERIES @ np.sign(documents).T).max(axis=1) / np.linalg.norm(QUERIES, axis=1), 1e-5)


@pytest.mark.parametrize(("index", "recommended"), [("first2", "full size"), ("int8", None)])
@pytest.mark.parametrize(("dtype", "size"), [(np.float64, 64), (np.float16, 32), (np.int8, 32)])
def test_without_a_smaller_index_the_full_size_is_saved(index, recommended, dtype, size, tmp_path):
    documents = (DOCUMENTS * 8).astype(dtype)
    found = certify.sizes(ROWS, documents, QUERIES, index=index, packed=False, save_index=tmp_path / "index")
    assert (found.recommended, found.saved.name, found.rows[0].bytes_per_vector) == (recommended, "full size", size)
    assert searched(tmp_path / "index") == pytest.approx(found.rows[0].value, rel=1e-9)


def test_free_pairs_take_no_place(tmp_path):
    free = (np.random.default_rng(0).random(ROWS.shape) < 0.3) & ~ROWS.astype(bool)
    with_faiss, without = (
        certify.sizes(ROWS, DOCUMENTS, QUERIES, index="pca8", ignore=free, save_index=path).rows
        for path in (tmp_path / "index", None)
    )
    assert [row.value for row in with_faiss] == pytest.approx([row.value for row in without])


def test_the_command_says_what_it_wrote(cli):
    for name, array in (("rows", ROWS), ("d", DOCUMENTS), ("q", QUERIES)):
        np.save(name, array)
    start = ("sizes", "rows.npy", "--documents", "d.npy", "--queries", "q.npy", "--index", "int8", "--save-index")
    outcome = cli(*start, "a.faiss")
    text = " ".join(outcome.out.split())
    assert outcome.status == 0 and "the file holds the full size" in text and "among the documents, from 0" in text
    found = json.loads(cli(*start, "a.faiss", "--tolerance", "20%", "--json").out)["measurements"]["sizes"]
    assert found["saved"]["name"] == "sq8" and searched("a.faiss") == pytest.approx(found["rows"][1]["value"])
    for words in (["d.npy"], ["no/a.faiss"], ["b.faiss", "--variant", "v=d.npy,4"], ["b.faiss", "--metric", "x"]):
        outcome = cli(*start, *words)
        assert outcome.status == 2 and "Read" not in outcome.err and not Path("b.faiss").exists()


def test_faults_are_named_before_anything_is_read(tmp_path, monkeypatch):
    (documents := tmp_path / "d.npy").write_text("not read")
    with pytest.raises(OutputError, match="also the input"):
        certify.sizes(ROWS, documents, QUERIES, save_index=documents)
    with pytest.raises(InputError, match="save_index must be a path"):
        certify.sizes(ROWS, documents, QUERIES, save_index=True)
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(SolverUnavailable, match="--save-index needs FAISS"):
        certify.sizes(ROWS, documents, QUERIES, save_index=tmp_path / "index")
