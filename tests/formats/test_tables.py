"""Text, workbooks and JSON, as people save them."""

import datetime
import json

import pandas as pd
import pytest
from writers import workbook

from certify import InputError

ONES = [[1, 0, 1], [0, 1, 0]]
PLAIN = (("a", "b"), ("x", "y", "z"))
NO_IDS = (None, None)
WIDE = [[1, 0, 1, 0, 0], [0, 1, 0, 0, 1], [1, 1, 0, 1, 0]]


def parts(reading):
    matrix = reading.matrix
    return matrix.positives.toarray().tolist(), (matrix.query_ids, matrix.document_ids)


@pytest.mark.parametrize(
    "content",
    [
        "a x\nb y\na z\n",
        "Source,Target\na,x\nb,y\na,z\n",
        "# a graph\n# From\tTo\na\tx\nb\ty\na\tz\n",
        "a, x, 1\nb, y, 1\na, z, 2\n",
        "Three word title\na\tx\t1\nb\ty\t1\na\tz\t1\n",
        "a|x|1\nb|y|1\na|z|1\n",
        "a 0 x 0,5\nb 0 y 1,0\na 0 z 2,5\n",
        "a\t\t0\tx\t1\nb\t\t0\ty\t1\na\t\t0\tz\t1\n",
        "a 0 x\t1\nb 0 y\t1\na 0 z\t1\n",
        "# document query grade\nx a 1\ny b 1\nz a 1\n",
        "My judgements\na,x,TRUE\nb,y,true\na,z,True\nb,z,FALSE\n",
        "item,user,plays\nx,a,900\ny,b,80\nz,a,7\n",
        '{"0": {"qid": "a", "docno": "x"}, "1": {"qid": "b", "docno": "y"}, "2": {"qid": "a", "docno": "z"}}',
        '{"qid": ["a", "b", "a"], "doc_ids": [["x"], ["y"], ["z"]]}',
        "| query | doc |\n|---|---|\n| a | x |\n| b | y |\n| a | z |\n",
        "who,what,stars\na,x,5\nb,y,4\na,z,1\n",
        "userId,movieId,rating,timestamp\na,x,5,99\nb,y,4,98\na,z,1,97\n",
        ',qid,docid,rel,text\n0,a,x,1,"two\n\nlines"\n1,b,y,1,\n2,a,z,1,5" wide\n',
        ";;;\n;a;x;1\n;b;y;1\n;a;z;1\n",
        "name,x,y,z\na,1,0,1\nb,0,1,0\n",
        ",x,y,z,\na,2,0,1,\nb,0,3,0,\n",
        "x y z\na 1 0 1\nb 0 1 0\n",
        "Year;2024;;\nsep=;\n\n ; x ; y ; z \n a ; 1,0 ; 0,0 ; 1,0 \n;;;\n b ; 0 ; 1 ; 0 \n",
        "Birds of the islands\nname\tx\ty\tz\na\tTRUE\tFALSE\tTRUE\nb\tFALSE\tTRUE\tFALSE\n".encode("utf-16"),
        workbook(
            empty=[],
            birds=[["Birds"], [], [None, None, "x", "y", "z"], [None, "a", True, False, 1.0], [None, "b", 0, 1, 0]],
        ),
        workbook(about=[["Made in 2024"]], pairs=[["a", "x"], ["b", "y"], ["a", "z"]]),
        '{"a": {"x": 1, "y": 0, "z": 1}, "b": ["y"]}',
        '{"a": {"x": 1, "x": 0}, "b": {"y": 1}, "a": {"z": 1}}',
        '{"qrels": {"a": ["x"], "b": ["y"], "a": ["z"]}}',
        '[\n["a", "x", 1],\n["b", "y", 1],\n["a", "z", 1]\n]',
        '{"qid": ["a", "b", "a"], "docid": ["x", "y", "z"], "rel": [1, 1, 1]}',
        pd.DataFrame({"qid": list("aba"), "pid": list("xyz")}, index=[7, 3, 5]).set_index("qid").to_parquet(),
    ],
    ids=lambda content: "workbook" if content[:2] == b"PK" else repr(content[:24]),  # a zip file holds the time
)
def test_forms_of_one_matrix(reading, content):
    assert parts(reading(content)) == (ONES, PLAIN)


