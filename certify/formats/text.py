"""From bytes to lines, in the encodings and line endings that people save."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import TypeAlias

from certify.errors import InputError
from certify.formats import limits

Line: TypeAlias = tuple[int, str]  # with its number in the file, from 1

# Lines that are looked at to find the format, the separator and the header.
SAMPLE = 100
# The prices of a line, of a character, and of a mark that starts a cell or a value, each time that Python parses them.
LINE, CHARACTER, MARK = 400, 4, 65
DECODING = 12  # the price of a byte of text that is not ASCII, which becomes a few copies of up to four bytes
PIECE = 2**13  # characters that are priced at once

_MARKS = " \t,;:|[{<"
_CONTROL = [bytes([code]) for code in (*range(0x09), *range(0x0E, 0x1A))]
_LINE_END = re.compile(rb"\r\n?|\n|\Z")
_NOT_TEXT = "it is not text, nor any format that certify reads"


class Text:
    """Lines are made as they are needed, so a large file costs no more than its bytes.

    If the text was unpacked from a smaller file, that pays for every pass over the lines.
    """

    def __init__(self, content: bytes) -> None:
        self._was_packed = limits.TEXT in limits.allowance().prices
        if not content.isascii():
            self.charge(DECODING * len(content))
            content = _decoded(content).replace("\ufeff", "").encode()
        self.utf8 = content.removesuffix(b"\x1a")
        if any(code in self.utf8 for code in _CONTROL):
            raise InputError(_NOT_TEXT)
        self.sample = [] if self.utf8.isspace() else list(islice(self.filled_lines(), SAMPLE))
        if not self.sample:
            raise InputError("the file is empty")

    def __iter__(self) -> Iterator[str]:
        return self.lines_in(self.utf8)

    def lines(self) -> Iterator[Line]:
        return enumerate(self, 1)

    def lines_in(self, block: bytes) -> Iterator[str]:
        """Each ends in a newline, but perhaps the last."""
        stream = io.TextIOWrapper(io.BytesIO(block), encoding="utf-8")
        return chain.from_iterable(map(self._charged, iter(lambda: stream.readlines(PIECE), [])))

    def whole(self) -> str:
        return self._charged([io.TextIOWrapper(io.BytesIO(self.utf8), encoding="utf-8").read()])[0]

    def charge(self, price: int) -> None:
        if self._was_packed:
            limits.charge(limits.TEXT, price)

    def _charged(self, lines: list[str]) -> list[str]:
        if self._was_packed:
            piece = "".join(lines)
            self.charge(LINE * len(lines) + CHARACTER * len(piece) + MARK * sum(map(piece.count, _MARKS)))
        return lines

    def blocks(self, first: int, size: int) -> Iterator[bytes]:
        """Whole lines, from the one with that number on, in pieces of about `size` bytes."""
        start = max((end.end() for end in islice(_LINE_END.finditer(self.utf8), first - 1)), default=0)
        while start < len(self.utf8):
            end = _LINE_END.search(self.utf8, start + size)
            yield self.utf8[start : (start := end.end() if end else len(self.utf8))]

    def filled_lines(self) -> Iterator[Line]:
        return ((number, line) for number, line in self.lines() if not line.isspace())


def _decoded(content: bytes) -> str:
    """By its byte order mark, or else as UTF-8, or else as Windows-1252.

    Ids are no prose, so no sample is judged: by the look of one, valid UTF-8 such as `é€é` passes for Windows-1252.
    """
    from charset_normalizer import from_bytes

    match = from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
        cp_exclusion=["cp1252"] if content.startswith(codecs.BOM_UTF8) else None,  # damage must not change the ids
        steps=1,
        chunk_size=0,
        preemptive_behaviour=False,  # `charset=...` may be part of an id
    ).best()
    if match is None:
        raise InputError(_NOT_TEXT)
    return str(match)
