"""Runs, chunks and vectors get the figures of ir_measures, and the gate fails only on a loss that is shown."""

import json
from pathlib import Path

import ir_measures
import numpy as np
import pandas as pd
import pytest
from auditing import unit

import certify
from certify import InputError

RANDOM = np.random.default_rng(0)
DOCUMENTS, QUERIES = RANDOM.normal(size=(60, 8)), RANDOM.normal(size=(30, 8))
SCORES = unit(QUERIES) @ unit(DOCUMENTS).T
QRELS = {
    f"q{j}": {
        f"d{i}": grade for i, grade in zip(RANDOM.permutation(np.argsort(-row)[:20]), (2, 1, 3, 0, 0), strict=False)
    }
    for j, row in enumerate(SCORES)
}
MODEL = tuple({f"{side}{i}": v for i, v in enumerate(own)} for side, own in (("d", DOCUMENTS), ("q", QUERIES)))


def run_of(scores, depth=None):
    return {f"q{j}": {f"d{i}": float(row[i]) for i in np.argsort(-row)[:depth]} for j, row in enumerate(scores)}


def theirs(name, run, qrels=QRELS):
    return {own.query_id: own.value for own in ir_measures.iter_calc([ir_measures.parse_measure(name)], qrels, run)}


def each(found, system="it"):
    return {query: own[system] for query, own in found.each.items()}


def measured(run, matrix=QRELS, **options):
    return each(certify.compare(matrix, runs={"it": run}, **options))


RUN = run_of(SCORES, 15)
LINES = [(query, name, rank, score) for query, own in RUN.items() for rank, (name, score) in enumerate(own.items(), 1)]
METRICS = ["nDCG@10", "nDCG@20", "nDCG", "R@5", "RR@10", "RR", "AP", "P(rel=2)@5", "Judged@10", "Bpref", "Rprec"]


@pytest.mark.parametrize("metric", [*METRICS, "P(judged_only=True)@2", "Success@1", "IPrec@0.5", "Compat"])
def test_a_run_full_of_ties_and_a_model_score_as_in_ir_measures(metric):
    tied = run_of(SCORES.round(1) + 5 + 1e-10 * SCORES[::-1].round(1), 25)  # some differ only beyond float32
    found = certify.compare(QRELS, {"model": MODEL}, runs={"it": tied}, metric=metric)
    assert found.metric == metric and each(found) == pytest.approx(theirs(metric, tied), abs=1e-12)
    assert each(found, "model") == pytest.approx(theirs(metric, run_of(SCORES + 5)), abs=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        "".join(f"{q} Q0 {d} {rank} {score} tag\n" for q, d, rank, score in LINES[::-1]),
        "".join(f"{q}\t{d}\t{rank}\n" for q, d, rank, _ in LINES),
        "".join(f"{q}\t{d}\t{16 - rank}\n" for q, d, rank, _ in LINES),
        "qid,docid,distance\n" + "".join(f"{q},{d},{1 - score}\n" for q, d, _, score in LINES[::-1]),
        "qid,docid\n" + "".join(f"{q},{d}\n" for q, d, _, _ in LINES),
        "".join(f"{q} Q0 {d} {rank + more} {score - more} x\n" for more in (0, 15) for q, d, rank, score in LINES),
        json.dumps(RUN),
        json.dumps({query: list(own) for query, own in RUN.items()}),
    ],
    ids=["trec", "ranks", "counting down", "distances", "pairs", "twice", "scores in json", "lists in json"],
)
def test_a_run_comes_in_any_format(text, tmp_path):
    (tmp_path / "run").write_text(text)
    assert measured(tmp_path / "run", metric="AP") == pytest.approx(theirs("AP", RUN))


