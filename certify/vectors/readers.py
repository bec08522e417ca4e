"""Which reader reads which file. Each is named by its module and function, and loads when its suffix is met."""

import re
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from certify.errors import InputError
from certify.vectors.names import Names
from certify.vectors.tables import Table

ARRAYS = {
    ".npy": "numpy_files.read_npy",
    ".npz": "numpy_files.read_npz",
    ".safetensors": "tensors.read_safetensors",
    **dict.fromkeys((".pt", ".pth"), "tensors.read_torch"),
    **dict.fromkeys((".parquet", ".pq"), "arrow.read_parquet"),
}
STORES = {
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow.read"),
    **dict.fromkeys((".h5", ".hdf5"), "hdf5.read"),
    **dict.fromkeys((".fvecs", ".bvecs"), "raw.read_vecs"),
    **dict.fromkeys((".fbin", ".u8bin", ".i8bin"), "raw.read_bin"),
}
INDEXES = dict.fromkeys((".faiss", ".index"), "faiss_index.read")
TEXTS = {
    **dict.fromkeys((".vec", ".w2v", ".word2vec", ".glove", ".emb"), "text.read_words"),
    **dict.fromkeys((".jsonl", ".ndjson"), "text.read_json"),
    ".txt": "text.read_words",
    ".json": "text.read_json",
}
READERS = ARRAYS | STORES | INDEXES | TEXTS

# big-ann-benchmarks keeps the first N vectors of base.fbin as base.fbin.crop_nb_N.
CROP = re.compile(r".+(?P<suffix>\.(?:f|u8|i8)bin)\.crop_nb_(?P<count>\d+)")
_FAISS = re.compile(rb"I[xwvBH][A-Za-z0-9]{2}..\0\0", re.DOTALL)  # the code of an index's type, and its dimension


def suffix_of(path: Path) -> str:
    """Returns it in lower case. Text may be packed with gzip, and a benchmark may be cropped."""
    if crop := CROP.fullmatch(path.name.lower()):
        return crop["suffix"]
    inner = Path(path.name.lower().removesuffix(".gz")).suffix
    return inner if inner in TEXTS else path.suffix.lower()


def reader_of(path: Path) -> Callable[[Path, Names], Table]:
    """An index is saved under all kinds of names."""
    path.stat()
    if (suffix := suffix_of(path)) not in READERS and not (path.is_file() and _FAISS.match(start_of(path))):
        raise InputError(f"vectors are read from {', '.join(READERS)}")
    module, function = READERS.get(suffix, INDEXES[".faiss"]).split(".")
    read: Callable[[Path, Names], Table] = getattr(import_module(f"certify.vectors.{module}"), function)
    return read


def start_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)
