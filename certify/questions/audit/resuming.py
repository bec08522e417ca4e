"""What an earlier audit has solved. Its witnesses are only proposals here, and are checked again with the new ones."""

from collections.abc import Sequence

from certify.errors import CertificateRejected, InputError
from certify.proof.audit import BestQueries
from certify.proof.audit.corpus import Corpus, Variant
from certify.proof.matrix import Matrix
from certify.proof.witness import Witness
from certify.questions.audit.settings import Settings


def earlier_answers(
    its_matrix: Matrix,
    witnesses: Sequence[Witness],
    matrix: Matrix,
    corpus: Corpus,
    settings: Settings,
    variants: Sequence[Variant],
) -> dict[Variant, BestQueries]:
    """Raises InputError unless the new audit keeps all of the earlier one."""
    found = [witness for witness in witnesses if isinstance(witness, BestQueries)]
    try:
        if not found:
            raise InputError("it is no audit")
        if (its_matrix.sha256, its_matrix.ids_sha256) != (matrix.sha256, matrix.ids_sha256):
            raise InputError("it is about another matrix")
        for witness in found:
            witness.work(matrix)  # confirms the form of every array
            _require_same_question(witness, matrix, corpus, settings, variants)
    except (InputError, CertificateRejected) as error:
        raise InputError(f"cannot resume from that certificate: {error}") from error
    return {witness.variant: witness for witness in found}


def _require_same_question(
    witness: BestQueries, matrix: Matrix, corpus: Corpus, settings: Settings, variants: Sequence[Variant]
) -> None:
    subject = witness.subject
    subject.task(matrix)
    if subject.sha256 != corpus.sha256:
        raise InputError("it is about other document vectors")
    if (subject.threshold, subject.similarity) != (settings.threshold, settings.similarity):
        raise InputError(f"it has --threshold {subject.threshold} and --similarity {subject.similarity}")
    if witness.variant not in variants:
        options = f"--truncate {witness.truncate or 'full'} --quantize {witness.quantize or 'none'}"
        raise InputError(f"it holds an audit for {options}, which would be lost; ask for that too")
