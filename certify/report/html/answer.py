"""A certificate's answer: the top of a report, and all that a notebook shows."""

from typing import get_args

from certify.proof.certificate import Checked
from certify.report.html.rendering import render
from certify.report.query_margins import largest
from certify.report.text.audit import Topic, audit_parts
from certify.report.text.audit_sizes import size_of
from certify.report.text.certificate import answers, bracket_rows, describe_matrix

LISTED = 10  # ids in a table
LONGEST_ID = 120


def html_summary(certificate: Checked) -> str:
    """The sentences and the tables, as a fragment of HTML. It neither checks nor draws, so it is quick."""
    return render("notebook.html", **answer(certificate))


def answer(certificate: Checked) -> dict[str, object]:
    """The values of answer.html. A dimension that was asked about comes before the rest."""
    found, audits = answers(certificate), certificate.audits
    parts = audit_parts(audits, LISTED, LONGEST_ID) if audits else []
    return {
        "matrix": describe_matrix(certificate.matrix) if found or not audits else None,
        "paragraphs": [" ".join(found[key]) for key in ("embedding", "curve", "margin", "sign_rank") if key in found],
        "brackets": list(bracket_rows(certificate)),
        "audit": {topic: [part for its_topic, part in parts if its_topic == topic] for topic in get_args(Topic)},
        "audited_size": size_of(largest(audits)) if audits else None,
    }
