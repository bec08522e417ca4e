"""The files that a command writes beside its certificate. Each set is found to be safe before the work starts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from certify.api.paths import ensure_safe_to_write
from certify.api.pictures import require_picture, save_picture
from certify.errors import InputError
from certify.formats.writing import ensure_fits, writer_for
from certify.options import Options
from certify.proof.certificate import Checked
from certify.proof.matrix import Matrix
from certify.questions.answer import Start
from certify.questions.budget import Stop
from certify.questions.core import QUERY_COUNT
from certify.questions.embedding.checkpoint import writer_of
from certify.questions.exact import stored_integers
from certify.questions.reduction import for_solvers, merge_duplicates
from certify.solvers import machine
from certify.solvers.margin import sdpa
from certify.solvers.specified import Partial
from certify.storage import replacing, sibling, write_archive

LARGEST_SDPA = 2e9  # bytes


@dataclass(frozen=True)
class AnswerFiles:
    """Of `run`, `margin`, `rank`, `embed` and `curve`."""

    options: Options
    certificate: Path
    embedding: Path | None
    plot: Path | None
    sdpa: Path | None = None
    core: Path | None = None
    core_queries: int | None = None

    @property
    def checkpoint(self) -> Path | None:
        return sibling(self.certificate, "checkpoint.npz") if self.options.trains else None

    def ensure_safe(self, inputs: Sequence[Path | None]) -> None:
        if self.embedding and self.options.dim is None:
            raise InputError("--save-embedding needs --dim")
        if self.sdpa and self.options.rule != "zero":
            raise InputError("--export-sdpa writes the SDP at threshold zero")
        if self.core_queries is not None:
            QUERY_COUNT.check("--core-queries", self.core_queries)
            if not self.core:
                raise InputError("--core-queries needs --save-core")
        if self.core:
            writer_for(self.core, with_ids=True)
        require_picture(self.plot)
        named = {"the certificate": self.certificate, "the checkpoint": self.checkpoint, "the core": self.core}
        ensure_safe_to_write(
            inputs, named | {"the embedding": self.embedding, "the plot": self.plot, "the SDP": self.sdpa}
        )

    def ensure_room(self, matrix: Matrix) -> None:
        if self.embedding and 16.0 * sum(matrix.shape) * (dim := self.options.dim or 0) > machine.memory():
            raise InputError(f"vectors of dimension {dim} would not fit in memory; leave out --save-embedding")
        if self.sdpa and (size := sdpa.BYTES_PER_PAIR * _merged(matrix).specified) > LARGEST_SDPA:
            raise InputError(f"the SDP would take about {size / 1e9:,.0f} GB as text; leave out --export-sdpa")
        if self.core:  # without a number of queries, its size is not known yet
            ensure_fits(self.core, matrix, min(self.core_queries or 0, matrix.shape[0]) * matrix.shape[1])

    def start(self, init: Path | None, resume: bool) -> Start:
        """A run that ended by itself left no checkpoint, and is resumed from the vectors in its certificate."""
        if resume and self.checkpoint and not self.checkpoint.exists() and self.certificate.exists():
            return Start(self.certificate, self.checkpoint)
        return Start(init, self.checkpoint, resume)

    def settle_checkpoint(self, certificate: Checked, start: Start) -> bool:
        """Removes this run's own if training ended by itself. Returns whether it is kept, to go on from."""
        stops = [stage["stop"] for stage in certificate.record["stages"] if stage["name"] == "training"]
        if not (stops and self.checkpoint and writer_of(self.checkpoint) == start.writer):
            return False
        if finished := stops[-1] in (Stop.CONVERGED, Stop.STALLED):
            self.checkpoint.unlink(missing_ok=True)
        return not finished

    def write_extras(self, certificate: Checked) -> Iterator[Path]:
        """Yields each file once it is written. The embedding is left out if it has no positive margin."""
        matrix, result = certificate.matrix, certificate.embedding
        if self.plot:
            from certify.report.figures.curve import curve_figure

            yield save_picture(curve_figure(certificate), self.plot)
        if self.sdpa:
            with replacing(self.sdpa) as file:
                file.writelines(piece.encode() for piece in sdpa.lines(_merged(matrix)))
            yield self.sdpa
        if self.embedding and result and (result.exact if self.options.exact else result.vectors):
            arrays: dict[str, Any] = {
                "query_ids": np.array([matrix.query_id(row) for row in range(matrix.shape[0])]),
                "document_ids": np.array([matrix.document_id(column) for column in range(matrix.shape[1])]),
            }
            if whole := self.options.exact and stored_integers(certificate):  # past int64, as decimal text
                arrays["queries"], arrays["documents"] = (
                    own.astype(str) if own.dtype == object else own for own in whole
                )
            else:
                arrays |= {"queries": result.queries, "documents": result.documents}
            if result.threshold != "zero":
                arrays["thresholds"] = result.thresholds
            if codes := result.codes():
                arrays["query_codes"], arrays["document_codes"] = codes
            write_archive(self.embedding, arrays)
            yield self.embedding


def _merged(matrix: Matrix) -> Partial:
    return for_solvers(merge_duplicates(matrix).matrix)