@pytest.mark.parametrize(
    "run",
    [
        pd.DataFrame(LINES, columns=["qid", "docno", "rank", "score"]),
        [ir_measures.ScoredDoc(query, name, score) for query, name, _, score in LINES],
        {query: dict(reversed(own.items())) for query, own in RUN.items()},
        {query: list(own.items()) for query, own in RUN.items()},
        {query: list(own)[: 15 - (query == "q0")] for query, own in RUN.items()},
        ({query: {name: -score for name, score in own.items()} for query, own in RUN.items()}, "distances"),
        SCORES,
        np.argsort(-SCORES)[:, :12],
        (np.sort(-SCORES)[:, :12], np.argsort(-SCORES)[:, :12]),
    ],
    ids=["frame", "records", "rising", "tuples", "ragged lists", "distances", "scores", "neighbours", "faiss"],
)
def test_a_run_comes_as_programs_hold_it(run):
    ids = {"document_ids": list(MODEL[0]), "query_ids": list(MODEL[1])}
    assert measured(run, **ids) == pytest.approx(theirs("nDCG@10", RUN))


def test_a_matrix_without_ids_takes_numbers():
    matrix, best = np.eye(30, 60), np.argsort(-SCORES)[:, :10]
    found = certify.compare(matrix, {"m": (DOCUMENTS, QUERIES)}, runs={"a": best, "b": dict(enumerate(best.tolist()))})
    assert each(found, "a") == each(found, "b") == each(found, "m") and found.models[0].value > 0
    with pytest.raises(InputError, match='by its number from 0 to 29, and this one has "30"'):
        measured(dict(enumerate(best.tolist(), 1)), matrix)
    with pytest.raises(InputError, match="29 queries without ids"):
        measured(best[1:], matrix)


def test_missing_and_shallow_queries_are_counted_and_score_as_in_ir_measures():
    run = run_of(SCORES, 4) | {"q0": RUN["q0"], "stranger": RUN["q1"]}
    del run["q1"], run["q2"]
    found = certify.compare(QRELS, runs={"it": run})
    assert each(found) == pytest.approx(theirs("nDCG@10", run)) and each(found)["q1"] == 0
    assert (found.models[0].missing_queries, found.models[0].short_queries) == (2, 27)


@pytest.mark.parametrize(
    "reading", [{"unjudged": "ignore"}, {"min_grade": 2}, {"ignore": [("q0", next(iter(QRELS["q0"])))]}]
)
@pytest.mark.parametrize("metric", [None, "R@5"])
def test_a_models_own_run_scores_as_the_model_on_a_sample_and_with_free_pairs(reading, metric):
    matrix, runs = certify.read_matrix(QRELS, **reading), {"it": run_of(SCORES)}
    for sample in (None, 7):
        found = certify.compare(matrix, {"model": MODEL}, runs=runs, sample=sample, metric=metric)
        assert each(found) == each(found, "model") == measured(runs["it"], matrix, sample=sample, metric=metric)
        assert len(found.each) == (sample or 30)


def test_a_measure_of_positives_follows_the_matrix():
    found = certify.compare(certify.read_matrix(QRELS, min_grade=2), runs={"it": RUN}, metric="R@5")
    assert found.metric == "R(rel=2)@5" and each(found) == pytest.approx(theirs("R(rel=2)@5", RUN))
    quarters = {query: {name: grade / 4 for name, grade in own.items()} for query, own in QRELS.items()}
    assert measured(RUN, quarters, metric="AP") == pytest.approx(theirs("AP", RUN))
    with pytest.raises(InputError, match="needs whole grades"):
        measured(RUN, quarters, metric="nDCG@20")
    twos = {query: dict.fromkeys(own, 2) for query, own in QRELS.items()}
    assert measured(RUN, twos, metric="P(rel=2)@5") == pytest.approx(theirs("P(rel=2)@5", RUN, twos))


def test_a_run_in_which_queries_find_themselves_needs_a_decision():
    run = {query: {query: 9.0} | own for query, own in RUN.items()}
    with pytest.raises(InputError, match="--ignore-identical-ids"):
        measured(run)
    assert measured(run, ignore_identical_ids=True) == pytest.approx(theirs("nDCG@10", RUN))
    assert measured(run, ignore_identical_ids=False) == pytest.approx(theirs("nDCG@10", run))


