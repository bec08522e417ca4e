"""`certify info` and `certify generate`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
from scipy.sparse import save_npz

from certify.cli.commands.source import Source
from certify.cli.output import note, show, show_json
from certify.errors import InputError
from certify.formats import read_matrix
from certify.measure.info import profile
from certify.report.text.info import describe_profile
from certify.solvers.families import MOST_ENTRIES, generate
from certify.storage import ensure_writable, replacing


def show_info(source: Source, json: bool, quiet: bool) -> None:
    reading = source.read(quiet)
    found = profile(reading)
    if json:
        show_json({"matrix": reading.matrix.summary(), "reading": reading.record(), "structure": asdict(found)})
    else:
        show(describe_profile(reading.matrix, found))


def write_generated(family: str, sizes: Sequence[float], path: Path | None, seed: int, json: bool, quiet: bool) -> None:
    if path and path.suffix not in (".npz", ".npy"):
        raise InputError(f"{path}: a generated matrix is written as .npz or .npy")
    path = path or Path("-".join([family, *(f"{size:.12g}" for size in sizes)]) + ".npz")
    ensure_writable(path)
    entries = generate(family, *sizes, seed=seed)
    summary = read_matrix(entries).summary()
    if path.suffix == ".npy" and summary["queries"] * summary["documents"] > MOST_ENTRIES:
        raise InputError(f"{path}: the matrix is too large to write densely; use .npz")
    with replacing(path) as file:
        np.save(file, entries.toarray()) if path.suffix == ".npy" else save_npz(file, entries)
    if json:
        show_json({"matrix": summary})
    note("Wrote {}: {queries:,} x {documents:,}, with {positives:,} positives".format(path, **summary), quiet)
