"""How large an input may be. `docs/inputs.md` states these limits."""

from certify.errors import InputError
from certify.proof.matrix import MAX_SIDE

MOST_ENTRIES = 500_000_000  # judgements, or stored entries of a sparse matrix
MOST_BYTES = 8_000_000_000  # of a file, packed or unpacked

# Real files pack to a tenth or so, and a small one that claims far more is built to exhaust memory. Only
# a dense matrix of nearly all zeros comes close, so every file is granted what takes a few seconds to read.
MOST_GROWTH = 200
GRANTED_TO_ARRAYS = 1_000_000_000
GRANTED_TO_TEXT = 100_000_000


def require_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(f"a matrix needs two dimensions, queries by documents, and this has the shape {shape}")
    if min(shape) < 1:
        raise InputError(f"the matrix is empty: its shape is {shape}")
    if max(shape) > MAX_SIDE:
        raise InputError(f"the shape {shape} is past the limit of {MAX_SIDE:,} on each side")


def require_entries(count: int) -> None:
    if count > MOST_ENTRIES:
        raise InputError(f"{count:,} entries are past the limit of {MOST_ENTRIES:,}")


def allowance(packed: int, granted: int) -> int:
    """The bytes that a file of `packed` bytes may unpack to."""
    return min(max(granted, MOST_GROWTH * packed), MOST_BYTES)


def require_unpacked(size: int, packed: int, granted: int) -> None:
    if size > (most := allowance(packed, granted)):
        raise InputError(
            f"{packed:,} bytes of it unpack to more than the limit of {most / 1e6:,.0f} MB; "
            "if it is sound, save it uncompressed or as a sparse matrix"
        )
