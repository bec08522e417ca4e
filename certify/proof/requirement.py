"""Whether a certificate proves a required margin."""

from dataclasses import dataclass

from certify.proof.audit.results import Audit
from certify.proof.certificate import Checked
from certify.proof.results import InDimension
from certify.proof.thresholds import ZERO, allows


@dataclass(frozen=True)
class Unmet:
    about: Audit | InDimension | None  # None stands for the best margin
    proved: float
    impossible: bool


def unmet(certificate: Checked, required: float, threshold: str = ZERO) -> Unmet | None:
    """The worst failure, if there is one. A margin is positive, so even a requirement of 0 needs a proof.

    Every audit must prove it, for all subsets if it is about those, and so must the embedding. The best margin is what
    other vectors could reach, so it decides only where there is neither. Those two must prove it under `threshold`.
    """
    deciding: list[Audit | InDimension | None] = list(certificate.audits or ())
    if certificate.embedding or not deciding:
        deciding.append(certificate.embedding)
    failures = []
    for about in deciding:
        every_set = about.all_subsets if isinstance(about, Audit) else None
        margin = every_set.margin if every_set else about.margin if about else certificate.margin
        its_own = threshold if isinstance(about, Audit) else certificate.threshold
        if margin is None or not allows(threshold, its_own):
            failures.append(Unmet(about, 0.0, False))
        elif margin.lower == 0 or margin.lower < required:
            impossible = its_own == threshold and (margin.upper == 0 or margin.upper < required)
            failures.append(Unmet(about, margin.lower, impossible))
    return min(failures, key=lambda failure: (not failure.impossible, failure.proved), default=None)
