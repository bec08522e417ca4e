"""Texts are found by id, in the files that retrieval tasks come in."""

import gzip

import pandas as pd
import pytest

from certify import InputError
from certify.formats.corpora import texts_of

FRAME = pd.DataFrame({"_id": ["007", "2", "3"], "title": ["Tides", "", ""], "text": ['"Ebb", é', "a\nb", "other"]})
TEXTS = {"2": "a\nb", "007": 'Tides "Ebb", é'}


@pytest.mark.parametrize(
    "write",
    [
        lambda path: FRAME.to_json(path, orient="records", lines=True),
        lambda path: FRAME.to_csv(path, sep="\t", index=False, encoding="utf-16"),
        lambda path: FRAME.rename(columns=str.upper).to_csv(path, lineterminator="\r\n", encoding="utf-8-sig"),
        lambda path: FRAME.set_index("_id").to_parquet(path),
        lambda path: pd.Series(TEXTS).to_csv(path, sep="\t", header=False),
    ],
)
def test_files_that_pandas_wrote(tmp_path, write):
    write(path := tmp_path / "texts")
    assert list(texts_of(path, ["2", "007"], "document").items()) == list(TEXTS.items())


@pytest.mark.parametrize("header", ["", "qid\tquery\r\n"])
@pytest.mark.parametrize("texts", [('"Ebb" and flow', "# a, b"), ('"opens', 'closes"')])
def test_ms_marco_does_not_quote(tmp_path, header, texts):
    content = f"{header}1\t{texts[0]} \r\n\r\n2\t{texts[1]}"
    (path := tmp_path / "queries.tsv.gz").write_bytes(gzip.compress(content.encode()))
    assert texts_of(str(path), {"1", "2"}, "query") == {"1": texts[0], "2": texts[1]}


def test_a_dict():
    source = {1: "one", "2": {"title": "Two", "text": "words"}, "3": None}
    assert texts_of(source, ["1", "2"], "document") == {"1": "one", "2": "Two words"}
    with pytest.raises(InputError, match="the query texts: '3': expected a text, and found None"):
        texts_of(source, ["3"], "query")
    with pytest.raises(InputError, match="a file or a dict by id, and not of type list"):
        texts_of(["one"], ["1"], "query")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("b\tx\n", "no text for the document 'a'"),
        ("a\tx\na\ty\n", "line 2: the document 'a' has a second, different text"),
        ("a some words\n", "line 1: expected an id, a tab and a text"),
        ("a\turl\ttitle\tbody\n", "or a header that names"),
        ("id\turl\na\tx\n", "line 2: .* found 'id', 'url'"),
        ("id,text\na,one, two\n", "line 2: expected 2 columns, and found 3"),
        ('id,text\na,"open\n', "a quoted cell does not end"),
        ('{"_id": "a", "text": "x"}\n{"_id": "b"}\n', "line 2: expected one field"),
        ('{"_id": "a", "text": "x', "line 1, column 22: the JSON is broken"),
        ("PAR1 cut short", "Parquet file is damaged"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    (path := tmp_path / "corpus").write_text(content)
    with pytest.raises(InputError, match=f"corpus: .*{message}"):
        texts_of(path, ["a"], "document")
