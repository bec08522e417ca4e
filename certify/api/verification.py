"""Checking a stored certificate, and that it is about a given matrix."""

import os
from pathlib import Path

from certify.api.certificate import Certificate
from certify.errors import CertificateRejected
from certify.formats import Reading
from certify.formats.recorded import read_as_recorded
from certify.options import Options
from certify.proof.audit.corpus import Corpus
from certify.proof.binding import require_about, require_audit
from certify.proof.certificate import verify_file
from certify.vectors import read_audited


def verify(
    path: str | os.PathLike[str],
    matrix: object = None,
    *,
    documents: object = None,
    document_ids: object = None,
    packed: bool | None = None,
    bit_order: str | None = None,
    allow_large: bool = False,
) -> Certificate:
    """The certificate in the file, with every claim proved again. Raises CertificateRejected otherwise.

    With `matrix`, it must also have the same entries, and the same ids where both have ids. Ids tie
    an audit's columns to its vectors, so an audit must have any that `matrix` has. With `documents`,
    it must be an audit of those vectors; one of a large corpus cannot be checked without them. A file
    that would take very long to check needs `allow_large`. The result's `record["reading"]["options"]` are those with
    which `matrix` was read.
    """
    corpus = read_audited(documents, document_ids, Options(packed=packed, bit_order=bit_order))
    return verify_about(path, matrix, corpus, allow_large)[0]


def verify_about(
    path: str | os.PathLike[str], matrix: object, corpus: Corpus | None, allow_large: bool
) -> tuple[Certificate, Reading | None]:
    """Returns the verified certificate, and how `matrix` was read."""
    reading = None
    certificate = Certificate.of(verify_file(Path(path), allow_large, corpus))
    try:
        if corpus is not None:
            require_audit(certificate)
        if matrix is not None:
            reading = read_as_recorded(matrix, certificate.record.get("reading"), certificate.matrix)
            require_about(certificate, reading.matrix, reading.options.unnamed)
    except CertificateRejected as error:
        raise CertificateRejected(f"{path}: {error}") from error
    if reading and reading.source and isinstance(recorded := certificate.record.get("reading"), dict):
        recorded["options"] = reading.options.record()  # they decide which matrix the claims are about
    return certificate, reading
