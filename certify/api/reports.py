"""Verifies certificates, one in memory at a time, and puts them on an HTML page."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from certify.errors import CertificateRejected, CertificateUnreadable, InputError
from certify.option_rules import as_count
from certify.options import Options
from certify.proof.audit.corpus import Corpus
from certify.proof.certificate import Checked, verify_again, verify_file
from certify.questions.budget import Progress
from certify.report.html.page import Failure, Page
from certify.storage import replacing
from certify.vectors import read_audited

Source = Checked | str | os.PathLike[str]

PICTURED = 20  # certificates. The pictures of each take about a second, and 0.2 MB.


def html_report(
    certificates: Source | Iterable[Source] | Mapping[str, Source],
    *,
    documents: object = None,
    document_ids: object = None,
    packed: bool | None = None,
    bit_order: str | None = None,
    allow_large: bool = False,
    pictures: int = PICTURED,
) -> str:
    """The page for certificates or their paths: one, a list, or a dict by name.

    Each is verified first, also one in memory, and CertificateRejected is raised if one fails. `documents` go to the
    audits that hold only a digest. The first `pictures` certificates get pictures.
    """
    corpus = read_audited(documents, document_ids, Options(packed=packed, bit_order=bit_order))
    return page_of(certificates, corpus, allow_large, pictures, strict=True).html()


def page_of(
    certificates: object,
    corpus: Corpus | None,
    allow_large: bool,
    pictures: int,
    progress: Progress | None = None,
    strict: bool = False,
) -> Page:
    """Unless `strict`, it checks every one whatever happens to the others, and names one that fails."""
    named = _named(certificates)
    if (pictured := as_count(pictures)) is None or pictured < 0:
        raise InputError(f"pictures needs a number of certificates from 0 up, not {pictures!r}")
    page = Page(len(named), pictured)
    for number, (name, source) in enumerate(named, 1):
        if progress:
            progress("report", f"{number} of {len(named)}: {name}")
        try:
            page.add(name, _verified(source, allow_large, corpus))
        except CertificateRejected as error:
            if strict:
                raise
            reason = error.__cause__ if isinstance(error.__cause__, CertificateRejected) else error  # without the path
            page.failures.append(Failure(name, str(reason), type(error)(str(error))))
    return page


def save_page(page: Page, path: Path) -> None:
    with replacing(path) as file:
        file.write(page.html().encode())


def names_of(paths: Iterable[Path]) -> list[str]:
    """Without the folders that all share, which mean nothing to a reader."""
    whole = [Path(os.path.abspath(path)).parts for path in paths]  # noqa: PTH100
    shared = len(os.path.commonprefix([parts[:-1] for parts in whole]))  # noqa: RUF071
    return ["/".join(parts[shared:]) for parts in whole]


def _named(certificates: object) -> list[tuple[str, Source]]:
    """A path is named after its file, and a certificate in memory by its place."""
    given = certificates.values() if isinstance(certificates, Mapping) else certificates
    sources: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not sources or not all(isinstance(source, Checked | str | os.PathLike) for source in sources):
        raise InputError("a report needs certificates, or their paths")
    if isinstance(certificates, Mapping):
        return list(zip(map(str, certificates), sources, strict=True))
    files = iter(names_of(Path(source) for source in sources if not isinstance(source, Checked)))
    return [
        ("Certificate" + f" {number}" * (len(sources) > 1) if isinstance(source, Checked) else next(files), source)
        for number, source in enumerate(sources, 1)
    ]


def _verified(source: Source, allow_large: bool, documents: Corpus | None) -> Checked:
    """The document vectors go only to a file that cannot be checked without them."""
    if isinstance(source, Checked):
        return verify_again(source, allow_large)
    try:
        return verify_file(Path(source), allow_large)
    except CertificateUnreadable:
        if documents is None:
            raise
    return verify_file(Path(source), allow_large, documents)
