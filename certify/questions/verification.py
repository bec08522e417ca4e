"""Checking a stored certificate, and that it is about a given matrix."""

import os
from pathlib import Path

from certify.api.certificate import Certificate
from certify.errors import CertificateRejected, InputError
from certify.formats import read_as_recorded
from certify.proof.audit.corpus import Corpus
from certify.proof.certificate import verify_file
from certify.questions.audit.unnamed import unnamed_under
from certify.vectors import read_vectors


def verify(
    path: str | os.PathLike[str],
    matrix: object = None,
    *,
    documents: object = None,
    document_ids: object = None,
    allow_large: bool = False,
) -> Certificate:
    """The certificate in the file, with every claim proved again. Raises CertificateRejected otherwise.

    With `matrix`, it must also have the same entries, and the same ids where both have ids. Ids tie
    an audit's columns to its vectors, so an audit must have any that `matrix` has. With `documents`,
    it must be an audit of those vectors; one of a large corpus cannot be checked without them. A file
    that would take very long to check needs `allow_large`.
    """
    certificate = Certificate.of(verify_file(Path(path), allow_large, supplied_documents(documents, document_ids)))
    if documents is not None and not certificate.audits:
        raise CertificateRejected(f"{path}: it is not about these document vectors: it holds no audit")
    if matrix is not None:
        reading = read_as_recorded(matrix, certificate.record.get("reading"), certificate.matrix.document_ids)
        own, expected = certificate.matrix, reading.matrix
        if own.sha256 != expected.sha256:
            raise CertificateRejected(f"{path}: it is about another matrix: the entries differ")
        if (own.ids_sha256 or certificate.audits) and expected.ids_sha256 and own.ids_sha256 != expected.ids_sha256:
            raise CertificateRejected(f"{path}: it is about another matrix: the entries agree, but the ids differ")
        for audit in certificate.audits or ():
            if expected.document_ids is None and own.document_ids not in (None, audit.task.subject.corpus.ids):
                raise CertificateRejected(f"{path}: it matches vectors by id, and this matrix has only positions")
            if audit.documents > own.shape[1] and audit.unnamed != unnamed_under(reading.options):
                raise CertificateRejected(f"{path}: as the matrix is read, unnamed documents are not {audit.unnamed}")
    return certificate


def supplied_documents(documents: object, ids: object) -> Corpus | None:
    if documents is None and ids is not None:
        raise InputError("document ids need document vectors: pass --documents too")
    return None if documents is None else read_vectors(documents, ids)
