"""From bytes to lines, in the encodings and line endings that people save."""

import codecs
import re
from typing import TypeAlias

from certify.errors import InputError

Lines: TypeAlias = list[tuple[int, str]]  # each with its number in the file, from 1

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_OTHER_FORMATS = {
    b"\x1f\x8b": "it is compressed with gzip; unpack it first",
    b"MATLAB": "MATLAB files are not read; save the matrix with scipy.sparse.save_npz",
    b"%%Matrix": "Matrix Market files are not read; save the matrix with scipy.sparse.save_npz",
    b"%Matrix": "Matrix Market files are not read; save the matrix with scipy.sparse.save_npz",
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


def numbered_lines(content: bytes) -> Lines:
    """The lines that are not blank. There is at least one."""
    for start, advice in _OTHER_FORMATS.items():
        if content.startswith(start):
            raise InputError(advice)
    text = _decoded(content).replace("\ufeff", "").removesuffix("\x1a")
    if _CONTROL.search(text):
        raise InputError("it is not text, .npz or .npy")
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    numbered = [(number, line) for number, line in enumerate(lines, 1) if line and not line.isspace()]
    if not numbered:
        raise InputError("the file is empty")
    return numbered


def _decoded(content: bytes) -> str:
    marked = [encoding for mark, encoding in _MARKS if content.startswith(mark)]
    for encoding in marked[:1] or ("utf-8", "cp1252"):
        try:
            return content.decode(encoding)
        except UnicodeDecodeError:
            continue
    raise InputError("it is not text, .npz or .npy")
