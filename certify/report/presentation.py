"""A certificate in the form that was asked for."""

from dataclasses import dataclass
from typing import Any

from certify.proof.certificate import Checked
from certify.proof.theory import consequences
from certify.report.parts import Table
from certify.report.text.certificate import bracket_rows, describe
from certify.report.text.latex import tabular


def brackets_in_latex(certificate: Checked, theory: bool) -> str:
    head, *rows = bracket_rows(certificate, theory)
    return tabular(Table(head, rows, alignments="<>><"))


@dataclass(frozen=True)
class Style:
    theory: bool = False
    latex: bool = False

    def summary(self, certificate: Checked) -> dict[str, Any]:
        extras: dict[str, Any] = {"theory": consequences(certificate).summary()} if self.theory else {}
        return (
            certificate.summary()
            | extras
            | ({"latex": brackets_in_latex(certificate, self.theory)} if self.latex else {})
        )

    def text(self, certificate: Checked) -> str:
        return (brackets_in_latex if self.latex else describe)(certificate, self.theory)
