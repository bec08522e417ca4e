"""The certificate: claims about one matrix, each confirmed by the checker."""

import json
import math
import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from certify.errors import CertificateRejected, CertificateUnreadable
from certify.proof import layout
from certify.proof.arrays import require
from certify.proof.audit.claims import confirm_audits
from certify.proof.audit.corpus import Corpus
from certify.proof.audit.results import Audit
from certify.proof.claims import Evidence
from certify.proof.matrix import Matrix
from certify.proof.results import BestMargin, InDimension, SignRank
from certify.proof.target import Target, judge
from certify.proof.witness import SPARSE_STEP, Witness

# Past these, `verify` wants to be asked: certificates come from other people. The work is a few minutes.
MAX_BYTES = 2e9
MAX_WORK = 1e13


@dataclass(frozen=True, eq=False, repr=False)
class Certificate:
    """Checked answers about a matrix. A section that was not asked for is None.

    `record` says how the file was read and how the witnesses were found. It is not checked, and no
    claim rests on it.
    """

    matrix: Matrix
    margin: BestMargin | None
    sign_rank: SignRank | None
    embedding: InDimension | None
    witnesses: tuple[Witness, ...]
    record: dict[str, Any]
    curve: tuple[InDimension, ...] | None = None
    target: Target | None = None
    audits: tuple[Audit, ...] | None = None

    def summary(self) -> dict[str, Any]:
        """Every claim, as the JSON object that the command prints."""
        summary: dict[str, Any] = {}
        for name in ("matrix", "margin", "sign_rank", "embedding", "curve", "target", "audits"):
            if (section := getattr(self, name)) is not None:
                summary[name] = [part.summary() for part in section] if type(section) is tuple else section.summary()
        return summary

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the certificate atomically: the path holds either its old content or all of the new."""
        layout.write(Path(path), layout.Contents(self.matrix, self.witnesses, self.summary(), self.record))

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
        """For notebooks. The package's top level supplies the formatter, which no check depends on."""
        return str(import_module("certify").html_summary(self))


def confirm(evidence: Evidence, claims: dict[str, Any], record: dict[str, Any]) -> Certificate:
    """The certificate that makes these claims, if the evidence proves each of them."""
    for name in ("margin", "sign_rank", "embedding"):
        require(isinstance(claims.get(name, {}), dict), f"the section {name!r} is not an object")
    margin = evidence.margin(claims["margin"]) if "margin" in claims else None
    curve = evidence.curve(claims["curve"]) if "curve" in claims else None
    return Certificate(
        evidence.matrix,
        margin,
        evidence.sign_rank(claims["sign_rank"]) if "sign_rank" in claims else None,
        evidence.in_dimension(claims["embedding"]) if "embedding" in claims else None,
        tuple(finding.witness for finding in evidence.findings),
        record,
        curve,
        judge(claims["target"], margin, curve) if "target" in claims else None,
        confirm_audits(evidence.findings, claims["audits"]) if "audits" in claims else None,
    )


def verify_file(path: Path, allow_large: bool = False, documents: Corpus | None = None) -> Certificate:
    """Checks every witness in the file against the matrix in it, and every claim against the witnesses."""
    try:
        return _verify(layout.read(path, math.inf if allow_large else MAX_BYTES, documents), allow_large)
    except CertificateRejected as error:
        raise type(error)(f"{path}: {error}") from error
    except MemoryError as error:
        raise CertificateUnreadable(f"{path}: there is not enough memory to check it") from error


def verify_again(certificate: Certificate, allow_large: bool = False) -> Certificate:
    """The checks of `verify_file`, for a certificate in memory."""
    contents = layout.Contents(certificate.matrix, certificate.witnesses, certificate.summary(), certificate.record)
    return _verify(contents, allow_large)


def _verify(stored: layout.Contents, allow_large: bool) -> Certificate:
    matrix = stored.matrix
    require(_same(stored.summary.get("matrix"), matrix.summary()), "the summary is about another matrix")
    # Each witness passes over the matrix a few times, and may leave a number for each query in memory.
    passes, work = 5.0 * SPARSE_STEP * matrix.offsets.nnz + 5e4 * sum(matrix.shape), 0.0
    for witness in stored.witnesses:
        work += passes + witness.work(matrix)
        if work > MAX_WORK and not allow_large:
            raise CertificateUnreadable(f"checking takes over {work:.0e} operations; pass --allow-large to go on")

    evidence = Evidence(matrix, [witness.check(matrix) for witness in stored.witnesses])
    certificate = confirm(evidence, stored.summary, stored.record)
    # Whatever `confirm` did not look at, such as an unknown key or another threshold, is caught here.
    confirmed = certificate.summary()
    for name, section in stored.summary.items():
        require(name in confirmed and _same(section, confirmed[name]), f"the section {name!r} says more than is proved")
    return certificate


def _same(first: object, second: object) -> bool:
    """Equal as JSON, where true is not 1."""
    return json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)
