"""Vector files as people have them are read alike, and a bad one is named."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import save_file

from certify import InputError
from certify.proof.audit.corpus import widened
from certify.vectors import QUERIES, arrow, read_vectors

VALUES = np.array([[1, -2, 3], [4, 5, -6], [-7, 8, 96], [0, 1, 0]], dtype=np.float32)  # exact in every type
IDS = ("007", "a b", "=1", "é")


def save_parquet(path, values=VALUES, ids=IDS):
    pq.write_table(pa.table({"_id": list(ids), "text": ["words"] * len(ids), "emb": list(values)}), path)


WRITERS = {
    "npz": lambda path, values: np.savez(path, ids=np.array(IDS), embeddings=values.numpy()),
    "safetensors": lambda path, values: save_file({"weight": values}, path, {"ids": json.dumps(IDS)}),
    "pt": lambda path, values: torch.save({"embeddings": values, "ids": list(IDS)}, path),
    "pth": lambda path, values: torch.save(dict(zip(IDS, values, strict=True)), path),
    "parquet": lambda path, values: save_parquet(path, values.numpy()),
}


@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [(suffix, dtype) for suffix in WRITERS for dtype in ("float64", "float32", "float16", "int8")]
    + [(suffix, "bfloat16") for suffix in ("safetensors", "pt", "pth")],
)
def test_every_format_and_type_gives_the_same_vectors(tmp_path, monkeypatch, suffix, dtype):
    monkeypatch.setattr(arrow, "BATCH", 3)
    values = torch.from_numpy(VALUES).to(getattr(torch, dtype))
    WRITERS[suffix](path := tmp_path / f"v.{suffix}", values)
    corpus = read_vectors(path)
    assert corpus.ids == IDS and (widened(corpus.vectors) == VALUES).all()
    assert corpus.vectors.itemsize == values.element_size() and corpus.sha256 == read_vectors(values, IDS).sha256


def test_npy_is_memory_mapped_in_any_order(tmp_path):
    for number, values in enumerate((VALUES, np.asfortranarray(VALUES), VALUES.astype(">f4"))):
        np.save(path := tmp_path / f"{number}.npy", values)
        assert read_vectors(path).sha256 == read_vectors(VALUES).sha256
    assert isinstance(read_vectors(tmp_path / "0.npy").vectors.base, np.memmap)


def test_shards_join_in_the_order_of_their_numbers(tmp_path):
    for number, rows in ((10, slice(3, 4)), (2, slice(1, 3)), (1, slice(0, 1))):
        save_parquet(tmp_path / f"part-{number}.parquet", VALUES[rows], IDS[rows])
    (tmp_path / "README.md").write_text("not a shard")
    corpus = read_vectors(tmp_path)
    assert corpus.ids == IDS and (corpus.vectors == VALUES).all()
    np.save(tmp_path / "ids.npy", np.arange(4))
    assert read_vectors(tmp_path, tmp_path / "ids.npy").ids == ("0", "1", "2", "3")
    np.savez(tmp_path / "part-11.npz", embeddings=VALUES[:, :2])
    with pytest.raises(InputError, match=r"part-11\.npz: it holds float32 vectors of 2 dimensions"):
        read_vectors(tmp_path, tmp_path / "ids.npy")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ids.txt", "\ufeff007 \r\na b\r\n=1\r\né\r\n\r\n"),
        ("ids.tsv", "id\ttext\n007\tx\na b\ty\n=1\tz\né\t\n"),
        ("ids.csv", 'doc_id,text\n007,"two\nlines"\n"a b",y\n=1,z\né,\n'),
        ("frame.csv", ",id\n0,007\n1,a b\n2,=1\n3,é\n"),
        ("ids.json", json.dumps(IDS, indent=1)),
        ("corpus.jsonl", "".join(json.dumps({"_id": name, "text": ""}) + "\n" for name in IDS)),
    ],
)
def test_id_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_vectors(VALUES, tmp_path / name).ids == IDS


def test_one_file_may_hold_both_sides(tmp_path):
    np.savez(path := tmp_path / "both.npz", queries=VALUES[:1], documents=VALUES, query_ids=["q"], document_ids=IDS)
    assert read_vectors(path).ids == IDS and read_vectors(path, side=QUERIES).ids == ("q",)
    assert read_vectors({"embeddings": [1, 2], "id": [3, 4]}).ids == ("embeddings", "id")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_is_unpickled(tmp_path):
    trap = Trap(tmp_path / "sprung")
    torch.save({"embeddings": trap}, tmp_path / "v.pt")
    np.savez(tmp_path / "v.npz", embeddings=VALUES, ids=np.array([trap] * 4))
    np.save(tmp_path / "v.npy", np.array([[trap]]))
    for name in ("v.pt", "v.npz", "v.npy"):
        with pytest.raises(InputError, match=r"could run code|Python objects"):
            read_vectors(tmp_path / name)
    assert read_vectors(tmp_path / "v.npz", IDS).ids == IDS and not trap.path.exists()


@pytest.mark.parametrize("suffix", [*WRITERS, "npy"])
@pytest.mark.parametrize("kept", [0, 0.5, 0.97])
def test_a_file_that_is_cut_short(tmp_path, suffix, kept):
    WRITERS.get(suffix, np.save)(path := tmp_path / f"v.{suffix}", torch.from_numpy(VALUES))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"^.*v\.{suffix}: .*$"):
        read_vectors(path)


@pytest.mark.parametrize(
    ("source", "ids", "message"),
    [
        (VALUES, IDS[:3], "3 ids for 4 vectors"),
        (VALUES, ["a", "b", "a", "c"], "'a' names more than one"),
        (VALUES, [1.5, 2, 3, 4], "neither text nor a whole number"),
        (VALUES[0], None, "a row for each vector"),
        (VALUES.astype(np.uint8), None, "uint8"),
        (VALUES.astype(complex), None, "not complex128"),
        ([[1, 2], [3]], None, "rows of one length"),
        ({"first": VALUES, "second": VALUES}, None, "'first', 'second'"),
        ("missing.npy", None, "missing.npy: cannot read"),
        (__file__, None, "vectors are read from"),
    ],
)
def test_bad_vectors_are_named(source, ids, message):
    with pytest.raises(InputError, match=message):
        read_vectors(source, ids)


def test_ragged_parquet(tmp_path):
    save_parquet(path := tmp_path / "v.parquet", [[1.0, 2], [3.0], [4.0, 5], [6.0, 7]])
    with pytest.raises(InputError, match="row 1 has 1 numbers"):
        read_vectors(path)
