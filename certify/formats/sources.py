"""Where the bytes come from: a file or standard input, packed with gzip or not."""

import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

from certify.errors import InputError
from certify.formats import limits
from certify.formats.folders import splits_in

STANDARD_INPUT, IRDS = "-", "irds:"
REDIRECTED = Path("/dev/stdin")  # stands for the file behind descriptor 0, also where no such path exists
CHUNK = 2**22
# The prices of an unpacked byte and line, where compiled code parses them. `Text` charges more where Python does.
BYTE, LINE = 8, 100


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Every failure becomes one line that starts with the name, if there is one."""
    try:
        yield
    except InputError as error:
        error.args = (f"{name}: {error}",) if name else error.args
        raise
    except OSError as error:
        raise InputError(f"{name}: cannot read: {error.strerror or error}") from error
    except MemoryError as error:
        raise InputError(f"{name or 'the matrix'}: there is not enough memory to read it") from error


@contextmanager
def opened(name: str | Path) -> Iterator[bytes]:
    """The unpacked content. What is made of it in this context is charged to the file's allowance."""
    content = _stored(name)
    with limits.priced(len(content)):
        content = _unpacked(content)
        yield content


def content_of(name: str | Path) -> bytes:
    with opened(name) as content:
        return content


def _stored(name: str | Path) -> bytes:
    if "\0" in str(name):
        raise InputError("no file can have that name")
    if str(name) == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("nothing is piped to standard input")
        return _all_of(sys.stdin.buffer)
    with (path := Path(name)).open("rb") as file:
        _require_size(path.stat().st_size)
        return _all_of(file)


def files_of(name: str | Path) -> list[Path]:
    """The files that make up an input. Standard input may have been redirected from one."""
    if str(name) == STANDARD_INPUT:
        return [REDIRECTED]
    path = Path(name)
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
        return [path]
    return [*chain(*splits_in(path).values()), *path.glob("corpus.jsonl*"), *path.glob("queries.jsonl*")]


def _all_of(stream: IO[bytes] | gzip.GzipFile) -> bytes:
    """A pipe or a device has no size to look at first, and gzip does not say truly what it unpacks to."""
    content = io.BytesIO()
    while chunk := stream.read(CHUNK):
        _require_size(content.tell() + len(chunk))
        if isinstance(stream, gzip.GzipFile):
            limits.charge(limits.TEXT, BYTE * len(chunk) + LINE * max(map(chunk.count, b"\r\n")))
        content.write(chunk)
    return content.getvalue()


def _require_size(size: int) -> None:
    if size > limits.MOST_BYTES:
        raise InputError(f"it is past the limit of {limits.MOST_BYTES / 1e9:.0f} GB")


def _unpacked(content: bytes) -> bytes:
    if not content.startswith(b"\x1f\x8b"):
        return content
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            return _all_of(file)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the gzip file is damaged: {error}") from error
