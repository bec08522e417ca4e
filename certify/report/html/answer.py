"""A certificate's answer as HTML: the top of a report, and all that a notebook shows."""

import re
from collections.abc import Iterator

from certify.proof.certificate import Checked
from certify.report.html import style
from certify.report.html.markup import Markup, joined, prose, table, tag
from certify.report.parts import Part
from certify.report.spread import largest
from certify.report.text.audit import Topic, audit_parts
from certify.report.text.audit_sizes import size_of
from certify.report.text.certificate import answers, bracket_rows, describe_matrix

LISTED = 10  # ids in a table
LONGEST_ID = 120


def html_summary(certificate: Checked) -> str:
    """The sentences and the tables, as a fragment of HTML. It neither checks nor draws, so it is quick."""
    parts = [*answer(certificate), *of_audits(certificate, "sizes"), *of_audits(certificate, "queries")]
    # The last two classes keep a notebook's MathJax from reading `$` in an id as a formula.
    return str(tag("div", tag("style", style.SHARED), *parts, class_="certify tex2jax_ignore mathjax_ignore"))


def answer(certificate: Checked) -> Iterator[Markup]:
    """A dimension that was asked about comes before the rest."""
    found = answers(certificate)
    if found or not certificate.audits:
        yield tag("p", describe_matrix(certificate.matrix), class_="quiet")
    if found:
        ordered = (" ".join(found[name]) for name in ("embedding", "curve", "margin", "sign_rank") if name in found)
        yield tag("div", *(_with_lead(paragraph, r": |(?<=\.) ") for paragraph in ordered), class_="answer")
        head, *rows = bracket_rows(certificate)
        yield table(head, rows, ("", "number", "number", ""))
    if certificate.audits:
        yield from (tag("p", str(part), class_="quiet") for part in _parts(certificate, "setting"))
        if verdicts := list(map(str, _parts(certificate, "answer"))):
            rest = (tag("p", prose(paragraph)) for paragraph in verdicts[1:])
            yield tag("div", _with_lead(verdicts[0], r"(?<=\.) "), *rest, class_="answer")
    elif not found:
        yield tag("p", "The certificate makes no claim about this matrix.")


def of_audits(certificate: Checked, topic: Topic) -> Iterator[Markup]:
    parts = _parts(certificate, topic)
    if parts and topic == "queries" and certificate.audits and _parts(certificate, "sizes"):
        yield tag("p", f"This is about {size_of(largest(certificate.audits))}, until another size is named.")
    for part in parts:
        if isinstance(part, str):
            yield tag("p", prose(part))
            continue
        kinds = ["number" if side == ">" else "short" if part.head else "" for side in part.sides]
        kinds[0] = "id" if part.notes else kinds[0]  # only the tables of queries have notes
        yield from [tag("p", part.title)] if part.title else []
        yield table(part.head, part.rows, kinds, part.notes)


def _parts(certificate: Checked, topic: Topic) -> list[Part]:
    parts = audit_parts(certificate.audits, LISTED, LONGEST_ID) if certificate.audits else []
    return [part for its_topic, part in parts if its_topic == topic]


def _with_lead(paragraph: str, boundary: str) -> Markup:
    """Bold up to the first match of `boundary`."""
    lead, *rest = re.split(f"({boundary})", paragraph, maxsplit=1)
    return tag("p", tag("strong", prose(lead)), joined(map(prose, rest)))
