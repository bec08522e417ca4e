"""A certificate's answer as HTML: the top of a report, and all that a notebook shows."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from certify.proof.audit.results import Audit
from certify.proof.certificate import Certificate
from certify.report import style
from certify.report.audit import describe_audits
from certify.report.markup import Markup, joined, prose, table, tag
from certify.report.text import answers, bracket_rows, describe_matrix


def html_summary(certificate: Certificate) -> str:
    """The sentences and the table of brackets, as a fragment of HTML. It neither checks nor draws, so it is quick."""
    # The last two classes keep a notebook's MathJax from reading `$` in an id as a formula.
    classes = "certify tex2jax_ignore mathjax_ignore"
    return str(tag("div", tag("style", style.SHARED), *answer(certificate), class_=classes))


def answer(certificate: Certificate) -> Iterator[Markup]:
    """A dimension that was asked about comes before the rest."""
    yield tag("p", describe_matrix(certificate.matrix), class_="quiet")
    found = answers(certificate)
    ordered = [found[name] for name in ("embedding", "curve", "margin", "sign_rank") if name in found]
    if ordered:
        yield tag(
            "div",
            *(tag("p", joined([_lead(first), *map(prose, rest)], " ")) for first, *rest in ordered),
            class_="answer",
        )
        head, *rows = bracket_rows(certificate)
        yield table(head, rows, ("", "number", "number", ""))
    if certificate.audits:
        yield from _audits(certificate.audits)
    elif not ordered:
        yield tag("p", "The certificate makes no claim about this matrix.")


def _lead(sentence: str) -> Markup:
    """Bold up to its colon."""
    verdict, colon, rest = sentence.partition(": ")
    return joined([tag("strong", prose(verdict)), colon, prose(rest)])


def _audits(audits: Sequence[Audit]) -> Iterator[Markup]:
    for block in describe_audits(audits).split("\n\n"):
        for indented, group in groupby(block.split("\n"), lambda line: line.startswith("  ")):
            lines = list(group)
            yield tag("pre", joined(lines, "\n"), class_="scroll") if indented else tag("p", " ".join(lines))
