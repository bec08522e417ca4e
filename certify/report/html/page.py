"""One self-contained HTML page for one certificate or many."""

from dataclasses import dataclass, field

from certify import __version__
from certify.errors import CertificateRejected, CertificateUnreadable
from certify.proof.certificate import Checked
from certify.report import comparison
from certify.report.figures.common import svg_uri
from certify.report.figures.comparison import draw_comparison
from certify.report.html.rendering import render
from certify.report.html.sections import sections

MOST_COMPARED = 60  # rows of the comparison's picture


@dataclass(frozen=True)
class Failure:
    """A file that did not verify. If it is `unreadable`, its claims were not judged."""

    name: str
    reason: str
    error: CertificateRejected  # with the whole path, and without a traceback, which would hold the witnesses

    @property
    def unreadable(self) -> bool:
        return isinstance(self.error, CertificateUnreadable)


@dataclass
class Page:
    """A page in the making, for `count` certificates, of which it keeps none. The first `pictures` get pictures."""

    count: int
    pictures: int
    entries: list[comparison.Entry] = field(default_factory=list)
    articles: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)

    def add(self, name: str, certificate: Checked) -> None:
        number = len(self.articles) + 1
        values = sections(certificate, pictures=number <= self.pictures)
        self.articles.append(render("certificate.html", name=name, number=number, alone=self.count == 1, **values))
        self.entries.append(comparison.entry(name, certificate))

    def html(self) -> str:
        drawable = [entry for entry in self.entries if entry.best or entry.in_dimension]
        compared = svg_uri(draw_comparison(drawable)) if self.pictures and 1 < len(drawable) <= MOST_COMPARED else None
        brackets = comparison.rows((entry.name, entry.brackets) for entry in self.entries)
        audits = comparison.rows((entry.name, entry.audits) for entry in self.entries)
        return render("page.html", page=self, brackets=brackets, audits=audits, compared=compared, version=__version__)
