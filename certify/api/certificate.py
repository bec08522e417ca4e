"""The certificate as users hold it: the checker's result, which can also be saved and shown."""

import os
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Self

from certify.measure.audit.results import Measurements, measurements_of
from certify.proof.certificate import Checked
from certify.storage import write_certificate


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

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the certificate atomically: the path holds either its old content or all of the new."""
        write_certificate(Path(path), self)

    def __repr__(self) -> str:
        parts = [f"{self.matrix.shape[0]} queries x {self.matrix.shape[1]} documents"]
        if self.margin:
            parts.append(f"margin in [{self.margin.lower}, {self.margin.upper}]")
        if self.sign_rank:
            parts.append(f"sign rank in [{self.sign_rank.lower}, {self.sign_rank.upper}]")
        if embedding := self.embedding:
            parts.append(f"dimension {embedding.dim} {embedding.verdict} with margin >= {embedding.margin.lower}")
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
