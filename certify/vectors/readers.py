"""Which reader reads which file."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from certify.errors import InputError
from certify.vectors import arrow, faiss_index, hdf5, json_files, numpy_files, parquet, raw, tensors, word2vec
from certify.vectors.names import Names
from certify.vectors.tables import Table

Reader: TypeAlias = Callable[[Path, Names], Table]

ARRAYS: dict[str, Reader] = {
    ".npy": numpy_files.read_npy,
    ".npz": numpy_files.read_npz,
    ".safetensors": tensors.read_safetensors,
    **dict.fromkeys((".pt", ".pth"), tensors.read_torch),
    **dict.fromkeys((".parquet", ".pq"), parquet.read),
}
STORES: dict[str, Reader] = {
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), arrow.read),
    **dict.fromkeys((".h5", ".hdf5"), hdf5.read),
    **dict.fromkeys(raw.VECS, raw.read_vecs),
    **dict.fromkeys(raw.BIN, raw.read_bin),
}
INDEXES: dict[str, Reader] = dict.fromkeys((".faiss", ".index"), faiss_index.read)
TEXTS: dict[str, Reader] = {
    **dict.fromkeys((".vec", ".w2v", ".word2vec", ".glove", ".emb"), word2vec.read),
    **dict.fromkeys((".jsonl", ".ndjson"), json_files.read_lines),
    ".txt": word2vec.read,
    ".json": json_files.read,
}
READERS = ARRAYS | STORES | INDEXES | TEXTS


def suffix_of(path: Path) -> str:
    """In lower case. Text may be packed with gzip, and a benchmark may be cropped."""
    if crop := raw.CROP.fullmatch(path.name.lower()):
        return crop["suffix"]
    inner = Path(path.name.lower().removesuffix(".gz")).suffix
    return inner if inner in TEXTS else path.suffix.lower()


def reader_of(path: Path) -> Reader:
    path.stat()
    if (suffix := suffix_of(path)) in READERS:
        return READERS[suffix]
    if faiss_index.recognises(path):
        return faiss_index.read
    raise InputError(f"vectors are read from {', '.join(READERS)}")