@pytest.mark.parametrize(
    ("content", "entries", "ids"),
    [
        ("1 0 1\n0 1 0\n", ONES, NO_IDS),
        ("1,0 0,0 1,0\n0,0 1,0 0,0\n", ONES, NO_IDS),
        ("% signs\n+1 -1 1\n-1 1 \N{MINUS SIGN}1\n", ONES, NO_IDS),
        ("1,0,1,0,0,\n0,1,0,0,1,\n1,1,0,1,0,\n", WIDE, NO_IDS),
        ("d1,d2\n0,1\n1,1\n", [[0, 1], [1, 1]], (None, ("d1", "d2"))),
        ("31 8 270\n1 0 1\n0 1 0\n", ONES, (None, ("31", "8", "270"))),
        ("\td 1\td 2\nq 1\t0\t1\nq 2\t1\t1\n", [[0, 1], [1, 1]], (("q 1", "q 2"), ("d 1", "d 2"))),
        ("1,0 0,0\n1,0 1,0\n", [[1, 0], [1, 1]], NO_IDS),
        ("1,0;0,0\n1,0;1,0\n", [[1, 0], [1, 1]], NO_IDS),
        ("1\n0\n", [[1], [0]], NO_IDS),
        ("name,height,weight\na,1,0\nb,1,1\n", [[1, 0], [1, 1]], (("a", "b"), ("height", "weight"))),
        ("1,101,85\n2,102,70\n1,103,90\n", ONES, (("1", "2"), ("101", "102", "103"))),
        ("x,y,z\n1,0,1\n0,1,0\n", ONES, (None, PLAIN[1])),
        (pd.DataFrame(ONES).to_csv(), ONES, (("0", "1"), ("0", "1", "2"))),
        (pd.DataFrame(WIDE).to_csv(index=False), WIDE, (None, tuple("01234"))),
        (pd.DataFrame(WIDE).to_csv(header=False), WIDE, (tuple("012"), None)),
        ("query,17,4,230\n31,1,0,1\n8,0,1,0\n", ONES, (("31", "8"), ("17", "4", "230"))),
        ("a 1 0 1 0 0\nb 0 1 0 0 1\nc 1 1 0 1 0\n", WIDE, (tuple("abc"), None)),
        ("2 0 1 0 0\n0 3 0 0 1\n1 2 0 3 0\n", WIDE, NO_IDS),
        ("citing,cited\n35,7\n8,9\n35,4\n", ONES, (("35", "8"), ("7", "9", "4"))),
        ("0 0 1\n1 1 1\n0 2 1\n", ONES, (("0", "1"), ("0", "1", "2"))),
        ("q 1,doc 1,1\nq 2,doc 2,1\nq 1,doc 3,1\n", ONES, (("q 1", "q 2"), ("doc 1", "doc 2", "doc 3"))),
        ("#a 0 x 1\n%b 0 y 1\n#a 0 z 1\n", ONES, (("#a", "%b"), PLAIN[1])),
        ("{}\tx\t1\n[[1]]\ty\t1\n{}\tz\t1\n", ONES, (("{}", "[[1]]"), PLAIN[1])),
        ("# labels\n3,9 1:0.5\n 2:1 # none\n9, 1 1:2\n", [[1, 1, 0], [0, 0, 0], [0, 1, 1]], (None, ("3", "9", "1"))),
        ("3 9 3\n0,2 4:1\n\n1\n", [ONES[0], [0, 0, 0], ONES[1]], NO_IDS),
        ("2 3\n0:1 1:0 2:1\n1:1.0\n", ONES, NO_IDS),
        ("%%MatrixMarket matrix array real general\n2 3\n1\n0\n0\n1\n1\n0", ONES, NO_IDS),
        ("%%matrixmarket MATRIX array integer symmetric\r\n2 2\r\n0\r\n1\r\n1\r\n", [[0, 1], [1, 1]], NO_IDS),
        ("%%MatrixMarket matrix coordinate real skew-symmetric\n2 2 1\n2 1 -2\n", [[0, 1], [0, 0]], NO_IDS),
    ],
)
def test_names_are_told_from_entries(reading, content, entries, ids):
    assert parts(reading(content)) == (entries, ids)


