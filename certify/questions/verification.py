"""Checking a stored certificate, and that it is about a given matrix."""

import os
from pathlib import Path

from certify.errors import CertificateRejected
from certify.formats import read_as_recorded
from certify.proof.certificate import Certificate, verify_file


def verify(path: str | os.PathLike[str], matrix: object = None, *, allow_large: bool = False) -> Certificate:
    """The certificate in the file, with every claim proved again. Raises CertificateRejected otherwise.

    With `matrix`, it must also have the same entries, and the same ids where both have ids. A file
    that would take very long to check needs `allow_large`.
    """
    certificate = verify_file(Path(path), allow_large)
    if matrix is not None:
        own, expected = certificate.matrix, read_as_recorded(matrix, certificate.record.get("reading"))
        if own.sha256 != expected.sha256:
            raise CertificateRejected(f"{path}: it is about another matrix: the entries differ")
        if own.ids_sha256 and expected.ids_sha256 and own.ids_sha256 != expected.ids_sha256:
            raise CertificateRejected(f"{path}: it is about another matrix: the entries agree, but the ids differ")
    return certificate
