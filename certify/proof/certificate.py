"""The certificate: claims about one matrix, each confirmed by the checker."""

import json
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from certify.errors import CertificateRejected, CertificateUnreadable
from certify.proof import layout
from certify.proof.archive import TooLarge
from certify.proof.arrays import require
from certify.proof.audit.claims import confirm_audits
from certify.proof.audit.corpus import Corpus
from certify.proof.audit.results import Audit
from certify.proof.claims import Evidence
from certify.proof.matrix import Matrix
from certify.proof.results import BestMargin, InDimension, LossBounds, SignRank
from certify.proof.target import Target, judge
from certify.proof.thresholds import ZERO, rule
from certify.proof.witness import SPARSE_STEP, Witness

# Past these, `verify` wants to be asked: certificates come from other people. The work is a few minutes.
MAX_BYTES = 2e9
MAX_WORK = 1e13


@dataclass(frozen=True, eq=False, repr=False)
class Checked:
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
    losses: LossBounds | None = None

    @property
    def threshold(self) -> str:
        """The rule of its margins, apart from audits."""
        return next((own.threshold for own in (self.margin, self.embedding, *(self.curve or ())) if own), ZERO)

    def summary(self) -> dict[str, Any]:
        """Every claim, as the JSON object that the command prints."""
        summary: dict[str, Any] = {}
        for name in ("matrix", "margin", "sign_rank", "embedding", "curve", "target", "audits", "losses"):
            if (section := getattr(self, name)) is not None:
                summary[name] = [part.summary() for part in section] if type(section) is tuple else section.summary()
        return summary


def confirm(evidence: Evidence, claims: dict[str, Any], record: dict[str, Any]) -> Checked:
    """The certificate that makes these claims, if the evidence proves each of them."""
    for name in ("margin", "sign_rank", "embedding"):
        require(isinstance(claims.get(name, {}), dict), f"the section {name!r} is not an object")
    evidence = replace(evidence, threshold=_threshold_in(claims))
    margin = evidence.margin(claims["margin"]) if "margin" in claims else None
    curve = evidence.curve(claims["curve"]) if "curve" in claims else None
    return Checked(
        evidence.matrix,
        margin,
        evidence.at_zero.sign_rank(claims["sign_rank"]) if "sign_rank" in claims else None,
        evidence.in_dimension(claims["embedding"]) if "embedding" in claims else None,
        tuple(finding.witness for finding in evidence.findings),
        record,
        curve,
        judge(claims["target"], margin, curve) if "target" in claims else None,
        confirm_audits(evidence.findings, claims["audits"]) if "audits" in claims else None,
        evidence.losses(claims["losses"]) if "losses" in claims else None,
    )


def _threshold_in(claims: dict[str, Any]) -> str:
    """All margins in a certificate are under one rule."""
    points = claims["curve"] if isinstance(claims.get("curve"), list) else []
    sections = [own for own in (claims.get("margin"), claims.get("embedding"), *points) if isinstance(own, dict)]
    named = {rule(section.get("threshold", ZERO)) for section in sections}
    require(len(named) <= 1, "its sections are about different thresholds")
    return min(named, default=ZERO)


def verify_file(path: Path, allow_large: bool = False, documents: Corpus | None = None) -> Checked:
    """Checks every witness in the file against the matrix in it, and every claim against the witnesses."""
    try:
        return _verify(layout.read(path, math.inf if allow_large else MAX_BYTES, documents), allow_large)
    except CertificateRejected as error:
        raise type(error)(f"{path}: {error}") from error
    except TooLarge as error:
        raise CertificateUnreadable(f"{path}: {error}; pass --allow-large to go on") from error
    except MemoryError as error:
        raise CertificateUnreadable(f"{path}: there is not enough memory to check it") from error


def verify_again(certificate: Checked, allow_large: bool = False) -> Checked:
    """The checks of `verify_file`, for a certificate in memory."""
    contents = layout.Contents(certificate.matrix, certificate.witnesses, certificate.summary(), certificate.record)
    return _verify(contents, allow_large)


def _verify(stored: layout.Contents, allow_large: bool) -> Checked:
    matrix = stored.matrix
    require(_same(stored.summary.get("matrix"), matrix.summary()), "the summary is about another matrix")
    # Each witness passes over the matrix a few times, and may leave a number for each query in memory.
    passes, work = 5.0 * SPARSE_STEP * matrix.offsets.nnz + 5e4 * sum(matrix.shape), 0.0
    for witness in stored.witnesses:
        stored.allowance.reserve("witnesses", witness.memory(matrix))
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