def test_a_run_finds_what_a_model_has_no_vector_for():
    lost = next(name for name in RUN["q0"] if QRELS["q0"].get(name))
    fewer = {name: vector for name, vector in MODEL[0].items() if name != lost}
    found = certify.compare(QRELS, {"m": (fewer, MODEL[1])}, runs={"it": RUN}, skip_missing=True)
    assert each(found) == pytest.approx(theirs("nDCG@10", RUN))
    assert {own.name: own.missing_documents for own in found.models} == {"m": 1, "it": 0}


@pytest.mark.parametrize(("typed", "name"), [("ndcg@20", "nDCG@20"), ("MRR@10", "RR@10"), ("recall_5", "R@5")])
def test_a_metric_may_be_spelled_otherwise(typed, name):
    assert certify.compare(QRELS, runs={"it": RUN}, metric=typed).metric == name
    assert certify.compare(QRELS, runs={"it": RUN}, metric=ir_measures.parse_measure(name)).metric == name


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"runs": {"it": QRELS}}, "the judgements themselves"),
        ({"runs": {"it": {"x": RUN["q0"]}}}, 'no query in common with the judgements: it has "x"'),
        ({"runs": {"it": {"q0": {"x": 0.3, "y": 0.1}}}}, "no document in common"),
        ({"runs": {"it": SCORES}}, "pass them in its order with --query-ids"),
        ({"runs": {"it": (RUN, "best")}}, "no format 'best'"),
        ({"runs": [RUN]}, "runs must be a dict"),
        ({"runs": {}}, "at least two"),
        ({"models": {"it": MODEL}}, "both have the name"),
        ({"baseline": "it"}, "at least two"),
        ({"models": {"m": ("no.npy", "no.npy")}, "baseline": "M"}, 'none of the systems, which are "m", "it"'),
        ({"tolerance": 0.05}, "needs --baseline"),
        ({"chunks": True}, "--chunks is for the vectors"),
        ({"metric": "Recal@100"}, "did you mean Recall@100"),
        ({"metric": "R"}, "needs a cutoff"),
        ({"metric": "P@0"}, "must be from 1"),
        ({"metric": "P(rel=0)@5"}, "cannot compute"),
        ({"metric": "P(depth=2)@5"}, "cannot read"),
        ({"metric": "R@"}, "cannot read"),
        ({"metric": 10}, "the name of a measure"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        certify.compare(QRELS, **{"runs": {"it": RUN}} | arguments)


@pytest.mark.parametrize("similarity", ["cosine", "dot", "euclidean"])
@pytest.mark.parametrize("unjudged", ["negative", "ignore"])
def test_a_document_scores_as_its_best_chunk_however_many_one_has(similarity, unjudged):
    random = np.random.default_rng(1)
    owners = random.permutation(np.r_[np.arange(60), random.integers(60, size=100), np.full(3000, 7)])
    chunks = DOCUMENTS[owners] + random.normal(size=(len(owners), 8)) * np.where(owners == 7, 3, 0.3)[:, None]
    scores = QUERIES @ (unit(chunks) if similarity == "cosine" else chunks).T
    scores -= (similarity == "euclidean") * (chunks**2).sum(axis=1) / 2
    best = np.array([scores[:, owners == number].max(axis=1) for number in range(60)]).T
    models = {
        "rows": ({"embeddings": chunks, "ids": [f"d{number}" for number in owners]}, MODEL[1]),
        "tables": ({f"d{number}": chunks[owners == number] for number in range(60)}, MODEL[1]),
        "plain": MODEL,
    }
    matrix = certify.read_matrix(QRELS, unjudged=unjudged)
    found = certify.compare(matrix, models, runs={"it": run_of(best)}, chunks=True, similarity=similarity)
    assert each(found, "rows") == each(found, "tables") == each(found) != each(found, "plain")
    sizes = {own.name: (own.kind, own.bytes_per_document) for own in found.models}
    assert (sizes["rows"], sizes["plain"]) == (("chunks", 64 * 3160 / 60), ("vectors", 64))
    with pytest.raises(InputError, match="certify compare --chunks"):
        certify.compare(QRELS, models)


def at_ranks(ranks):
    return {f"q{j}": [*(f"x{i}" for i in range(rank - 1)), "d"] for j, rank in enumerate(ranks)}


def test_the_gate_tells_within_from_worse_and_from_unclear():
    qrels, ranks = {f"q{j}": {"d": 1} for j in range(400)}, np.arange(400) % 3 + 1
    runs = {"old": ranks, "same": ranks, "bad": ranks + 1, "noisy": np.random.default_rng(0).permutation(ranks)}
    runs = {name: at_ranks(own) for name, own in runs.items()}

    def gate(*names, **options):
        found = certify.compare(qrels, runs={name: runs[name] for name in ("old", *names)}, baseline="old", **options)
        return found.gate

    together = gate("same", "bad", "noisy")
    verdicts = {own.name: own.verdict for own in together.systems}
    assert verdicts == {"same": "within", "bad": "worse", "noisy": "unclear"} and not together.passed
    assert gate("noisy", "same").passed and gate("bad", tolerance="50%").passed and not gate("bad", tolerance=0).passed
    assert gate("bad").systems[0].change.upper < together.systems[-1].change.upper  # the risk is shared


def test_the_command_exits_with_1_only_for_a_loss_that_is_shown(cli):
    Path("qrels.json").write_text(json.dumps(QRELS))
    Path("old.json").write_text(json.dumps(RUN))
    Path("far,too.tsv").write_text("".join(f"{q}\t{d}\t{-score}\n" for q, d, _, score in LINES))
    Path("short.json").write_text(json.dumps({query: dict([*own.items()][:1]) for query, own in [*RUN.items()][1:]}))
    start = ("compare", "qrels.json", "--run", "old=old.json", "--baseline", "old", "--run")

    def said(outcome):
        return outcome.status, " ".join(outcome.out.split())

    status, text = said(cli(*start, "new=short.json", "--metric", "R@10", "--table", "each.csv"))
    assert status == 1 and "Gate: failed" in text and Path("each.csv").read_text().startswith("query,R@10 old,R@10 new")
    assert "no result for 1 query" in text and 'For 29 queries, "new" lists fewer than the 10' in text
    status, text = said(cli(*start, "new=far,too.tsv,distances"))
    assert status == 0 and '30 queries cannot rule out such a loss for "new"' in text
    gate = json.loads(cli(*start, "new=old.json", "--json").out)["measurements"]["comparison"]["gate"]
    assert gate["passed"] and gate["systems"][0]["verdict"] == "unclear"
    for words, message in [
        (["new=far,too.tsv"], "--run NAME=FILE,scores or --run NAME=FILE,distances"),
        (["new=qrels.json"], "judgements"),
        (["old=old.json"], "twice"),
        (["old.json"], "NAME=FILE"),
        (["new=short.json", "--table", "short.json"], "also the input"),
    ]:
        outcome = cli(*start, *words)
        assert outcome.status == 2 and message in outcome.err


def test_ids_that_a_spreadsheet_has_respelled_are_pointed_out(cli):
    Path("qrels").write_text("q 0 1268 1\nq 0 7 1\n")
    Path("run.csv").write_text('qid,docid,score\nq,"1,268",0.9\nq,7,0.4\nq,7,0.1\n')
    notes = cli("compare", "qrels", "--run", "it=run.csv").err
    assert "such as '1,268' and '1268'" in notes and "lists again (1)" in notes


def test_the_figures_of_bm25_and_of_chunks(data):
    bm25 = certify.compare(data / "cranqrel", runs={"it": data / "cranfield.bm25.run"}, metric="R@100").models[0]
    assert (round(bm25.quality.graded_ndcg_at_10, 4), round(bm25.value, 4)) == (0.3170, 0.6959)
    model = tuple(data / f"limit-small.minilm-{side}.npz" for side in ("chunks", "queries"))
    chunked = certify.compare(data / "limit-small.qrels.jsonl", {"it": model}, chunks=True).models[0]
    assert round(chunked.value, 4) == 0.9946