@pytest.mark.parametrize(
    ("content", "shapes"),
    [
        ("a,1,0\nb,0,1\nc,1,0\n", {"dense": (3, 2), "qrels": (3, 2)}),
        ("n,x,y\na,2,0\nb,2,3\n", {"dense": (2, 2), "qrels": (2, 1)}),
        ("0.5 0.2 0.0\n0.1 0.0 0.9\n", {"dense": (2, 3), "qrels": (2, 2)}),
        ("7 2 0 1 0\n9 0 3 0 1\n", {"dense-named": (2, 4), "dense-bare": (2, 5)}),
    ],
)
def test_two_readings_are_both_named_and_both_work(reading, content, shapes):
    with pytest.raises(InputError) as refusal:
        reading(content)
    for format, shape in shapes.items():
        assert f"--format {format}" in str(refusal.value)
        assert reading(content, format=format).matrix.shape == shape


@pytest.mark.parametrize(
    ("content", "mention", "options"),
    [
        (",x,y,z\na,1,,1\nb,,1,\n", r"line 2, column 3 \('y'\).*--blank", {"blank": 0}),
        ("qid,docid,rel\na,x,1\na,y,\nb,y,1\na,z,1\n", "line 3.*--blank", {"blank": "zero"}),
        ("query,doc,my_label\na,x,1\nb,y,1\na,z,1\n", "--columns", {"columns": "Query,DOC,my label"}),
        ("item,who,n\nx,a,1\ny,b,1\nz,a,1\n", "--columns", {"columns": [2, 1, 3]}),
        ("qid,docid,rank,score\na,x,1,9\nb,y,1,8\na,z,2,7\n", "run", {"columns": "qid,docid"}),
        ('{"u": "a", "v": "x"}\n{"u": "b", "v": "y"}\n{"v": "z", "u": "a"}\n', "--columns", {"columns": "u,v"}),
        (
            json.dumps({"dev": {"a": ["x"]}, "test": {"a": {"x": 1, "y": 0, "z": 1}, "b": ["y"]}}),
            "--key",
            {"key": "test"},
        ),
        (workbook(one=[[1]], two=[["a", "x"], ["b", "y"], ["a", "z"]]), "'one', 'two'.*--key", {"key": "two"}),
    ],
    ids=range(8),
)
def test_a_refusal_names_the_option_that_settles_it(reading, content, mention, options):
    with pytest.raises(InputError, match=mention):
        reading(content)
    assert parts(reading(content, **options)) == (ONES, PLAIN)


def test_a_header_among_the_rows_of_parquet(reading):
    rows = [["My judgements", "", ""], ["qid", "docid", "rel"], ["a", "x", "1"], ["b", "y", "1"], ["a", "z", "1"]]
    assert parts(reading(pd.DataFrame(rows, columns=list("ABC")).to_parquet())) == (ONES, PLAIN)


def test_pairs_followed_by_zeros(reading):
    content = "  1   28\t0\t0.0\n  2   35\t0\t0.0\n  1   41\t0\t0.0\n"
    with pytest.raises(InputError, match="--columns 1,2"):
        reading(content)
    assert parts(reading(content, columns="1,2")) == (ONES, (("1", "2"), ("28", "35", "41")))


def test_blanks_in_a_matrix_without_names_keep_its_shape(reading):
    assert parts(reading(",1,,\n,,1,\n", blank=0)) == ([[0, 1, 0, 0], [0, 0, 1, 0]], NO_IDS)


