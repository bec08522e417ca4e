"""Where a matrix may come from, the options that shape it, and what the certificate keeps of them."""

import gzip
import io
import json
import sys
from pathlib import Path

import ir_measures
import numpy as np
import pandas as pd
import pytest
import scipy.io
from helpers import Forgery
from writers import csr_parts, matlab_73, saved

import certify
from certify import InputError, read_matrix
from certify.formats import read
from certify.formats.recorded import read_as_recorded

TRIPLES = [("a", "x", 2), ("a", "y", 1), ("b", "y", 3), ("b", "z", 0), ("c", "z", 2)]
ONES = [[1, 1, 0], [0, 1, 0], [0, 0, 1]]
IDS = (("a", "b", "c"), ("x", "y", "z"))
QRELS = "".join("{} 0 {} {}\n".format(*triple) for triple in TRIPLES)
FRAME = pd.DataFrame(TRIPLES, columns=["query_id", "doc_id", "relevance"])


@pytest.fixture
def qrels(cli):
    Path("tiny.qrels").write_text(QRELS)
    return "tiny.qrels"


def parts(matrix):
    return matrix.positives.toarray().tolist(), (matrix.query_ids, matrix.document_ids)


@pytest.mark.parametrize(
    "source",
    [
        lambda: FRAME,
        lambda: FRAME[["relevance", "doc_id", "query_id"]].convert_dtypes().set_axis([5, 3, 9, 2, 1]),
        lambda: FRAME.set_index(["query_id", "doc_id"]),
        lambda: pd.DataFrame(TRIPLES),
        lambda: pd.DataFrame(ONES, *IDS),
        lambda: pd.DataFrame(ONES, *IDS).reset_index(),
        lambda: ir_measures.read_trec_qrels(io.StringIO(QRELS)),
        lambda: [ir_measures.Qrel(*triple) for triple in TRIPLES],
        lambda: FRAME.itertuples(),
        lambda: FRAME.to_dict("records"),
        lambda: TRIPLES,
    ],
)
def test_frames_and_iterables(source):
    assert parts(read_matrix(source())) == (ONES, IDS)


def test_a_frame_of_numbers_is_judgements_only_if_its_names_say_so():
    numbers = [[1, 0, 1], [0, 1, 1]]
    assert read_matrix(pd.DataFrame(numbers)).sha256 == read_matrix(numbers).sha256
    assert read_matrix(pd.DataFrame(numbers, columns=["qid", "docid", "rel"])).shape == (2, 2)


def test_a_pivot_table_needs_blank():
    table = FRAME.pivot(index="query_id", columns="doc_id", values="relevance")
    with pytest.raises(InputError, match="--blank"):
        read_matrix(table)
    assert parts(read_matrix(table, blank=0)) == (ONES, IDS)


def test_a_run_is_no_qrels():
    with pytest.raises(InputError, match="run"):
        read_matrix([ir_measures.ScoredDoc("a", "x", 9.5)])


def test_a_data_set_of_ir_datasets(cli, qrels, tmp_path, monkeypatch):
    monkeypatch.setenv("IR_DATASETS_HOME", str(tmp_path / "home"))
    import ir_datasets

    judged = ir_datasets.formats.TrecQrels(ir_datasets.util.LocalDownload(tmp_path / qrels), {})
    ir_datasets.registry.register("local/test", dataset := ir_datasets.Dataset(judged))
    ir_datasets.registry.register("local", ir_datasets.Dataset())
    assert parts(read_matrix(dataset)) == parts(read_matrix(dataset.qrels_iter())) == (ONES, IDS)
    assert cli("rank", "irds:local/test", "--min-grade", 2).status == 0
    assert cli("verify", "local-test.rank.cert.npz", "--matrix", "irds:local/test").status == 0
    assert "no qrels" in cli("info", "irds:local").err and "no data set" in cli("info", "irds:local/absent").err


def test_a_missing_extra_gets_the_install_command(cli, monkeypatch):
    FRAME.to_excel("qrels.xlsx")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    assert "needs openpyxl; install it with pip install '.[formats]'" in cli("info", "qrels.xlsx").err


