"""Writes a matrix of a known family."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import save_npz

from certify.errors import InputError
from certify.formats import read_matrix
from certify.solvers.families import MOST_ENTRIES, generate
from certify.storage import ensure_writable, replacing


def write_generated(path: Path, family: str, sizes: Sequence[float], seed: int) -> dict[str, Any]:
    """Returns the matrix's summary."""
    if path.suffix not in (".npz", ".npy"):
        raise InputError(f"{path}: a generated matrix is written as .npz or .npy")
    ensure_writable(path)
    entries = generate(family, *sizes, seed=seed)
    summary = read_matrix(entries).summary()
    if path.suffix == ".npy" and summary["queries"] * summary["documents"] > MOST_ENTRIES:
        raise InputError(f"{path}: the matrix is too large to write densely; use .npz")
    with replacing(path) as file:
        np.save(file, entries.toarray()) if path.suffix == ".npy" else save_npz(file, entries)
    return summary
