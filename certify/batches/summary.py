"""How each job of a batch ended, and the two files that say so."""

import json
from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum
from functools import reduce
from pathlib import Path
from typing import Any

from certify.csv_lines import csv_lines
from certify.errors import OutputError
from certify.storage import Backup, ensure_writable, write_lines

# Each file, and how ours begins.
FILES = {"summary.csv": b"input,dim,status,", "summary.json": b'{\n  "certified":'}

# Columns of the table that come from the certificate, and where each stands in its summary.
_CLAIMS = {
    "queries": "matrix.queries",
    "documents": "matrix.documents",
    "positives": "matrix.positives",
    "margin_lower": "margin.lower",
    "margin_upper": "margin.upper",
    "sign_rank_lower": "sign_rank.lower",
    "sign_rank_upper": "sign_rank.upper",
    "verdict": "embedding.verdict",
    "dim_margin_lower": "embedding.margin.lower",
    "dim_margin_upper": "embedding.margin.upper",
    "sha256": "matrix.sha256",
}


class Status(StrEnum):
    CERTIFIED = "certified"
    REUSED = "reused"  # an earlier certificate verified, and matched the matrix and the options
    FAILED = "failed"
    UNFINISHED = "unfinished"  # at Ctrl-C


@dataclass(frozen=True)
class BatchJob:
    """One matrix in one dimension. `summary` holds the claims of `certificate`, as they were verified here."""

    input: str
    dim: int | None
    status: Status = Status.UNFINISHED
    certificate: Path | None = None
    summary: dict[str, Any] | None = field(default=None, repr=False)
    seconds: float | None = None  # that the worker took, by the certificate's unchecked record
    error: str | None = None
    reading: str | None = None  # how the input was read
    backups: tuple[Backup, ...] = ()  # of what stood at the certificate's path

    def row(self) -> dict[str, Any]:
        claims = {name: reduce(_part, path.split("."), self.summary) for name, path in _CLAIMS.items()}
        return self._asked() | claims | self._ended() | {"threshold": _part(_part(self.summary, "margin"), "threshold")}

    def as_json(self) -> dict[str, Any]:
        backups = [backup.path.name for backup in self.backups]
        return self._asked() | self._ended() | {"backups": backups, "reading": self.reading, "summary": self.summary}

    def _asked(self) -> dict[str, Any]:
        return {"input": self.input, "dim": self.dim, "status": str(self.status)}

    def _ended(self) -> dict[str, Any]:
        return {"seconds": self.seconds, "certificate": self.certificate and self.certificate.name, "error": self.error}


@dataclass(frozen=True, repr=False)
class Batch:
    """The jobs in the order of the inputs, and then of the dimensions."""

    folder: Path
    jobs: tuple[BatchJob, ...]

    @property
    def failed(self) -> tuple[BatchJob, ...]:
        return tuple(job for job in self.jobs if job.status is Status.FAILED)

    def counts(self) -> dict[str, int]:
        found = Counter(job.status for job in self.jobs)
        return {str(status): found[status] for status in Status}

    def rows(self) -> list[dict[str, Any]]:
        """The table in summary.csv."""
        return [job.row() for job in self.jobs]

    def summary(self) -> dict[str, Any]:
        """The object in summary.json."""
        return self.counts() | {"jobs": [job.as_json() for job in self.jobs]}

    def save(self) -> None:
        contents = csv_lines(self.rows(), ending="\n"), [json.dumps(self.summary(), indent=2), "\n"]
        for name, lines in zip(FILES, contents, strict=True):
            write_lines(self.folder / name, lines)

    def __repr__(self) -> str:
        return f"Batch({', '.join(f'{count} {status}' for status, count in self.counts().items() if count)})"


def prepare(folder: Path) -> None:
    """Makes the folder, and finds out before any work that the summaries can be written and replace only our own."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, opening in FILES.items():
            ensure_writable(path := folder / name)
            if path.exists():
                with path.open("rb") as file:
                    if file.read(len(opening)) not in (opening, b""):
                        raise OutputError(f"{path}: cannot write: it is not a batch's summary, and would be lost")
    except FileExistsError as error:
        raise OutputError(f"{folder}: cannot write: it is not a folder") from error
    except OSError as error:
        raise OutputError(f"{folder}: cannot write: {error.strerror}") from error


def _part(section: Any, key: str) -> Any:
    return section.get(key) if section else None
