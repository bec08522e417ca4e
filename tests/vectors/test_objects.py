"""What a program may pass for vectors, and what it is told about anything else."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import torch
from scipy import sparse

from certify import InputError
from certify.vectors import QUERIES, read_vectors

VALUES = np.arange(1, 7, dtype=np.float32).reshape(3, 2)
IDS = ("a", "b", "c")
BY_ID = dict(zip(IDS, VALUES, strict=True))


@pytest.mark.parametrize(
    "source",
    [
        {name: row[None] for name, row in BY_ID.items()},
        BY_ID | {"b": VALUES[1:2]},
        {"embeddings": BY_ID, "model": "name"},
        {"Embeddings": VALUES[:, None], "IDs": pa.chunked_array([IDS]), "other": VALUES},
        {name: {"embedding": row, "text": "words"} for name, row in BY_ID.items()},
        [{"id": name, "values": row} for name, row in BY_ID.items()],
    ],
)
def test_dicts_and_records(source):
    assert read_vectors(source).sha256 == read_vectors(VALUES, IDS).sha256


def test_dicts_in_files(tmp_path):
    torch.save({name: torch.tensor(row[None]) for name, row in BY_ID.items()}, tmp_path / "v.pt")
    np.savez(tmp_path / "by-id.npz", **BY_ID)
    np.savez(tmp_path / "texts.npz", X=VALUES, ids=IDS, texts=np.array(IDS, object), years=[1, 2, 3])
    assert {read_vectors(path).sha256 for path in tmp_path.iterdir()} == {read_vectors(VALUES, IDS).sha256}
    sparse.save_npz(tmp_path / "sparse.npz", sparse.csr_array(VALUES))
    with pytest.raises(InputError, match="a sparse matrix"):
        read_vectors(tmp_path / "sparse.npz")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "found None"),
        (3, "the number 3"),
        (["What is a tide?", "Why?"], "strings, such as 'What is a tide\\?'; texts must be encoded"),
        ({"q1": "What is a tide?"}, "texts must be encoded"),
        (np.array(IDS, object), "ids are given apart"),
        ([7, 8, 9], r"shape \(3,\); ids are given apart"),
        (VALUES[0], r"shape \(2,\)"),
        ([], "empty"),
        ({}, "empty"),
        (np.ones((3, 4, 2)), "pool those of tokens"),
        ({name: np.ones((size, 2)) for size, name in enumerate(IDS, 1)}, "'c', one of 3 entries, holds several"),
        ({"a": [1, 2], "b": [1]}, r"row 1 has the shape \(1,\)"),
        ({"embeddings": VALUES[0], "ids": ["a"]}, r"shape \(2,\)"),
        ({"q": {"d": 1}}, "judgements are no vectors"),
        (sparse.csr_array(VALUES), r"a sparse matrix \(csr_array\)"),
        (torch.eye(2).to_sparse(), "a sparse matrix"),
        (torch.nn.Sequential(), r"a model or a function \(Sequential\)"),
        ({"0.weight": VALUES, "1.weight": VALUES}, "a model's weights"),
        (iter(VALUES), "an object of type"),
        ([Path("a.npy")], "a list of paths"),
    ],
)
def test_a_wrong_argument_is_named(source, message):
    with pytest.raises(InputError, match=f"^documents: .*{message}"):
        read_vectors(source)
    with pytest.raises(InputError, match=r"^queries: "):
        read_vectors(source, side=QUERIES)


@pytest.mark.parametrize(
    ("ids", "message"), [(3, "type int"), (set(IDS), "type set"), (VALUES, "such as vectors"), (IDS[:1], "1 ids for 3")]
)
def test_wrong_ids_are_named(ids, message):
    with pytest.raises(InputError, match=f"^document_ids: .*{message}"):
        read_vectors(VALUES, ids)
    with pytest.raises(InputError, match=r"^query_ids: "):
        read_vectors(VALUES, ids, QUERIES)
