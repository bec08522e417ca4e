"""A system's results and arrays of ids are refused as grades, and read on purpose."""

import json
from pathlib import Path

import ir_measures
import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from writers import pairs_of, saved, spaced, workbook

import certify
from certify import InputError, read_matrix
from certify.formats import read

RNG = np.random.default_rng(0)
NEIGHBOURS = np.array([RNG.choice(900, 6, replace=False) + 100 for _ in range(5)])
SCORES = -np.sort(-RNG.normal(size=NEIGHBOURS.shape).round(4))
RUN = [(f"q{j}", f"d{NEIGHBOURS[j, at]}", at + 1, float(score)) for (j, at), score in np.ndenumerate(SCORES)]
SHUFFLED = [RUN[at] for at in RNG.permutation(len(RUN))]
FRAME = pd.DataFrame(RUN, columns=["qid", "docid", "rank", "score"])
TOP_TWO = {(query, document) for query, document, rank, _ in RUN if rank <= 2}


def by_query(run, item):
    return {query: [item(doc, score) for q, doc, _, score in run if q == query] for query, *_ in run}


RUNS = {
    "TREC": spaced((q, "Q0", d, rank, score, "bm25") for q, d, rank, score in SHUFFLED),
    "TREC with useless ranks": spaced((q, "Q0", d, 0, score, "bm25") for q, d, _, score in SHUFFLED),
    "TREC without a tag": spaced((q, 0, d, rank, score) for q, d, rank, score in RUN),
    "MS MARCO": spaced((row[:3] for row in RUN), "\t"),
    "shuffled ranks": spaced(row[:3] for row in SHUFFLED),
    "shuffled ranks with a gap": spaced(row[:3] for row in SHUFFLED if row != RUN[3]),
    "ranks from 0": spaced((q, d, rank - 1) for q, d, rank, _ in RUN),
    "scores": spaced(((q, d, score) for q, d, _, score in RUN), ","),
    "unsorted scores": spaced((q, d, score) for q, d, _, score in SHUFFLED if (q, d) != RUN[3][:2]),
    "scores listed upwards": FRAME.drop(columns="rank")[::-1].to_csv(index=False),
    "TREC listed upwards": spaced((q, "Q0", d, 0, score, "bm25") for q, d, _, score in RUN[::-1]),
    "ranks and scores": spaced(SHUFFLED, "\t"),
    "distances and ranks": spaced((q, d, 9 - score, rank) for q, d, rank, score in SHUFFLED),
    "named ranks": FRAME.drop(columns="score").to_csv(),
    "named distances": FRAME.assign(distance=-FRAME.score)[["qid", "docid", "distance"]]
    .sample(frac=1, random_state=0)
    .to_csv(),
    "Parquet": FRAME.drop(columns="rank").to_parquet(),
    "workbook": workbook(run=[FRAME.columns, *RUN]),
    "JSONL": FRAME.to_json(orient="records", lines=True),
    "nested": json.dumps({query: dict(items) for query, items in by_query(SHUFFLED, lambda *pair: pair).items()}),
    "nested pairs": json.dumps(by_query(RUN, lambda *pair: pair)),
    "nested objects": json.dumps(by_query(RUN, lambda doc, score: {"docid": doc, "score": score})),
    "hits": spaced([json.dumps({"qid": q, "hits": x})] for q, x in by_query(RUN, lambda doc, _: doc).items()),
    "top_ranked": pd.DataFrame(
        by_query(RUN, lambda doc, _: doc).items(), columns=["query-id", "corpus-ids"]
    ).to_parquet(),
    "a row for each query": spaced((q, *x) for q, x in by_query(RUN, lambda doc, _: doc).items()),
}


@pytest.mark.parametrize("name", RUNS)
def test_a_run_is_read_only_with_top_k(reading, name):
    with pytest.raises(InputError, match="--top-k"):
        reading(RUNS[name])
    found = reading(RUNS[name], top_k=2)
    assert pairs_of(found) == TOP_TWO and set(found.matrix.document_ids) >= set(FRAME.docid) - {RUN[3][1]}


@pytest.mark.parametrize(
    "source",
    [FRAME, [ir_measures.ScoredDoc(q, d, score) for q, d, _, score in RUN], json.loads(RUNS["nested"])],
    ids=["frame", "ScoredDoc", "dict"],
)
def test_a_run_in_memory(source):
    with pytest.raises(InputError, match="--top-k"):
        read(source)
    assert pairs_of(read(source, top_k=2)) == TOP_TWO