MARKET = "%%MatrixMarket matrix coordinate pattern general\n"
REFUSED = [
    ("a x\nb\nc z\n", "line 2: expected 2 columns"),
    ("source,target\na,x,2\na,y,1\n", "line 2: expected 2 columns"),
    ('qid,docid,rel\n"a,x,1\nb,y,1\nc",z,1\n', "line 2: .* whole rows up to line 4"),
    ("x,7,y\na,0,0,1,1\nb,1,0,1,1\n", "line 1: expected 5 columns"),
    ("17\n35\n", "none of the standard forms"),
    ("1 0 28 1 9.5 bm25\n", "TREC run"),
    ("\t501\t1\n11\t502\t1\n", "line 1: an id is empty"),
    ("a 0 x\nb 0 y 1\nc 0 z 1\n", "line 1"),
    ("q1 d1 high\nq2 d2 1\nq3 d2 1\n", "line 1"),
    ("196 242 3 17\n186 302 3 58\n", "--columns 1,2,3"),
    ("1 0 1 0 1\n0 1 0 1\n1 1 0 0 1\n", "line 2: expected 5 columns"),
    ("1,0,1,0,1\n0,1,?,1,0\n", r"line 2, column 3: the grade '\?'"),
    (",x,x\na,1,0\n", "2 columns named 'x'"),
    (",x,y,Total\na,1,1,2\nb,0,1,1\n", "sums"),
    ('qid,docid,rel\n"a,x,1\nb,y,1\n"c,z,1\n', "line 2: a quoted cell"),
    (workbook(one=[["qid", "docid", "rel"], ["a", datetime.date(2024, 3, 1), 1]]), "row 2: the id datetime"),
    (pd.DataFrame({"qid": ["a"], "docid": ["x"], "rel": [[1]]}).to_parquet(), "row 1: the grade"),
    ('{"a": {"x": 1},\n "b": {"y" 1}}', "line 2, column 12"),
    ('{"qid": ["a", "b"], "docid": ["x"], "rel": [1, 1]}', "same rows"),
    (MARKET + "2 2 1\n1 1\n2 2\n", "promises 1 entries, and it holds 2"),
    (MARKET + "2 2 1\n0 1\n", "line 3: the entry is outside"),
    (MARKET + "2 2 1\n1 1 5\n", "line 3: expected 2 numbers"),
    (MARKET.replace("pattern", "complex") + "1 1 1\n1 1 1 1\n", "real numbers"),
    ("3 1 2\n0 0:1\n1 0:1\n", "promises 3 rows"),
    ("1 1 2\n0,2 0:1\n", "line 2: the header allows labels from 0 to 1"),
    ("1 1:1\n2 1:1\ntwo 1:1\n", "line 3: expected labels"),
    (b"BZh91AY&SY", "unpack it first"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_a_bad_table(reading, content, cause):
    with pytest.raises(InputError, match=cause):
        reading(content)


@pytest.mark.parametrize("between", [0, 1, 200])
def test_stray_quotes_in_a_tsv_are_text(reading, between):
    queries = ["plain", '"long coat', *(f"hat {n}" for n in range(between)), 'monitor 27"', '"Ebb" and flow', '"open']
    content = "query\tdoc_id\tlabel\n" + "".join(f"{query}\td\t1\n" for query in queries)
    assert reading(content).matrix.query_ids == tuple(queries)


def test_baskets_are_parted_by_their_commas(reading):
    matrix = reading("rye bread\ngreen tea,salt; coarse\njam,rye bread\n", format="sets").matrix
    assert matrix.document_ids == ("rye bread", "green tea", "salt; coarse", "jam")
    with pytest.raises(InputError, match=r"--separator comma.*--separator space"):
        reading("python c++ a,b\njava go\nrust go\n", format="sets")


@pytest.mark.parametrize(
    ("colon", "comma", "format"), [(":", ", ", None), (":", ",", "lists"), ("", ", ", "lists"), ("", ",", "lists")]
)
def test_lists_as_people_type_them(reading, colon, comma, format):
    content = f"q1{colon} d1{comma}d2\nq2{colon} d3{comma}d2{comma}d1\n"
    assert parts(reading(content, format=format)) == ([[1, 1, 0], [1, 1, 1]], (("q1", "q2"), ("d1", "d2", "d3")))


@pytest.mark.parametrize(
    "negatives",
    [{"bm25": ["y"], "dense": ["z"]}, {"bm25": {"y": 9.5}, "dense": "z"}, {"bm25": [{"pid": "y"}, {"pid": "z"}]}],
)
def test_negatives_may_be_grouped_by_their_miner(reading, negatives):
    assert parts(reading(json.dumps({"qid": "a", "pos": ["x"], "neg": negatives}))) == ([[1, 0, 0]], (("a",), PLAIN[1]))


def test_a_field_that_comes_late_is_read(reading):
    lines = [{"qid": "a", "pos": ["x"]}] * 150 + [{"qid": "b", "pos": ["y"], "neg": ["z"]}]
    assert reading("\n".join(map(json.dumps, lines))).matrix.document_ids == PLAIN[1]


def test_every_line_that_is_left_out_gets_a_note(reading):
    notes = reading("Judgements\nqid,docid,rel\na,x,1\n# checked\n# twice\nqid,docid,rel\nb,y,1\n").notes
    assert sorted(note[note.index("(") :] for note in notes) == ["(line 1)", "(line 4 and 1 more)", "(line 6)"]
