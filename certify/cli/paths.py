"""Finds out, before any work is done, that every output can be written and replaces no input."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from certify.errors import OutputError
from certify.proof.archive import ensure_writable


def ensure_safe_to_write(inputs: Iterable[Path | None], outputs: Mapping[str, Path | None]) -> None:
    """`outputs` has the paths by what they hold, as in "the certificate". None stands for one that is not used."""
    taken = [("the input", path) for path in inputs if path]
    for name, path in outputs.items():
        if path:
            for other_name, other in taken:
                if _same_file(path, other):
                    raise OutputError(f"{path}: cannot write: it is also {other_name}")
            ensure_writable(path)
            taken.append((name, path))


def _same_file(first: Path, second: Path) -> bool:
    if os.path.realpath(first) == os.path.realpath(second):
        return True
    return os.path.exists(first) and os.path.exists(second) and first.samefile(second)  # noqa: PTH110
