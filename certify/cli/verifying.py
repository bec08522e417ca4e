"""`certify verify`, and `--require-margin`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from certify.cli.output import Exit, complain, note, show, show_json, status_of
from certify.cli.presenting import Style
from certify.errors import CertificateRejected, InputError
from certify.formats import Ignoring, recorded_options
from certify.proof.certificate import Certificate
from certify.questions.verification import supplied_documents, verify
from certify.report.audit import describe_audits
from certify.report.numbers import at_least, printable
from certify.report.text import shortfalls


def verify_all(
    paths: Sequence[Path],
    matrix: Path | None,
    ignore: Path | None,
    documents: Path | None,
    document_ids: Path | None,
    allow_large: bool,
    required: float | None,
    style: Style,
    json: bool,
    quiet: bool,
) -> Exit:
    """Checks every file, whatever happens to the others. A rejection outranks an unreadable file."""
    validate_requirement(required)
    if ignore and not matrix:
        raise InputError("--ignore needs --matrix")
    source = Ignoring(matrix, ignore) if ignore else matrix
    corpus = supplied_documents(documents, document_ids)
    results: list[dict[str, Any]] = []
    statuses = set()
    for path in paths:
        try:
            certificate = verify(path, source, documents=corpus, allow_large=allow_large)
        except CertificateRejected as error:
            statuses.add(status := status_of(error))
            complain(f"rejected: {error}" if status is Exit.NOT_PROVED else error)
            results.append({"file": str(path), "verified": False, "error": str(error)})
            continue
        results.append({"file": str(path), "verified": True, "summary": style.summary(certificate)})
        if style.latex and not json:
            show(style.text(certificate))
        elif not json:
            about = f", about the matrix in {matrix}" if matrix else ""
            if matrix and (how := str(recorded_options(certificate.record.get("reading")))):
                about += f", read with {how}"
            show(printable(f"{path}: verified. Its witnesses prove every claim{about}."))
            if len(paths) == 1 and not quiet:
                show(f"\n{describe_audits(certificate.audits) if certificate.audits else style.text(certificate)}")
                for remark in shortfalls(certificate):
                    note(f"Unchecked, from the file's record: {remark}")
        if not meets_requirement(certificate, required, f"{path}: "):
            statuses.add(Exit.NOT_PROVED)
    if json:
        show_json({"certificates": results} if len(paths) > 1 else results[0].get("summary", results[0]))
    return min(statuses, default=Exit.ANSWERED)


def validate_requirement(required: float | None) -> None:
    if required is not None and not 0 <= required < float("inf"):
        raise InputError(f"--require-margin needs a number from 0 up, not {required}")


def meets_requirement(certificate: Certificate, required: float | None, prefix: str = "") -> bool:
    """Says so if it does not. A margin is positive, so even a requirement of 0 needs a proof."""
    if required is None:
        return True
    result = certificate.embedding
    bracket = result.margin if result else certificate.margin
    where = f" in dimension {result.dim}" if result else ""
    if certificate.audits and bracket is None:
        bracket = min((audit.margin for audit in certificate.audits), key=lambda worst: (worst.lower, worst.upper))
        where = " with these documents, for every query with something to rank"
    if bracket and bracket.lower > 0 and bracket.lower >= required:
        return True
    if bracket and (bracket.upper < required or bracket.upper == 0):
        complain(f"{prefix}a margin of {required} is impossible{where}")
    else:
        complain(
            f"{prefix}a margin of {required} was not proved{where}, only {at_least(bracket.lower if bracket else 0)}"
        )
    return False
