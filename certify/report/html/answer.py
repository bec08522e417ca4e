"""A certificate's answer: the top of a report, and all that a notebook shows."""

from collections import defaultdict

from certify.measure.audit.record import measurements_of
from certify.proof.audit.results import largest
from certify.proof.certificate import Checked
from certify.report.html.rendering import render
from certify.report.text.audit import audit_parts
from certify.report.text.audit_sizes import size_of
from certify.report.text.certificate import answers, bracket_rows, describe_matrix
from certify.report.text.findings import NEXT_STEPS, findings

LISTED = 10  # ids in a table
LONGEST_ID = 120


def html_summary(certificate: Checked) -> str:
    """The sentences and the tables, as a fragment of HTML. It neither checks nor draws, so it is quick."""
    return render("notebook.html", **answer(certificate))


def answer(certificate: Checked) -> dict[str, object]:
    """The values of answer.html. A dimension that was asked about comes before the rest."""
    found, audits = answers(certificate), certificate.audits
    measured = measurements_of(certificate)
    parts = audit_parts(audits, measured, LISTED, LONGEST_ID) if audits else defaultdict(list)
    return {
        "matrix": describe_matrix(certificate.matrix) if found or not audits else None,
        "paragraphs": [
            " ".join(found[key])
            for key in ("threshold", "embedding", "curve", "margin", "sign_rank", "losses")
            if key in found
        ],
        "brackets": list(bracket_rows(certificate)),
        "findings": findings(largest(audits), measured) if audits else [],
        "next_step": measured and measured.next_step and NEXT_STEPS[measured.next_step],
        "audit": parts,
        "audited_size": size_of(largest(audits)) if audits else None,
    }
