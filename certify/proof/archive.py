"""Reading `.npz` archives, with no pickles and no trust in headers."""

import json
import math
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from numpy.lib import format as npy
from numpy.typing import NDArray

# What zipfile, zlib, numpy and json raise on a damaged file.
DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    TypeError,
    LookupError,
    OverflowError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


# Parsed, a byte of JSON can take this many.
JSON_GROWTH = 25
# Far more than a manifest needs, and far less than the recursion of whatever compares or prints it can bear.
MAX_JSON_DEPTH = 50


class PickledArray(ValueError):
    """The array holds Python objects, and reading those can run code."""


def read_npy(stream: IO[bytes], size: int) -> NDArray[Any]:
    """The array in a `.npy` stream of `size` bytes. Its header must account for exactly that size."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # numpy remarks on old or odd headers
        old = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
        if dtype.hasobject:
            raise PickledArray("an array holds pickled Python objects")
        if dtype.itemsize == 0 or math.prod(shape) * dtype.itemsize != size - stream.tell():
            raise ValueError(f"an array's size does not match its declared shape {shape}")
        if max(shape, default=0) > max(size, 10**7):  # an empty array costs nothing, but its shape is looped over
            raise ValueError(f"an empty array declares the shape {shape}")
        stream.seek(0)
        array = npy.read_array(stream, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)


class Archive:
    """An open `.npz`. Its methods raise one of DAMAGE if the file is not what it should be.

    Each member can be read once.
    """

    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        self.names = file.namelist()
        if len(set(self.names)) < len(self.names):
            raise ValueError("two members have the same name")
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in file.infolist()):
            raise ValueError("a member is neither stored nor deflated")
        self.unread = set(self.names)
        # The memory that reading everything may take.
        self.unpacked_size = sum(
            member.file_size * (JSON_GROWTH if member.filename.endswith(".json") else 1) for member in file.infolist()
        )

    def array(self, name: str) -> NDArray[Any]:
        member = self._member(f"{name}.npy")
        with self._file.open(member) as stream:
            return read_npy(stream, member.file_size)

    def json(self, name: str) -> Any:
        member = self._member(name)
        with self._file.open(member) as stream:
            value = json.loads(stream.read(member.file_size), object_pairs_hook=_without_repeats)
        _require_shallow(value)
        return value

    def _member(self, name: str) -> zipfile.ZipInfo:
        if name not in self.unread:
            raise ValueError(f"the member {name} is missing")
        self.unread.remove(name)
        return self._file.getinfo(name)


@contextmanager
def open_archive(path: Path) -> Iterator[Archive]:
    with zipfile.ZipFile(path) as file:
        yield Archive(file)


def _require_shallow(value: object) -> None:
    level = [value]
    for _ in range(MAX_JSON_DEPTH):
        parts = (part.values() if isinstance(part, dict) else part for part in level if isinstance(part, dict | list))
        level = [inner for part in parts for inner in part if isinstance(inner, dict | list)]
    if level:
        raise ValueError(f"its JSON is nested past the limit of {MAX_JSON_DEPTH} levels")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Parsers differ on a repeated key, so another reader could see a claim that we never checked."""
    result = dict(pairs)
    if len(result) < len(pairs):
        raise ValueError("a JSON object repeats a key")
    return result