def test_standard_input(cli, qrels, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(QRELS.encode()))))
    assert "Read standard input as TREC qrels" in cli("rank", "-").err
    assert cli("verify", "stdin.rank.cert.npz", "--matrix", qrels).status == 0


def test_a_beir_folder(cli):
    Path("set/qrels").mkdir(parents=True)
    FRAME.to_csv("set/qrels/test.tsv", sep="\t", index=False)
    assert parts(read_matrix("set")) == (ONES, IDS)
    FRAME[:2].to_csv("set/qrels/dev.tsv.gz", sep="\t", index=False)
    assert "('dev', 'test'); pick one with --key" in cli("info", "set").err
    assert read_matrix("set", key="dev").shape == (1, 2)
    assert "also the input" in cli("rank", "set", "--key", "dev", "-o", "set/qrels/test.tsv").err


@pytest.mark.slow
@pytest.mark.parametrize(
    "content",
    [
        saved(np.savez, **csr_parts(ONES, "adj_"), **csr_parts(np.eye(3), "attr_"), names=np.array([{}])),
        saved(scipy.io.savemat, {"adj": ONES, "attr": np.eye(3), "name": "text"}),
        matlab_73(adj=ONES, attr=np.eye(3)),
    ],
    ids=["npz", "MATLAB", "MATLAB 7.3"],
)
def test_key(cli, content):
    Path("both").write_bytes(content)
    assert "('adj', 'attr'); pick one with --key" in cli("info", "both").err
    assert read_matrix("both", key="adj").positives.toarray().tolist() == ONES


def test_the_only_binary_matrix_is_taken_with_a_note(cli):
    np.savez("set.npz", features=np.full((3, 5), 0.5), labels=ONES)
    assert "(array 'labels'); it is the only 0/1 matrix among 'features', 'labels'" in cli("info", "set.npz").err


def test_min_grade(qrels):
    assert parts(read_matrix(qrels, min_grade=2)) == ([[1, 0, 0], [0, 1, 0], [0, 0, 1]], IDS)
    assert read_matrix(qrels, min_grade=0).positives.nnz == len(TRIPLES)
    assert read_matrix(np.float32([[0.7, 0.6]]), min_grade=0.7).positives.toarray().tolist() == [[1, 0]]


def test_graph_and_transpose(cli):
    Path("edges").write_text("b a\nc b\nb d\n")
    nodes, adjacency = tuple("bacd"), [[0, 1, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0]]
    assert parts(read_matrix("edges", graph=True)) == (adjacency, (nodes, nodes))
    assert parts(read_matrix("edges", transpose=True)) == ([[1, 0], [0, 1], [1, 0]], (tuple("abd"), tuple("bc")))


@pytest.mark.parametrize(
    "corpus",
    [
        b"z\nnew, one\nx\ny\n",
        b'z\tsome "text\nnew, one\t\nx\tid\ny\t.\n',
        b"Passages of a study\nz\t1\nnew, one\t2\nx\t3\ny\t4\n",
        b'id\ttext\nz\t"opens\nnew, one\tmore\nx\tends"\n',
        b"# by hand\n```\nz\nnew, one\nx\ny\n```\n",
        b'"z"\t"a"\n"new, one"\t""\n"x"\t""\n',
        b"sep=;\nOur corpus;\n;\n_id;text\nz;a\nnew, one;b\nx;\n",
        b'doc_id,text\nz,"two\nlines"\n"new, one",\nx,\ny,\n',
        gzip.compress(
            "".join(json.dumps({"text": "", "_id": name}) + "\n" for name in ("z", "new, one", "x")).encode()
        ),
        pd.DataFrame({"title": "", "_id": ["z", "new, one", "x", "y"]}).to_parquet(),
    ],
    ids=["ids", "TSV", "title", "stray quotes", "fenced", "quoted", "titled", "CSV", "JSONL", "Parquet"],
)
def test_corpus(qrels, corpus):
    Path("corpus").write_bytes(corpus)
    assert parts(read_matrix(qrels, corpus="corpus")) == ([[*row, 0] for row in ONES], (IDS[0], (*IDS[1], "new, one")))