@pytest.mark.parametrize("line", ["{0} {1} {3}", "{0} Q0 {1} {2} {3} tag"], ids=["bare", "TREC"])
def test_numbers_that_rise_may_be_distances_or_scores(reading, line):
    content = spaced([line.format(q, d, rank, 9 - score)] for q, d, rank, score in RUN)
    with pytest.raises(InputError, match=r"--format scores.*--format distances"):
        reading(content, top_k=2)
    assert pairs_of(reading(content, top_k=2, format="distances")) == TOP_TWO
    assert pairs_of(reading(content, top_k=2, format="scores")) == {(q, d) for q, d, rank, _ in RUN if rank > 4}


@pytest.mark.parametrize("graph", [False, True])
def test_the_padding_of_faiss_is_no_document(reading, graph):
    content = "a Q0 b 1 0.9 t\na Q0 -1 2 -3.4028235e+38 t\nb Q0 -1 1 0 t\nc Q0 a 1 0.5 t\nc Q0 c 2 -3.4028235e+38 t\n"
    found = reading(content, top_k=2, graph=graph)
    assert pairs_of(found) == {("a", "b"), ("c", "a")} and found.matrix.shape == (3, 3)


@pytest.mark.parametrize("grades", [(4, 3, 2, 1), (1, 2, 3, 4, 5), (0, 1, 2, 3), (0.93, 0.41, 0.07)])
@pytest.mark.parametrize(
    "form", [("", "{} 0 {} {}"), ("query-id\tcorpus-id\tscore\n", "{}\t{}\t{}")], ids=["TREC", "BEIR"]
)
def test_a_format_of_judgements_is_believed(reading, grades, form):
    lines = [
        [form[1].format(f"q{j}", f"d{j + at}", own * (1 - j / 99 * (own < 1)))]
        for j in range(9)
        for at, own in enumerate(grades)
    ]
    assert reading(form[0] + spaced(lines)).matrix.positives.nnz == 9 * np.count_nonzero(grades)


def test_ties_and_repeats_in_a_run(reading):
    content = "a Q0 x 3 1.5 t\na Q0 y 1 2.5 t\na Q0 y 2 2.0 t\na Q0 w 4 1.5 t\na Q0 z 2 0.5 t\n"
    assert pairs_of(reading(content, top_k=2)) == {("a", "y"), ("a", "x")}


def test_scores_with_many_ties(reading):
    rng = np.random.default_rng(0)
    scores = -np.sort(-rng.uniform(0.7, 0.9, (4, 100)).round(2))
    with pytest.raises(InputError, match="fall"):
        reading(spaced((j, f"d{rng.integers(10**6)}", score) for (j, _), score in np.ndenumerate(scores)))


def test_the_top_k_is_each_querys_whatever_the_order(reading):
    assert pairs_of(reading(FRAME.drop(columns="rank").sort_values("score").to_csv(), top_k=2)) == TOP_TWO
    assert pairs_of(reading(spaced((d, q, score) for q, d, _, score in SHUFFLED), top_k=2, transpose=True)) == TOP_TWO
    for scores in (SCORES.T[::-1], sparse.csr_array(SCORES.T[::-1])):
        assert pairs_of(read(scores, top_k=1, transpose=True)) == {(str(j), "5") for j in range(5)}


def test_what_looks_like_a_run_can_be_called_judgements(reading):
    assert reading(RUNS["MS MARCO"], format="qrels").matrix.positives.nnz == len(RUN)
    assert reading(RUNS["scores"], min_grade=0.5).matrix.positives.nnz == (SCORES >= 0.5).sum()
    assert reading("qid,docid,rating\n" + spaced((row[:3] for row in RUN), ",")).matrix.positives.nnz == len(RUN)


@pytest.mark.parametrize("content", ["a 0 x 1\na 0 y 0\na 0 z 1\n", saved(np.save, np.eye(3))], ids=["qrels", "array"])
def test_top_k_does_not_cut_judgements(reading, content):
    with pytest.raises(InputError, match="--top-k is for a system's"):
        reading(content, top_k=1)


def test_a_run_can_be_the_pairs_to_ignore(reading, tmp_path):
    (tmp_path / "run").write_text("a Q0 y 1 2.5 t\n")
    assert reading("a 0 x 1\nb 0 y 1\n", ignore=tmp_path / "run").matrix.signs().tolist() == [[1, 0], [-1, 1]]


