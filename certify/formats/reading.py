"""A matrix together with how it was read."""

from dataclasses import dataclass, replace
from typing import Any

from certify.errors import InputError
from certify.proof.matrix import MAX_SIDE, Matrix


@dataclass(frozen=True)
class Reading:
    matrix: Matrix
    format: str
    notes: tuple[str, ...] = ()  # each a choice that the user might not expect
    source: str | None = None

    def named(self, source: str) -> "Reading":
        return replace(self, source=source)

    def record(self) -> dict[str, Any]:
        return {"source": self.source, "format": self.format, "notes": list(self.notes)}


def require_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise InputError(f"a matrix needs two dimensions, queries by documents, and this has the shape {shape}")
    if min(shape) < 1:
        raise InputError(f"the matrix is empty: its shape is {shape}")
    if max(shape) > MAX_SIDE:
        raise InputError(f"the shape {shape} is past the limit of {MAX_SIDE:,} on each side")
