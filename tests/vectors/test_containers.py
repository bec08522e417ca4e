"""Each format, as its own library writes it, gives the same vectors; a damaged file gives one line."""

import gzip
import json
import shutil
import sys
from pathlib import Path

import faiss
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from faiss.contrib.vecs_io import bvecs_mmap, fvecs_write
from safetensors.torch import save_file

from certify import InputError
from certify.options import Options
from certify.vectors import QUERIES, arrow, read_vectors

SAMPLES = Path(__file__).parent / "samples"
VALUES = np.array([[1, -2, 3], [4, 5, -6], [-7, 8, 96], [0, 1, 0]], dtype=np.float32)
BYTES = np.array([[0, 255, 3], [128, 5, 6]], dtype=np.uint8)
IDS = ("007", "a b", "=1", "é")
FRAME = pd.DataFrame({"id": IDS, "embedding": list(VALUES)})


def holds(corpus, ids=IDS, values=VALUES):
    return corpus.ids == ids and np.array_equal(corpus.vectors, values)


def is_mapped(array):
    return array is not None and (isinstance(array, np.memmap) or is_mapped(getattr(array, "base", None)))


def save_bin(path, values=VALUES):
    path.write_bytes(np.array(values.shape, "<u4").tobytes() + values.tobytes())


def save_hdf5(path, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("embeddings", data=VALUES, **options)
        file["ids"], file["texts"] = list(IDS), ["words"] * 4


def save_arrow(path, writer=pa.ipc.new_stream):
    source = pa.Table.from_pandas(FRAME)
    with writer(path, source.schema) as file:
        file.write_table(source, max_chunksize=3)


def save_index(path, description="IDMap,Flat"):
    index = faiss.index_factory(3, description, faiss.METRIC_INNER_PRODUCT)
    index.train(VALUES)
    index.add_with_ids(VALUES, np.array([9, 7, 5, 3])) if "IDMap" in description else index.add(VALUES)
    faiss.write_index(index, str(path))


WRITERS = {
    "v.fvecs": (lambda path: fvecs_write(path, VALUES), None),
    "v.FBIN": (save_bin, None),
    "v.i8bin": (lambda path: save_bin(path, VALUES.astype(np.int8)), None),
    "v.h5": (save_hdf5, IDS),
    "v.hdf5": (lambda path: save_hdf5(path, compression="gzip"), IDS),
    "v.arrows": (save_arrow, IDS),
    "v.arrow": (lambda path: save_arrow(path, pa.ipc.new_file), IDS),
    "v.feather": (FRAME.to_feather, IDS),
    "v.jsonl": (lambda path: FRAME.to_json(path, orient="records", lines=True), IDS),
    "v.jsonl.gz": (lambda path: FRAME.to_json(path, orient="records", lines=True), IDS),
    "v.json": (lambda path: FRAME.to_json(path, orient="records", indent=1), IDS),
    "list.jsonl": (lambda path: FRAME.to_json(path, orient="records", indent=1), IDS),
    "dict.json": (lambda path: path.write_text(json.dumps(dict(zip(IDS, VALUES.tolist(), strict=True)))), IDS),
    "v.vec": (lambda path: shutil.copy(SAMPLES / "gensim.vec", path), IDS),
    "v.index": (lambda path: save_index(path, "Flat"), None),
    "v.faiss": (save_index, ("9", "7", "5", "3")),
    "index.bin": (lambda path: save_index(path, "IDMap2,Flat"), ("9", "7", "5", "3")),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_whole_and_cut_short(tmp_path, name):
    write, ids = WRITERS[name]
    write(path := tmp_path / name)
    assert holds(read_vectors(path), ids) and holds(read_vectors(path, list("abcd")), tuple("abcd"))
    assert is_mapped(read_vectors(path).vectors) == (name in ("v.fvecs", "v.FBIN", "v.i8bin", "v.h5"))
    content = path.read_bytes()
    for kept in (0, 3, len(content) // 2 + 1, len(content) - 6):
        (cut := tmp_path / f"{kept}-{name}").write_bytes(content[:kept])
        with pytest.raises(InputError, match=f"{kept}-{name}: "):
            read_vectors(cut)


@pytest.mark.parametrize("name", ["gensim.vec", "gensim-no-header.txt", "dataset", "dataset.json", "array2d.parquet"])
def test_files_of_gensim_and_datasets(name):
    assert holds(read_vectors(SAMPLES / name))


def test_plain_bytes_are_coordinates(tmp_path):
    save_bin(tmp_path / "v.u8bin", BYTES)
    (tmp_path / "v.bvecs").write_bytes(b"".join(b"\3\0\0\0" + row.tobytes() for row in BYTES))
    assert np.array_equal(bvecs_mmap(tmp_path / "v.bvecs"), BYTES)
    for name in ("v.u8bin", "v.bvecs"):
        assert holds(read_vectors(tmp_path / name), None, BYTES)
        assert np.array_equal(
            read_vectors(tmp_path / name, options=Options(packed=True)).vectors > 0, np.unpackbits(BYTES, axis=1)
        )


@pytest.mark.parametrize(
    ("name", "place", "message"),
    [("v.fvecs", 19, "row 1 declares"), ("v.FBIN", 3, "and it has 56"), ("v.index", 40, "damaged")],
)
def test_a_header_is_not_trusted(tmp_path, name, place, message):
    WRITERS[name][0](path := tmp_path / name)
    content = bytearray(path.read_bytes())
    content[place] = 0x7F
    path.write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_vectors(path)


def test_hdf5_of_ann_benchmarks_and_in_groups(tmp_path):
    with h5py.File(flat := tmp_path / "ann.hdf5", "w") as file:
        file.update(train=VALUES, test=VALUES[:1], neighbors=[[0, 1]], distances=[[0.0, 1.0]])
    with h5py.File(grouped := tmp_path / "groups.h5", "w") as file:
        file.update({"documents/emb": VALUES.astype(">f4"), "queries/emb": VALUES[:1]})
    for path in (flat, grouped):
        assert holds(read_vectors(path), None) and holds(read_vectors(path, side=QUERIES), None, VALUES[:1])


def test_hdf5_with_a_damaged_id(tmp_path):
    save_hdf5(path := tmp_path / "v.h5")
    with h5py.File(path) as file:
        place = file["ids"].id.get_offset() + 3
    content = bytearray(path.read_bytes())
    content[place] = 0xFF
    path.write_bytes(content)
    with pytest.raises(InputError, match="longer than the file"):
        read_vectors(path)


def test_hdf5_that_does_not_hold_its_data(tmp_path):
    with h5py.File(path := tmp_path / "v.h5", "w") as file:
        file.create_dataset("train", (10**9, 100), "f4", chunks=(1, 100))[0] = 1
        file.create_dataset("test", (4, 3), "f4", external=[(str(tmp_path / "other"), 0, 48)])
    with pytest.raises(InputError, match="its datasets would take it past the limit"):
        read_vectors(path)
    with pytest.raises(InputError, match="data in other files"):
        read_vectors(path, side=QUERIES)


@pytest.mark.parametrize(
    ("description", "kind"), [("HNSW4", "HNSWFlat"), ("IVF1,Flat", "IVFFlat"), ("IDMap,SQ8", "ScalarQuantizer")]
)
def test_other_indexes_are_refused_by_name(tmp_path, description, kind):
    save_index(path := tmp_path / "v.faiss", description)
    with pytest.raises(InputError, match=f"FAISS Index{kind}, and only flat"):
        read_vectors(path)


def test_a_binary_index_and_a_missing_faiss(tmp_path, monkeypatch):
    index = faiss.IndexBinaryIDMap(faiss.IndexBinaryFlat(24))
    index.add_with_ids(BYTES, np.array([5, 3]))
    faiss.write_index_binary(index, path := str(tmp_path / "v.faiss"))
    assert holds(read_vectors(path), ("5", "3"), np.where(np.unpackbits(BYTES, axis=1), 1, -1))
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(InputError, match=r"pip install '\.\[faiss\]'"):
        read_vectors(path)


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_every_float8_is_widened_exactly(tmp_path, dtype):
    values = torch.arange(256, dtype=torch.uint8).view(dtype).reshape(16, 16)
    save_file({"embeddings": values}, tmp_path / "v.safetensors")
    torch.save(values, tmp_path / "v.pt")
    for source in (tmp_path / "v.safetensors", tmp_path / "v.pt", list(values)):
        assert np.array_equal(read_vectors(source).vectors, values.double().numpy(), equal_nan=True)


def printed(spell):
    return pd.DataFrame({"ID": IDS, "text": ["[1] words"] * 4, "tags": [["a"]] * 4, "out": list(map(spell, VALUES))})


FRAMES = {
    "lists": FRAME,
    "index": pd.DataFrame(VALUES, index=IDS),
    "named index": FRAME.set_index("id"),
    "numbered": pd.DataFrame(VALUES).add_prefix("dim_").assign(doc_id=IDS, year=2020).iloc[:, ::-1],
    "lettered": pd.DataFrame(VALUES, columns=["x", "y", "z"]).assign(id=IDS),
    "batches of one": printed(lambda row: [row.tolist()]),
    "json": printed(lambda row: json.dumps(row.tolist())),
    "numpy": printed(lambda row: np.array2string(row, max_line_width=9)),
    "repr": printed(repr),
    "scalars": printed(lambda row: str(list(row))),
    "torch": printed(lambda row: str(torch.tensor(row[None]))),
    "whole first": printed(lambda row: str(row.tolist() if row[0] == 0 else row.astype(int).tolist())),
    "bare": pd.DataFrame({"id": IDS, "Vector": [" ".join(map(str, row)) for row in VALUES]}),
}


@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_reads_like_its_parquet_file(tmp_path, monkeypatch, name):
    monkeypatch.setattr(arrow, "BATCH", 3)
    FRAMES[name].to_parquet(path := tmp_path / "v.parquet")
    assert holds(corpus := read_vectors(path))
    assert corpus.sha256 == read_vectors(FRAMES[name]).sha256 == read_vectors(pq.read_table(path)).sha256


def test_an_index_of_numbers():
    assert holds(read_vectors(pd.DataFrame(VALUES)), None) and holds(read_vectors(FRAME.embedding), None)
    assert holds(read_vectors(pd.DataFrame(VALUES, index=range(1, 5))), tuple("1234"))
    assert holds(read_vectors(pd.DataFrame(VALUES, index=[5, 3, 9, 1])), tuple("5391"))
    assert holds(read_vectors(FRAME.assign(id=range(4)).set_index("id")), tuple("0123"))
    assert holds(read_vectors(FRAME[["embedding"]].iloc[[0, 1, 3]]), None, VALUES[[0, 1, 3]])


def test_tensor_columns(tmp_path):
    def saved(values):
        tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(values)
        pq.write_table(pa.table({"id": IDS, "out": tensors}), tmp_path / "v.parquet")
        return tmp_path / "v.parquet"

    assert holds(read_vectors(saved(VALUES))) and holds(read_vectors(saved(VALUES.reshape(4, 1, 3))))
    with pytest.raises(InputError, match="several vectors"):
        read_vectors(saved(np.ones((4, 2, 3))))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"embedding": [str(np.zeros(2000))]}, r"row 0 of 'embedding' was printed with '\.\.\.'"),
        ({"v": ["[1, 2]", "[1, x]"]}, "row 1 of 'v' holds 'x'"),
        ({"v": ["[1, 2]", None]}, "row 1 of 'v' has 0 numbers"),
        ({"v": ["[[1, 2], [3, 4]]"]}, "several vectors"),
        ({"v": [[[1, 2], [3, 4]]]}, "several vectors"),
        ({"v": [[1, 2], [3, None]]}, "missing in row 1"),
        ({"embedding": [b"\0\0"]}, "'embedding' holds binary"),
        ({"id": ["a"], "text": ["words"]}, "no vectors of numbers, only 'id', 'text'"),
        ({"a": [[1.0]], "b": [[2.0]]}, "any of 'a', 'b'"),
        ({"e0": [1.0], "e2": [1.0]}, "skip or repeat"),
        ({"e0": [1.0], "e1": ["x"]}, "'e1' holds string"),
        ({"q0": [1.0], "q1": [1.0], "d0": [1.0], "d1": [1.0]}, "any of 'q0', 'd0'"),
    ],
)
def test_bad_columns_are_named(columns, message):
    with pytest.raises(InputError, match=message):
        read_vectors(pa.table(columns))