PADDED = np.where(np.arange(6) < np.array([[6], [3], [1], [6], [0]]), NEIGHBOURS, -1)


@pytest.mark.parametrize(
    "content",
    [
        saved(np.save, PADDED),
        saved(np.save, PADDED.astype(np.uint32)),
        saved(np.save, np.where(PADDED < 0, 0, PADDED)),
        saved(np.savez, I=PADDED.astype(float)),
        np.c_[np.full(5, 6), PADDED].astype("<i4").tobytes(),
        pd.DataFrame(PADDED).to_csv(),
    ],
    ids=["npy", "unsigned", "padded with 0", "npz", "ivecs", "pandas"],
)
def test_neighbours(reading, content):
    with pytest.raises(InputError, match="--top-k"):
        reading(content)
    expected = {(str(j), str(number)) for (j, _), number in np.ndenumerate(PADDED[:, :2]) if number >= 0}
    found = reading(content, top_k=2)
    assert pairs_of(found) == expected and found.matrix.shape == (5, PADDED.max() + 1)


@pytest.mark.parametrize("form", [np.array, np.transpose, torch.tensor, pd.DataFrame])
@pytest.mark.parametrize("nodes", [7, 40])
def test_edges(form, nodes):
    adjacency = np.roll(np.eye(nodes, dtype=int), 1, axis=1) + np.roll(np.eye(nodes, dtype=int), 3, axis=1)
    edges = form(np.argwhere(adjacency))
    with pytest.raises(InputError, match=r"--format pairs.*--format dense"):
        read(edges)
    for found in (read(edges, graph=True), read(edges, format="pairs")):
        assert pairs_of(found) == {(str(j), str(i)) for j, i in np.argwhere(adjacency)}
    assert read_matrix(edges, format="dense").shape == tuple(edges.shape)


def test_ratings_in_an_array():
    ratings = np.array([[196, 242, 3], [186, 302, 5], [196, 377, 1], [244, 51, 4]])
    with pytest.raises(InputError, match="--columns"):
        read(ratings)
    assert pairs_of(read(ratings, columns="1,2,3", min_grade=4)) == {("186", "302"), ("244", "51")}


def test_a_matrix_of_scores():
    scores = np.random.default_rng(1).random((4, 9))
    with pytest.raises(InputError, match=r"--min-grade.*--top-k"):
        read(scores)
    assert (read_matrix(scores, top_k=3).positives.toarray() == (scores >= np.sort(scores)[:, -3:-2])).all()


@pytest.mark.parametrize("shape", [(2, 30), (30, 2), (20, 3), (6, 5), (12, 40)])
def test_grades_counts_and_weights_stay_entries(shape):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        for entries in (
            rng.integers(4, size=shape),
            rng.normal(size=shape),
            rng.geometric(0.05, shape) * (rng.random(shape) < 0.25),
        ):
            assert (read_matrix(entries).positives.toarray() == (entries > 0)).all(), seed


def test_the_commands_cut_a_run(cli):
    Path("run").write_text(RUNS["TREC"])
    made = cli("rank", "run", "--top-k", 2, "-o", "c.npz")
    assert made.err.startswith("Read run as a TREC run") and "with --top-k 2" in made.err.splitlines()[0]
    assert certify.verify("c.npz", "run").matrix.positives.nnz == len(TOP_TWO)


@pytest.mark.slow
def test_the_top_k_of_a_measuring_command_cuts_a_run_only_if_typed(cli):
    rng = np.random.default_rng(2)
    documents, queries = rng.normal(size=(40, 8)), rng.normal(size=(30, 8))
    np.save("documents.npy", documents / np.linalg.norm(documents, axis=1, keepdims=True))
    np.save("queries.npy", queries)
    np.save("truth.npy", np.argsort(-queries @ np.load("documents.npy").T)[:, :20])
    command = ("audit", "truth.npy", "--documents", "documents.npy", "--queries", "queries.npy", "--json")
    assert "--top-k" in cli(*command).err
    outcome = cli(*command, "--top-k", 3)
    assert outcome.status == 0, outcome.err
    audit = outcome.json
    assert (audit["matrix"]["positives"], audit["audits"][0]["ranked_correctly"]) == (90, 30)
    assert cli("verify", "truth.audit.cert.npz", "--matrix", "truth.npy").status == 0
