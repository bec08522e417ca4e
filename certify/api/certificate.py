"""The certificate as users hold it: the checker's result, which can also be saved and shown."""

import os
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
from numpy.typing import NDArray

from certify.measure.audit.record import Measurements, measurements_of
from certify.measure.search import search_of
from certify.measure.wrong_pairs import WrongPairs
from certify.options import GAP, Options
from certify.proof.certificate import Checked
from certify.proof.matrix import Matrix
from certify.questions.budget import Budget, Progress
from certify.questions.core import QUERY_COUNT, core_of
from certify.questions.exact import stored_integers
from certify.saving import write_certificate
from certify.solvers.training.engine import Seen


@dataclass(frozen=True, eq=False, repr=False)
class Certificate(Checked):
    """Checked answers about a matrix. A section that was not asked for is None."""

    @classmethod
    def of(cls, checked: Checked) -> Self:
        return cls(**{part.name: getattr(checked, part.name) for part in fields(checked)})

    @cached_property
    def measurements(self) -> Measurements | None:
        """What an audit measured. It comes from the record, so nothing here is proved or checked."""
        return measurements_of(self)

    @cached_property
    def wrong_pairs(self) -> WrongPairs | None:
        """Of an embedding that failed in `check`. It too comes from the record."""
        try:
            return msgspec.convert(self.record["measurements"]["wrong_pairs"], WrongPairs)
        except (LookupError, TypeError, msgspec.ValidationError):
            return None

    @cached_property
    def search(self) -> Seen | None:
        """What the trainer saw on its way to `embedding`. It too comes from the record."""
        return search_of(self)

    def integers(self) -> tuple[NDArray[Any], NDArray[Any]] | None:
        """Stored integer vectors for every row and column: as int64, or as Python's own where they need more."""
        return stored_integers(self)

    def core(
        self,
        queries: int | None = None,
        *,
        gap: float = GAP,
        device: str = "auto",
        time_limit: float | None = None,
        progress: Progress | None = None,
    ) -> Matrix | None:
        """Finds the submatrix that limits the answer. `write_matrix` saves it, and every question takes it.

        On its own it has the lower bound on the sign rank and, within `gap`, the upper bound on the best margin,
        of those that this certificate holds. The margin is under the certificate's threshold.

        Parameters
        ----------
        queries
            Asks instead for so many queries with all documents: the hardest for the best margin that a search finds.
            If the matrix has no more, that is all of it.
        gap
            The share by which the core's upper bound may exceed the whole's. A wider gap gives a smaller core.
        device
            Where a large SDP is solved, as in `best_margin`.
        time_limit
            The seconds after which the best core so far is returned. The default is 600.
        progress
            A function that is called with the stage's name and a short status.

        Returns
        -------
        Matrix or None
            The submatrix, in the order of the whole. Its ids are the whole's, or else its numbers there from 0.
            It is None if nothing limits the answer, since the bounds are trivial.

        Raises
        ------
        InputError
            If an argument makes no sense, or the certificate has no best margin and, without `queries`, no sign rank.
        """
        count = None if queries is None else QUERY_COUNT.check("the number of queries", queries)
        options = Options(gap=gap, device=device, time_limit=time_limit)
        found = core_of(self, options, Budget.of(options.time_limit, progress).promised(), count)
        return found.matrix if found else None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the certificate atomically. An older file that it does not supersede becomes a numbered backup."""
        write_certificate(Path(path), self)

    def __repr__(self) -> str:
        parts = [f"{self.matrix.shape[0]} queries x {self.matrix.shape[1]} documents"]
        if self.threshold != "zero":
            parts.append(f"threshold {self.threshold}")
        if self.margin:
            parts.append(f"margin in [{self.margin.lower}, {self.margin.upper}]")
        if self.sign_rank:
            parts.append(f"sign rank in [{self.sign_rank.lower}, {self.sign_rank.upper}]")
        if embedding := self.embedding:
            parts.append(f"dimension {embedding.dim} {embedding.verdict} with margin >= {embedding.margin.lower}")
        if wrong := self.wrong_pairs:
            worst = "".join(f", the worst ({pair.query!r}, {pair.document!r})" for pair in wrong.worst[:1])
            parts.append(f"wrong pairs: {wrong.count}{worst}")
        if self.curve:
            parts.append(f"a curve over dimensions {self.curve[0].dim} to {self.curve[-1].dim}")
        for audit in self.audits or ():
            rounded = f" in {audit.quantize}" if audit.quantize else ""
            parts.append(f"{audit.reachable} reachable and {audit.unreachable} not at {audit.dim} dimensions{rounded}")
        return f"Certificate({', '.join(parts)})"

    def _repr_html_(self) -> str:
        """For notebooks."""
        from certify.report.html.answer import html_summary

        return html_summary(self)


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. `certificate` holds what had been proved by then."""

    def __init__(self, certificate: Certificate) -> None:
        super().__init__()
        self.certificate = certificate


def delivered(checked: Checked) -> Certificate:
    """The answer of a run. Raises Interrupted if Ctrl-C cut it short."""
    if checked.record["interrupted"]:
        raise Interrupted(Certificate.of(checked))
    return Certificate.of(checked)
