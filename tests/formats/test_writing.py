"""A written matrix is read back as it was, or is refused."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import load_npz

from certify import InputError, Matrix, read_matrix
from certify.formats import writing
from certify.formats.writing import WRITERS, ensure_fits, write_matrix

WITH_IDS = [suffix for suffix in WRITERS if suffix != ".npy"]
# The first query and the first document have no positive, and the positives meet the documents out of order.
SIGNS = np.array([[-1, -1, -1, -1], [-1, -1, -1, 1], [-1, 1, 1, -1], [-1, -1, -1, -1]])


def named(signs, query="q"):
    queries, documents = (query, "7", "007", "é"), ("d9", "0", 'a"b,c', "1")
    return replace(Matrix.from_signs(signs), query_ids=queries, document_ids=documents)


@pytest.fixture(autouse=True)
def _empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("suffix", [*WITH_IDS, ".CSV"])
def test_entries_ids_and_order_come_back(suffix):
    write_matrix(matrix := named(SIGNS), f"m{suffix}")
    assert read_matrix(f"m{suffix}").digests == matrix.digests


@pytest.mark.parametrize("suffix", WITH_IDS)
@pytest.mark.parametrize("side", [1, 2, 3, 6])
def test_numbers_as_ids_are_not_taken_for_entries(suffix, side):
    numbers = tuple(map(str, range(side)))
    write_matrix(matrix := Matrix.full(np.eye(side), numbers, numbers), f"m{suffix}")
    assert read_matrix(f"m{suffix}").digests == matrix.digests


@pytest.mark.parametrize("suffix", WITH_IDS)
@pytest.mark.parametrize("kept", [1 - np.eye(4, dtype=int), np.eye(4, dtype=int)[::-1]], ids=["few", "most"])
def test_free_pairs_come_back_or_are_refused(suffix, kept):
    matrix = read_matrix(named(SIGNS * kept))
    if suffix in (".npz", ".mtx", ".csv"):
        write_matrix(matrix, f"m{suffix}")
        assert read_matrix(f"m{suffix}").digests == matrix.digests
    else:
        with pytest.raises(InputError, match=r"cannot hold free pairs; use \.npz"):
            write_matrix(matrix, f"m{suffix}")


@pytest.mark.parametrize(
    ("name", "refusing"),
    [
        ("a b", ".qrels .trec .txt"),
        ("=1+1", ".csv .tsv"),
        ("a;=b", ".csv .tsv"),
        ('"a"', ".tsv"),
        ("a\0", ".npz .csv .tsv .qrels .trec .txt"),
        ("", ".jsonl .csv .tsv .qrels .trec .txt"),
        *((name, ".csv .tsv .qrels .trec .txt") for name in ("a\nb", "a\tb", " a", "#a", "\ufeffa", "\ud800")),
    ],
    ids=ascii,
)
def test_an_odd_id_comes_back_or_is_refused_beforehand(name, refusing):
    matrix = named(SIGNS, name)
    for suffix in WITH_IDS:
        if suffix in refusing.split():
            with pytest.raises(InputError, match=r"cannot hold the id .*; use ") as refusal:
                ensure_fits(Path(f"m{suffix}"), matrix, 0)
            suffix = str(refusal.value).split()[-1]
        write_matrix(matrix, f"m{suffix}")
        assert read_matrix(f"m{suffix}").digests == matrix.digests


def test_what_no_format_holds_is_refused():
    with pytest.raises(InputError, match=r"without any negative$"):
        write_matrix(Matrix.from_signs(np.eye(3, dtype=int)), "m.npz")
    with pytest.raises(InputError, match=r"one of \.npz"):
        write_matrix(np.eye(3), "m.xlsx")
    with pytest.raises(InputError, match=r"cannot hold ids; use \.npz"):
        write_matrix(named(SIGNS), "m.npy")
    with pytest.raises(InputError, match=r"1,000,000,000 entries; use \.npz"):
        ensure_fits(Path("m.csv"), named(SIGNS), 10**9)
    assert not list(Path().iterdir())


def test_a_file_that_reads_back_otherwise_never_takes_the_name(monkeypatch):
    Path("m.qrels").write_text("older")
    monkeypatch.setattr(writing, "_judgements", lambda _: iter([("q", "d9", 1)]))
    with pytest.raises(InputError, match=r"would not be read back.*use \.npz"):
        write_matrix(named(SIGNS), "m.qrels")
    assert [path.read_text() for path in Path().iterdir()] == ["older"]


def test_scipy_reads_the_files_too():
    from scipy.io import mmread

    for suffix, load in ((".npz", load_npz), (".mtx", mmread)):
        write_matrix(named(SIGNS), f"m{suffix}")
        assert (load(f"m{suffix}").toarray() == (SIGNS > 0)).all()


@pytest.mark.parametrize("ids", [["a", "b"], ["a", "a", "b", "c"]])
def test_stored_ids_must_fit(ids):
    write_matrix(SIGNS, "m.npz")
    np.savez("m.npz", **dict(np.load("m.npz")), query_ids=ids)
    assert read_matrix("m.npz").query_ids is None  # in another program's file, that array may mean anything
    np.savez("m.npz", **dict(np.load("m.npz")), has_ids=True)
    comments = "".join(f'% query-id "{name}"\n' for name in ids)
    Path("m.mtx").write_text(f"%%MatrixMarket matrix coordinate pattern general\n{comments}4 4 1\n1 1\n")
    for path in ("m.npz", "m.mtx"):
        with pytest.raises(InputError, match="needs 4 query ids"):
            read_matrix(path)
