"""A certificate in the form that was asked for."""

from dataclasses import dataclass
from typing import Any

from certify.proof.audit.results import Audit
from certify.proof.certificate import Checked
from certify.proof.requirement import unmet
from certify.proof.theory import consequences
from certify.proof.thresholds import allows
from certify.report.numbers import at_least
from certify.report.text.audit_sizes import size_of
from certify.report.text.certificate import describe, latex


@dataclass(frozen=True)
class Style:
    theory: bool = False
    latex: bool = False

    def summary(self, certificate: Checked) -> dict[str, Any]:
        extras: dict[str, Any] = {"theory": consequences(certificate).summary()} if self.theory else {}
        return certificate.summary() | extras | ({"latex": latex(certificate, self.theory)} if self.latex else {})

    def text(self, certificate: Checked) -> str:
        return (latex if self.latex else describe)(certificate, self.theory)


def unmet_requirement(certificate: Checked, required: float | None, threshold: str = "zero") -> str | None:
    """What the checker has against `--require-margin`, if anything."""
    if required is None or (failure := unmet(certificate, required, threshold)) is None:
        return None
    about, where = failure.about, ""
    if isinstance(about, Audit):
        size = f" at {size_of(about)}" * bool(about.truncate or about.quantize)
        every = f"set of {about.all_subsets.size:,}" if about.all_subsets else "query with something to rank"
        where = f" with these documents{size}, for every {every}"
    elif about:
        where = f" in dimension {about.dim}"
    if not isinstance(about, Audit) and not allows(threshold, certificate.threshold):
        return (
            f"its margins are under --threshold {certificate.threshold}, and {required} is required under {threshold}"
        )
    if failure.impossible:
        return f"a margin of {required} is impossible{where}"
    return f"a margin of {required} was not proved{where}, only {at_least(failure.proved)}"
