"""A folder's shards find their ids, and its other files change nothing."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import certify
from certify import InputError
from certify.vectors import files_of, read_vectors

VALUES = np.arange(1, 7, dtype=np.float32).reshape(3, 2)
IDS = ("a", "b", "c")


def save(folder, name, number=0):
    path, name = folder / name, name.lower()
    if "ids" not in name:
        np.save(path, VALUES[number : number + 1])
    elif name.endswith(".npy"):
        np.save(path, [IDS[number]])
    else:
        path.write_text(json.dumps([IDS[number]]) if name.endswith(".json") else IDS[number], "utf-8-sig")


@pytest.mark.parametrize(
    ("shard", "ids"),
    [
        ("part-{}.npy", "part-{}.ids.txt"),
        ("part-{}.npy", "part-{}.npy.ids"),
        ("part-{}.npy", "part-{}_ids.npy"),
        ("emb_{}.npy", "ids_{}.npy"),
        ("emb_{}.npy", "IDS_{:03}.TXT"),
        ("e5-emb-{}.npy", "doc_ids_{}.json"),
    ],
)
def test_each_shard_has_an_id_file(tmp_path, shard, ids):
    for place, number in enumerate((1, 2, 10)):
        save(tmp_path, shard.format(number), place)
        save(tmp_path, ids.format(number), place)
    assert read_vectors(tmp_path).sha256 == read_vectors(VALUES, IDS).sha256
    assert sorted(files_of(tmp_path)) == sorted(tmp_path.iterdir())
    assert read_vectors(tmp_path, [1, 2, 3]).ids == ("1", "2", "3")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("emb_0.npy emb_1.npy ids_0.txt", "emb_1.npy has no id file"),
        ("emb_0.npy ids_0.txt ids_1.txt", "ids_1.txt belongs to no one shard"),
        ("emb_0.npy emb_1.npy ids.npy", "ids.npy belongs to no one shard"),
        ("emb_0.npy ids_0.json ids_0.txt", "could be in ids_0.json or in ids_0.txt"),
        ("a_0.npy b_0.npy ids_0.txt", "any of 'a_0.npy', 'b_0.npy'"),
        ("emb_0.npy emb_1.npy ids_0.txt ids_1.txt", "'a' names more than one"),
    ],
)
def test_doubtful_pairs_are_refused(tmp_path, names, message):
    for name in names.split():
        save(tmp_path, name)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path)


def test_other_files_change_nothing(tmp_path):
    for number in range(3):
        save(tmp_path, f"id-{number}.npy", number)
    for name in ("README.txt", "ids.txt", "ids_v1.txt", "corpus.jsonl", "index.faiss", "state.json", "old.h5"):
        (tmp_path / name).write_text("a\nb\nc\n")
    assert read_vectors(tmp_path).sha256 == read_vectors(VALUES).sha256
    assert read_vectors(tmp_path, tmp_path / "ids.txt").ids == IDS


def test_a_shard_keeps_its_own_ids(tmp_path):
    np.savez(tmp_path / "part-0.npz", embeddings=VALUES, ids=IDS)
    (tmp_path / "part-0.ids.txt").write_text("x\n")
    assert read_vectors(tmp_path).ids == IDS


def test_shards_of_text(tmp_path):
    for name, row in zip(IDS, VALUES.tolist(), strict=True):
        (tmp_path / f"{name}.jsonl").write_text(json.dumps({"id": name, "vector": row}))
    for name in ("README.txt", "corpus.jsonl", "info.json"):
        (tmp_path / name).write_text("words")
    assert read_vectors(tmp_path).sha256 == read_vectors(VALUES.tolist(), IDS).sha256
    (tmp_path / "query-0.jsonl").write_text("[1, 2]")
    with pytest.raises(InputError, match="not the shards of one set"):
        read_vectors(tmp_path)


def test_a_saved_dataset_lists_its_shards(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "samples" / "dataset", tmp_path / "train")
    first, second, state = files_of(folder)
    shutil.copy(first, folder / "cache-1.arrow")
    assert len(read_vectors(folder).ids) == 4 and state.name == "state.json"
    second.unlink()
    with pytest.raises(InputError, match=r"00001-of-00002\.arrow: cannot read"):
        read_vectors(folder)
    (tmp_path / "dataset_dict.json").write_text('{"splits": ["train"]}')
    with pytest.raises(InputError, match=r"each split \('train'\)"):
        read_vectors(tmp_path)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("train-00000-of-00002.npy", "needs 2 shards"),
        ("train-00000-of-00003.npy train-00002-of-00003.npy", "needs 3 shards"),
        ("emb_1_of_2.npy emb_3_of_2.npy", "needs 2 shards"),
        ("corpus-00000-of-00001.npy queries-00000-of-00001.npy", "not the shards of one set"),
        ("test-00000-of-00001.npy train-00000-of-00001.npy", "not the shards of one set"),
        ("all.npy train-00000-of-00001.npy", "not the shards of one set"),
        ("corpus-0.npy queries-0.npy", "not the shards of one set"),
        ("passages.npy topics.npy", "not the shards of one set"),
        ("train.npy test.npy", "not the shards of one set"),
        ("xb.npy xq.npy", "not the shards of one set"),
        ("corpus_0.npy qry_0.npy", "not the shards of one set"),
        ("Shard.1.OF.2.npy", "needs 2 shards"),
        ("rank0_0_of_2.npy rank0_1_of_2.npy rank1_1_of_2.npy", "needs 2 shards"),
        ("docEmbeddings.npy queryEmbeddings.npy", "not the shards of one set"),
        ("corpusembs.npy queryembs.npy", "not the shards of one set"),
        ("d_emb.npy q_emb.npy", "not the shards of one set"),
        ("emb_00_fp16.npy emb_02_fp16.npy", "the number 1 is missing"),
        ("shard_0.npy shard_2.npy", "the number 1 is missing"),
    ],
)
def test_a_folder_must_hold_one_whole_set(tmp_path, names, message):
    for name in names.split():
        save(tmp_path, name)
    with pytest.raises(InputError, match=message):
        read_vectors(tmp_path)


@pytest.mark.parametrize(
    "names",
    [
        "r0_0_of_1 r1_0_of_1 r2_0_of_1",
        "rows_0 rows_40 rows_80",
        "2019 2020 2022",
        "albuquerque boston cairo",
        "2024-01-02 2024-01-05 2024-01-06",
        "p-0-9fa1 p-1-07c3 p-2-aa5",
    ],
)
def test_other_names_are_joined(tmp_path, names):
    for number, name in enumerate(names.split()):
        save(tmp_path, f"{name}.npy", number)
    assert np.array_equal(read_vectors(tmp_path).vectors, VALUES)
    with pytest.raises(InputError, match="would be read as documents too"):
        certify.sizes(None, tmp_path, tmp_path / f"{name}.npy")


@pytest.mark.parametrize("first", [0, 1])
def test_a_whole_series_is_read(tmp_path, first):
    for number in range(3):
        save(tmp_path, f"train-{first + number:05}-of-00003-{number}f.npy", number)
    assert np.array_equal(read_vectors(tmp_path).vectors, VALUES)
