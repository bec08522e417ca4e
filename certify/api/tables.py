"""The table of a result, for a paper."""

from certify.measure.planning import Plan
from certify.proof.certificate import Checked
from certify.report.presentation import brackets_in_latex
from certify.report.text.plan import plan_in_latex


def latex(certificate: Checked | Plan, theory: bool = False) -> str:
    """The table of a certificate or a plan as a LaTeX tabular, which needs no package.

    `theory` adds what follows from a certificate's brackets.
    """
    return plan_in_latex(certificate) if isinstance(certificate, Plan) else brackets_in_latex(certificate, theory)
