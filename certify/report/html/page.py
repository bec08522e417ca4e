"""One self-contained HTML page for one certificate or many, each verified as it is added."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import certify
from certify.api.verification import supplied_documents
from certify.errors import CertificateRejected, CertificateUnreadable, InputError
from certify.proof.audit.corpus import Corpus
from certify.proof.certificate import Checked, verify_again, verify_file
from certify.report import comparison
from certify.report.figures.comparison import draw_comparison
from certify.report.html import style
from certify.report.html.markup import Markup, joined, picture, table, tag
from certify.report.html.proof_sources import TRUSTED
from certify.report.html.sections import chapter
from certify.report.numbers import counted
from certify.storage import replacing

Source = Checked | str | os.PathLike[str]

PICTURED = 20  # certificates. The pictures of each take about a second, and 0.2 MB.
MOST_COMPARED = 60  # rows of the comparison's picture

_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy"'
    " content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">"
)


def html_report(
    certificates: Source | Iterable[Source] | Mapping[str, Source],
    *,
    documents: object = None,
    document_ids: object = None,
    allow_large: bool = False,
    pictures: int = PICTURED,
) -> str:
    """The page for certificates or their paths: one, a list, or a dict by name.

    Each is verified first, also one in memory, and CertificateRejected is raised if one fails. `documents` go to the
    audits that hold only a digest. The first `pictures` certificates get pictures.
    """
    named = list(_named(certificates))
    report = Report(len(named), supplied_documents(documents, document_ids), allow_large, pictures)
    for name, source in named:
        report.add(name, source)
    return report.page()


def names_of(paths: Iterable[Path]) -> list[str]:
    """Without the folders that all share, which mean nothing to a reader."""
    whole = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100
    shared = len(os.path.commonprefix([parts[:-1] for parts in whole]))  # noqa: RUF071
    return ["/".join(parts[shared:]) for parts in whole]


@dataclass
class Report:
    """A page in the making, for `count` certificates. Only one of them is in memory at a time."""

    count: int
    documents: Corpus | None = None
    allow_large: bool = False
    pictures: int = PICTURED
    entries: list[comparison.Entry] = field(default_factory=list)
    chapters: list[Markup] = field(default_factory=list)
    failures: list[Markup] = field(default_factory=list)

    def __post_init__(self) -> None:
        if type(self.pictures) is not int or self.pictures < 0:
            raise InputError(f"pictures needs a number of certificates from 0 up, not {self.pictures!r}")

    def add(self, name: str, source: Source) -> None:
        """Raises CertificateRejected unless it verifies. The page then names it, and shows none of its claims."""
        try:
            certificate = self._verified(source)
        except CertificateRejected as error:
            verdict = "Not checked" if isinstance(error, CertificateUnreadable) else "Rejected"
            reason = str(error.__cause__ if isinstance(error.__cause__, CertificateRejected) else error)
            self.failures.append(
                tag("p", tag("span", verdict, class_="failed"), " ", tag("strong", name), ": ", reason)
            )
            raise
        title, heading = ("h1", "h2") if self.count == 1 else ("h2", "h3")
        verdict = tag("p", tag("span", "Verified", class_="verified"), " Its witnesses prove every claim.")
        body = chapter(certificate, heading, len(self.chapters) < self.pictures)
        self.chapters.append(tag("article", tag(title, name), verdict, body, id=f"c{len(self.chapters) + 1}"))
        self.entries.append(comparison.entry(name, certificate))

    def page(self) -> str:
        alone = self.count == len(self.entries) == 1
        title = self.entries[0].name if alone else counted(self.count, "certificate")
        footer = tag(
            "footer",
            tag("p", TRUSTED),
            tag(
                "p",
                f"Checked by certify {certify.__version__} as this page was made. The page itself proves nothing: run ",
                tag("code", "certify verify"),
                " on a certificate to check it yourself.",
            ),
        )
        overview = [] if alone else [tag("section", tag("h1", title), *self._overview())]
        head = tag("head", _HEAD, tag("title", f"{title} - certify"), tag("style", style.SHARED, style.PAGE))
        body = tag("body", tag("main", joined([*overview, *self.chapters], "\n")), footer, class_="certify")
        return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"

    def write(self, path: Path) -> None:
        with replacing(path) as file:
            file.write(self.page().encode())

    def _verified(self, source: Source) -> Checked:
        """The document vectors go only to a file that cannot be checked without them."""
        if isinstance(source, Checked):
            return verify_again(source, self.allow_large)
        try:
            return verify_file(Path(source), self.allow_large)
        except CertificateUnreadable:
            if self.documents is None:
                raise
        return verify_file(Path(source), self.allow_large, self.documents)

    def _overview(self) -> Iterator[Markup]:
        if self.failures:
            text = f"{len(self.entries):,} verified, and {len(self.failures):,} did not. Only the verified are shown."
        else:
            text = "All verified: their witnesses prove every claim."
        yield tag("p", text)
        yield from self.failures
        links = [(tag("a", one.name, href=f"#c{number}"), one) for number, one in enumerate(self.entries, 1)]
        yield from _compared(comparison.COLUMNS, [(link, *one.cells) for link, one in links if one.cells], "short")
        variants = [(link if k == 0 else "", *cells) for link, one in links for k, cells in enumerate(one.audits)]
        yield from _compared(comparison.AUDIT_COLUMNS, variants, "number")
        drawable = [one for one in self.entries if one.best or one.in_dimension]
        if self.pictures and 1 < len(drawable) <= MOST_COMPARED:
            caption = "Each bar holds the best margin. A single mark is a bracket too narrow to see."
            yield picture(draw_comparison(drawable), "The brackets on the margins", caption, "compared")
        if 0 < self.pictures < len(self.entries):
            yield tag(
                "p",
                f"Only the first {self.pictures:,} below {'has' if self.pictures == 1 else 'have'} pictures.",
                class_="quiet",
            )


def _compared(columns: Sequence[str], rows: Sequence[Sequence[str]], kind: str) -> Iterator[Markup]:
    """Each row starts with a certificate's name. Empty columns are left out."""
    if rows:
        names, *others = zip(["certificate", *columns], *rows, strict=True)
        head, *body = zip(names, *(column for column in others if any(column[1:])), strict=True)
        yield table(head, body, ["name", *[kind] * (len(head) - 1)], stacked=kind == "short")


def _named(certificates: object) -> Iterator[tuple[str, Source]]:
    """A path is named after its file, and a certificate in memory by its place."""
    if isinstance(certificates, Mapping):
        sources = list(certificates.values())
    else:
        several = isinstance(certificates, Iterable) and not isinstance(certificates, str)
        sources = list(certificates) if several else [certificates]  # type: ignore[call-overload]
    if not sources or not all(isinstance(source, Checked | str | os.PathLike) for source in sources):
        raise InputError("a report needs certificates, or their paths")
    if isinstance(certificates, Mapping):
        yield from zip(map(str, certificates), sources, strict=True)
        return
    files = iter(names_of(Path(source) for source in sources if not isinstance(source, Checked)))
    for number, source in enumerate(sources, 1):
        unnamed = "Certificate" + f" {number}" * (len(sources) > 1)
        yield unnamed if isinstance(source, Checked) else next(files), source
