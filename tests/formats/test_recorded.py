"""A certificate records how its file was read, and `verify --matrix` reads it that way again."""

import json
from pathlib import Path

import pytest
from helpers import Forgery

import certify
from certify.formats import read

WEIGHTS = "a x 0.3\na y 0.8\nb y 0.6\nb z 0.1\nc x 0.7\n"
COUNTS = "ann\tx\t4100\nann\ty\t320\nbob\ty\t990\n"
RISING = "a x 0.1\na y 0.4\na z 0.9\nb z 0.2\nb x 0.3\nb y 0.7\n"
LOWEST = ["the positives are each query's lowest 1"]

# Files that need an option, each with that option and with the record of release 02d62e7, which needed none.
STORED = [
    (WEIGHTS, {"format": "qrels"}, {"format": "TREC qrels"}),
    (COUNTS, {"columns": "1,2,3"}, {"format": "BEIR TSV"}),
    ("V1\tV2\tV3\n" + COUNTS, {"columns": "1,2,3"}, {"format": "BEIR TSV (columns 'V1', 'V2', 'V3')"}),
    ("0,1\n2,0\n1,2\n", {"header": False}, {"format": "pairs, separated by commas"}),
    (
        "a x 0\nb y 400\na z 900\n",
        {"columns": "1,2"},
        {"format": "pairs with a time, separated by spaces (columns 1, 2)"},
    ),
    ('{"a": {"x": 0.3, "y": 0.8}, "b": {"y": 0.6, "z": 0.1}}', {"format": "qrels"}, {"format": "nested JSON"}),
    (RISING, {"format": "distances", "top_k": 1}, {"format": "TREC qrels", "notes": LOWEST, "options": {"top_k": 1}}),
]


def certified(content, options, record=None):
    Path("m").write_text(content)
    certify.sign_rank(certify.read_matrix("m", **options)).save("made.npz")
    forgery = Forgery("made.npz")
    if record:
        forgery.manifest["record"]["reading"] = {"source": "m", "notes": [], "options": {}} | record
    return forgery.write("c.npz")


@pytest.mark.parametrize(("content", "options", "record"), STORED)
def test_the_format_of_a_stored_certificate_picks_the_reading(cli, content, options, record):
    outcome = cli("verify", certified(content, options, record), "--matrix", "m")
    assert outcome.status == 0 and "about the matrix in m, read with --" in outcome.text
    Path("m").write_text(content.replace("x", "w").replace("2,0", "2,7"))
    assert cli("verify", "c.npz", "--matrix", "m").status == 1


def test_another_format_does_not(cli):
    assert (
        cli("verify", certified(WEIGHTS, {"format": "qrels"}, {"format": "sparse .npz"}), "--matrix", "m").status == 2
    )


@pytest.mark.parametrize(
    ("content", "resolved"),
    [
        ("a 0 x 1\nb 0 y 1\n", {"columns": ["1", "3", "4"], "header": False, "separator": "space"}),
        (";;who;what\n;;q1;d1\n;;q2;d2\n", {"columns": ["3", "4"], "header": True, "separator": "semicolon"}),
        ("qid,docid\na,x\nb,y\n", {"header": True, "separator": "comma"}),
        ("n\tx\ty\na\t1\t0\nb\t0\t1\n", {"format": "dense-named", "header": True, "separator": "tab"}),
        ("q1 d1\nq2 d2 d3\nq3 d1 d2 d4\n", {"format": "lists", "header": False, "separator": "space"}),
    ],
)
def test_the_resolved_reading_is_a_set_of_options(cli, content, resolved):
    record = certify.verify(certified(content, {})).record["reading"]
    assert (record["resolved"], record["options"]) == (resolved, {})
    assert read("m", **resolved).matrix.digests == read("m").matrix.digests
    assert "read with" not in cli("verify", "c.npz", "--matrix", "m").text


def test_the_resolved_reading_serves_where_the_rules_do_not(cli):
    resolved = {"columns": ["1", "2", "3"], "header": False, "separator": "tab"}
    outcome = cli("verify", certified(COUNTS, {"format": "qrels"}, {"resolved": resolved}), "--matrix", "m")
    assert outcome.status == 0 and "read with --columns 1,2,3 --separator tab --no-header" in outcome.text
    assert certify.verify("c.npz", "m").record["reading"]["options"] == resolved


def test_the_matrix_may_be_saved_in_another_form(cli):
    Path("other").write_text(json.dumps({"a": ["x"], "b": ["y"]}))
    assert cli("verify", certified("a 0 x 1\nb 0 y 1\n", {}), "--matrix", "other").status == 0


@pytest.mark.parametrize("resolved", [[], {"columns": 3}, {"corpus": "secret"}, {"min_grade": 2}, {"ignore": "m"}])
def test_a_strange_resolved_reading_is_refused(cli, resolved):
    outcome = cli("verify", certified("a 0 x 1\nb 0 y 1\n", {}, {"resolved": resolved}), "--matrix", "m")
    assert outcome.status == 2 and "record" in outcome.err