@pytest.mark.parametrize("name", ["gensim.vec", "gensim-no-header.txt", "dataset.json"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_text_as_people_save_it(tmp_path, name, encoding):
    text = "\n" + (SAMPLES / name).read_text("utf-8").replace("\n", " \r\n\r\n").replace('"id"', '"ID"')
    (path := tmp_path / f"{name.upper()}.gz").write_bytes(gzip.compress(text.encode(encoding)))
    assert holds(read_vectors(path))


def test_words_of_real_files(tmp_path):
    (path := tmp_path / "v.txt").write_text("1.5 1 2.5\n. . . 3 4\n\xa0\t5\t6\n# 0,5 1\n", "utf-8")
    assert holds(read_vectors(path), ("1.5", ". . .", "\xa0", "#"), [[1, 2.5], [3, 4], [5, 6], [0.5, 1]])


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("v.txt", "0.1 0.2\n0.3 0.4\n", "an id or a coordinate; put the line '2 1'"),
        ("v.txt", "d1\nd2\n", "line 1 is not an id and its numbers"),
        ("v.txt", "id 0 1 2\na .1 .2 .3\n", "line 1 numbers the columns"),
        ("v.txt", "a 0.1 0.2\nb 0.1 nan\n", "line 2 holds 'nan'"),
        ("v.txt", "a 1 2\nb 1 2 3\n", "line 2 should have an id and 2 numbers"),
        ("v.vec", "999999999999 2\na 1 2\n", "promises 999,999,999,999 vectors"),
        ("v.jsonl", '{"_id": "a", "text": "words"}', "line 1: it holds no vectors"),
        ("v.jsonl", '{"id": 1, "v": [1]}\n{"id": 2}', "line 2 has no field 'v'"),
        ("v.jsonl", '{"v": [1]}\n{"id": 2, "v": [1]}', "line 2 has an id"),
        ("v.jsonl", '{"v": [1]}\n{"v": [1, 2]}', "line 2 has 2 numbers"),
        ("v.jsonl", '{"v": [1, null]}', "line 1: .* None"),
        ("v.jsonl", '{"embedding": null}', "None in place of a vector"),
        ("v.json", '{"a": [1], "a": [2]}', "repeats the key 'a'"),
    ],
)
def test_bad_text_is_named(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path / name)