def test_corpus_size():
    assert read_matrix({"a": ["unjudged-1"]}, corpus_size=3).document_ids == ("unjudged-1", "unjudged-2", "unjudged-3")
    assert read_matrix(ONES, corpus_size=5).shape == (3, 5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--format", "yaml"], "may be xlsx"),
        (["--format", "npz"], "damaged"),
        (["--key", "A"], "does not apply"),
        (["--columns", "1"], "QUERY,DOCUMENT"),
        (["--columns", "1,9"], "4 columns"),
        (["--blank", "1"], "--blank needs 0"),
        (["--min-grade", "nan"], "finite"),
        (["--corpus-size", 2], "has 3 documents"),
        (["--corpus-size", 10**12], "limit"),
        (["--corpus", "absent"], "absent: cannot read"),
        (["--corpus", "other"], "none of its documents"),
        (["--corpus", "other", "--corpus-size", 9], "either"),
        (["--corpus", "other", "-o", "other"], "also the input"),
    ],
)
def test_a_bad_option(cli, qrels, options, cause):
    Path("other").write_text("u\nv\n")
    outcome = cli("rank", qrels, *options)
    assert outcome.status == 2 and outcome.err.count("\n") == 1 and cause in outcome.err


def test_the_certificate_records_the_options_and_verify_uses_them(cli, qrels):
    made = cli("rank", qrels, "--min-grade", 2, "--transpose", "--corpus-size", 5, "-o", "c.npz")
    assert "as TREC qrels, with --min-grade 2 --transpose --corpus-size 5;" in made.err.splitlines()[0]
    recorded = certify.verify("c.npz", qrels).record["reading"]["options"]
    assert recorded == {"min_grade": 2, "transpose": True, "corpus_size": 5}

    matrix = read_matrix(qrels, **recorded)
    certificate = certify.sign_rank(matrix)
    assert certificate.record["reading"]["options"] == recorded
    certificate.save("again.npz")
    assert certify.verify("again.npz", qrels) and certify.verify("again.npz", matrix.positives)


def test_a_recorded_corpus_is_never_opened(qrels):
    Path("corpus").write_text("w\nx\ny\nz\n")
    reading = read(qrels, corpus="corpus")
    Path("corpus").write_text("x\nanother\n")
    again = read_as_recorded(qrels, reading.record(), reading.matrix).matrix
    assert parts(again) == parts(reading.matrix) and again.shape == (3, 4)


@pytest.mark.parametrize(
    "options", [[], {"path": "x"}, {"columns": 3}, {"min_grade": 10**400}, {"corpus_size": 10**9}, {"graph": "\x1b"}]
)
def test_a_strange_record_is_refused(cli, qrels, options):
    cli("rank", qrels, "-o", "c.npz")
    forgery = Forgery("c.npz")
    forgery.manifest["record"]["reading"]["options"] = options
    outcome = cli("verify", forgery.write("strange.npz"), "--matrix", qrels)
    assert outcome.status == 2 and "record" in outcome.err and outcome.err.strip().isprintable()


def test_info(cli):
    Path("m").write_text("a 0 x 2\na 0 x 1\na 0 y 1\nb 0 x 1\nb 0 y 1\nc 0 z 1\nd 0 w 1\nd 0 v 0\ne 0 v 0\n")
    found = cli("info", "m", "--json").json["structure"]
    assert found["grades"]["counts"] == {"0": 2, "1": 6, "2": 1} and found["repeated_judgements"] == 1
    assert list(found["queries"].values()) == [0, 1, 2, 1, 1, 0]
    assert (found["blocks"], found["merged_shape"]) == ({"count": 3, "largest": [2, 2]}, [4, 4])
    text = cli("info", "m").text
    assert "Grades: 0 (2 times), 1 (6 times), 2 (1 time)." in text and "the largest of 2 queries x 2 documents" in text
