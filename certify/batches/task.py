"""One job of a batch, and which certificates answer it.

Matrices are read here and certificates are written here, so a worker needs none of our files. What it sends back is
verified like a stranger's file before it gets its name.
"""

import tempfile
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from certify.errors import CertificateRejected, CertifyError
from certify.formats import Reading
from certify.options import QUESTIONS, Options
from certify.parallel.workers import leave_if_abandoned
from certify.proof.certificate import Checked, verify_file
from certify.questions.answer import answer
from certify.questions.budget import Budget
from certify.saving import write_certificate
from certify.storage import Backup, drafting
from certify.supersession import reason_to_keep


@dataclass(frozen=True, eq=False)
class BatchTask:
    reading: Reading
    options: Options
    origin: str
    path: Path

    def run(self) -> bytes:
        """The certificate's file. Runs on a worker."""
        certificate = answer("run", self.reading, self.options, Budget.of(self.options.time_limit, leave_if_abandoned))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "made.cert.npz")
            write_certificate(path, replace(certificate, record=certificate.record | {"origin": self.origin}))
            return path.read_bytes()

    def accept(self, content: object) -> tuple[Checked, list[Backup]]:
        """Whatever is at the path stays, unless `content` verifies and answers this task."""
        if isinstance(content, CertifyError):
            raise content
        with drafting(self.path) as draft:
            draft.file.write(content if isinstance(content, bytes) else b"")
            draft.file.flush()
            try:
                certificate = self.verified(draft.scratch)
            except CertificateRejected as error:
                reason = str(error).removeprefix(f"{draft.scratch}: ")
                raise CertificateRejected(f"the worker's certificate was rejected: {reason}") from error
            return certificate, draft.publish(partial(reason_to_keep, new=certificate))

    def verified(self, path: Path) -> Checked:
        """An option that is newer than the certificate counts as having had its default."""
        certificate = verify_file(path, allow_large=True)
        record, dim = certificate.record, certificate.embedding and certificate.embedding.dim
        if certificate.matrix.digests != self.reading.matrix.digests:
            raise CertificateRejected("it is about another matrix")
        stored, defaults = record.get("options"), Options().record(*QUESTIONS)
        alike = isinstance(stored, dict) and defaults | stored == self.options.record(*QUESTIONS)
        answers = certificate.margin and certificate.sign_rank and dim == self.options.dim
        if (
            not (alike and answers and certificate.threshold == self.options.rule)
            or record.get("interrupted") is not False
        ):
            raise CertificateRejected("it answers another question, or was interrupted")
        return certificate
