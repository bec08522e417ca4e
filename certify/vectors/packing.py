"""Bytes, which may be coordinates or eight packed signs each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from certify.errors import InputError
from certify.proof.audit.corpus import Corpus, blocks
from certify.solvers.arrays import spread
from certify.vectors.tables import Table, table

# The bytes that are looked at, and the least that tell the two apart.
SAMPLE, LEAST_ROWS, LEAST_BYTES = 2**16, 6, 160
# Packed bits come near 1 on both measures of `_looks_packed`. Quantized models stay below one of these.
LEAST_SPREAD, LEAST_EVENNESS = 0.85, 0.25


def settled(found: Table, packed: bool) -> Table:
    """In a type that a corpus admits."""
    vectors = found.vectors
    if vectors.dtype.kind not in "iu":
        return found
    if packed or found.bytes_are == "bits":
        return table(_unpacked(vectors), found.ids)
    if vectors.dtype == np.uint8 and found.bytes_are is None:
        raise InputError(
            "uint8 values are packed bits, which need --packed, or codes with an offset that is not known here, "
            "which must be saved as floats or int8"
        )
    exact = {np.dtype(np.int8): np.int8, np.dtype(np.uint8): np.float16}.get(vectors.dtype, np.float64)
    return Table(vectors.astype(exact, copy=False), found.ids)


def remarks(corpus: Corpus) -> list[str]:
    """Warnings about vectors that may not be what they were read as."""
    count, dim = corpus.vectors.shape
    if corpus.vectors.dtype not in (np.int8, np.float64):  # whole numbers of a wider type became float64
        return []
    sample = corpus.vectors[spread(count, max(LEAST_ROWS, SAMPLE // dim)), :SAMPLE]
    offset = _offset(sample) if (sample == np.round(sample)).all() else None
    if offset is None or not _looks_packed(_bytes(sample, offset)):
        return []
    remedy = "pass --packed" if sample.dtype == np.int8 else "save them as whole numbers and pass --packed"
    return [f"the vectors look like {8 * dim:,} packed bits each, but were read as {dim:,} numbers; if so, {remedy}"]


def _unpacked(vectors: NDArray[Any]) -> NDArray[np.int8]:
    """The highest bit comes first, as from numpy's `packbits`."""
    if (offset := _offset(vectors)) is None:
        raise InputError(
            f"--packed needs int8 or uint8, and these whole numbers from {vectors.min()} to {vectors.max()} "
            "could be both or neither"
        )
    signs = np.empty((len(vectors), 8 * vectors.shape[1]), np.int8)
    for rows in blocks(signs.shape):
        signs[rows] = 2 * np.unpackbits(_bytes(vectors[rows], offset), axis=1).view(np.int8) - 1
    return signs


def _offset(values: NDArray[Any]) -> int | None:
    """Signed bytes are packed bits less 128. In a wider type, such as JSON's, only the range tells which they are."""
    if values.itemsize == 1:
        return 128 if values.dtype == np.int8 else 0
    low, high = values.min(), values.max()
    return 128 if -128 <= low < 0 and high < 128 else 0 if low >= 0 and 128 <= high < 256 else None


def _bytes(values: NDArray[Any], offset: int) -> NDArray[np.uint8]:
    return (values.astype(np.int16) + offset).astype(np.uint8)


def _looks_packed(sample: NDArray[np.uint8]) -> bool:
    """With v_k the variance of bit k within a column, a byte of unrelated bits has the variance sum 4^k v_k.

    That holds however the bits are biased. A coordinate spreads far less, since its low bits turn off where a high
    one turns on, or else its high bits hardly vary. Calibration puts values at both ends, so those are left out.
    """
    inner = (sample > 0) & (sample < 254)
    if len(sample) < LEAST_ROWS or inner.sum() < LEAST_BYTES or inner.mean() < 0.85:
        return False
    values = np.ma.masked_array(sample, ~inner)
    bits = np.array([(values // 2**bit % 2).var(axis=0).sum() for bit in range(8)])
    spread = values.var(axis=0).sum()
    return bool(bits.min() > LEAST_EVENNESS * bits.max() and spread > LEAST_SPREAD * (bits @ 4.0 ** np.arange(8)))
