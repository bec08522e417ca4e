"""`certify verify`, and `--require-margin`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from certify.api.certificate import Certificate
from certify.cli.output import Exit, complain, note, show, show_json, status_of
from certify.cli.paths import certificates_in
from certify.cli.presenting import Style
from certify.errors import CertificateRejected, CertifyError, InputError
from certify.formats import Ignoring, recorded_options
from certify.parallel.processes import Processes, WorkerFailed
from certify.parallel.workers import Workers
from certify.proof.audit.corpus import Corpus
from certify.questions.options import worker_count
from certify.questions.verification import supplied_documents, verify
from certify.report.numbers import at_least, counted, printable
from certify.report.text.audit import describe_audits
from certify.report.text.certificate import shortfalls
from certify.solvers import machine

# Starting a worker takes about as long as checking this many small files, or this many bytes of large ones.
FILES_FOR_A_WORKER, BYTES_FOR_A_WORKER = 40, 2e6
DEPTH = 8  # files under way for each worker


@dataclass(frozen=True)
class Verdict:
    """All that there is to say about one file."""

    entry: dict[str, Any]
    status: Exit
    text: str = ""
    remarks: list[str] = field(default_factory=list)
    complaint: str | None = None

    @classmethod
    def failed(cls, path: Path, error: CertifyError) -> "Verdict":
        entry, status = {"file": str(path), "verified": False, "error": str(error)}, status_of(error)
        return cls(entry, status, complaint=f"rejected: {error}" if status is Exit.NOT_PROVED else str(error))


@dataclass(frozen=True)
class Examiner:
    matrix: Path | None
    ignore: Path | None
    corpus: Corpus | None
    allow_large: bool
    required: float | None
    style: Style
    in_full: bool

    def judge(self, path: Path) -> Verdict:
        source = Ignoring(self.matrix, self.ignore) if self.ignore else self.matrix
        try:
            certificate = verify(path, source, documents=self.corpus, allow_large=self.allow_large)
        except CertificateRejected as error:
            return Verdict.failed(path, error)
        entry = {"file": str(path), "verified": True, "summary": self.style.summary(certificate)}
        unmet = _unmet(certificate, self.required)
        remarks = list(shortfalls(certificate)) if self.in_full and not self.style.latex else []
        status = Exit.NOT_PROVED if unmet else Exit.ANSWERED
        return Verdict(entry, status, self._text(path, certificate), remarks, unmet and f"{path}: {unmet}")

    def _text(self, path: Path, certificate: Certificate) -> str:
        if self.style.latex:
            return self.style.text(certificate)
        about = f", about the matrix in {self.matrix}" if self.matrix else ""
        if self.matrix and (how := str(recorded_options(certificate.record.get("reading")))):
            about += f", read with {how}"
        text = printable(f"{path}: verified. Its witnesses prove every claim{about}.")
        if self.in_full:
            text += f"\n\n{describe_audits(certificate.audits) if certificate.audits else self.style.text(certificate)}"
        return text


def verify_all(
    given: Sequence[Path],
    matrix: Path | None,
    ignore: Path | None,
    documents: Path | None,
    document_ids: Path | None,
    allow_large: bool,
    required: float | None,
    style: Style,
    json: bool,
    quiet: bool,
    jobs: int | None = None,
) -> Exit:
    """Checks every file, whatever happens to the others. A rejection outranks an unreadable file."""
    validate_requirement(required)
    if ignore and not matrix:
        raise InputError("--ignore needs --matrix")
    paths = certificates_in(given)
    single = len(given) == 1 and paths == list(given)
    corpus = supplied_documents(documents, document_ids)
    examiner = Examiner(matrix, ignore, corpus, allow_large, required, style, single and not (quiet or json))
    count = min(worker_count(jobs) or _workers_for(paths), len(paths))
    # Each worker would need a copy of the vectors, and none could read a pipe.
    alone = count == 1 or corpus or any(path and not (path.is_file() or path.is_dir()) for path in (matrix, ignore))

    verdicts = []
    for verdict in map(examiner.judge, paths) if alone else _in_parallel(examiner, paths, count):
        verdicts.append(verdict)
        if verdict.text and not json:
            show(verdict.text)
        for remark in verdict.remarks:
            note(f"Unchecked, from the file's record: {remark}")
        if verdict.complaint:
            complain(verdict.complaint)
    entries = [verdict.entry for verdict in verdicts]
    if json:
        show_json(entries[0].get("summary", entries[0]) if single else {"certificates": entries})
    elif not single:
        note(f"Verified {sum(entry['verified'] for entry in entries):,} of {counted(len(paths), 'file')}.", quiet)
    return min((verdict.status for verdict in verdicts if verdict.status), default=Exit.ANSWERED)


def _workers_for(paths: Sequence[Path]) -> int:
    size = sum(path.stat().st_size for path in paths if os.path.isfile(path))  # noqa: PTH113
    return max(1, min(machine.cores(), int(len(paths) / FILES_FOR_A_WORKER + size / BYTES_FOR_A_WORKER)))


def _in_parallel(examiner: Examiner, paths: Sequence[Path], count: int) -> Iterator[Verdict]:
    """In the order of the paths. The workers are our own processes, and run the same checker."""
    calls = ((place, partial(examiner.judge, path)) for place, path in enumerate(paths))
    with Processes(count) as processes, closing(Workers(processes).run(calls, depth=DEPTH)) as answers:
        early: dict[int, Any] = {}
        for place, path in enumerate(paths):
            while place not in early:
                early.update([next(answers)])
            answer = early.pop(place)
            if isinstance(answer, WorkerFailed):
                answer = Verdict.failed(path, WorkerFailed(f"{path}: not checked: {answer}"))
            if isinstance(answer, CertifyError):
                raise answer
            yield answer


def validate_requirement(required: float | None) -> None:
    if required is not None and not 0 <= required < float("inf"):
        raise InputError(f"--require-margin needs a number from 0 up, not {required}")


def meets_requirement(certificate: Certificate, required: float | None) -> bool:
    """Says so if it does not."""
    if unmet := _unmet(certificate, required):
        complain(unmet)
    return not unmet


def _unmet(certificate: Certificate, required: float | None) -> str | None:
    """A margin is positive, so even a requirement of 0 needs a proof."""
    if required is None:
        return None
    result = certificate.embedding
    bracket = result.margin if result else certificate.margin
    where = f" in dimension {result.dim}" if result else ""
    if certificate.audits and bracket is None:
        bracket = min((audit.margin for audit in certificate.audits), key=lambda worst: (worst.lower, worst.upper))
        where = " with these documents, for every query with something to rank"
    if bracket and bracket.lower > 0 and bracket.lower >= required:
        return None
    if bracket and (bracket.upper < required or bracket.upper == 0):
        return f"a margin of {required} is impossible{where}"
    return f"a margin of {required} was not proved{where}, only {at_least(bracket.lower if bracket else 0)}"
