"""What an earlier audit has solved. Its witnesses are only proposals here, and are checked again with the new ones."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

from certify.errors import CertificateRejected, InputError
from certify.options import Options
from certify.proof import layout
from certify.proof.audit import BestQueries
from certify.proof.audit.corpus import Corpus, Variant
from certify.proof.certificate import Checked
from certify.proof.matrix import Matrix

Earlier: TypeAlias = Checked | str | os.PathLike[str]


def earlier_answers(
    earlier: Earlier, matrix: Matrix, corpus: Corpus, options: Options, unnamed: str, variants: Sequence[Variant]
) -> dict[Variant, BestQueries]:
    """Raises InputError unless the new audit keeps all of the earlier one."""
    try:
        stored = earlier if isinstance(earlier, Checked) else layout.read(Path(earlier), math.inf, corpus)
        found = [witness for witness in stored.witnesses if isinstance(witness, BestQueries)]
        if not found:
            raise InputError("it is no audit")
        if stored.matrix.digests != matrix.digests:
            raise InputError("it is about another matrix")
        for witness in found:
            witness.work(matrix)  # confirms the form of every array
            _require_same_question(witness, corpus, options, unnamed, variants)
    except (InputError, CertificateRejected) as error:
        name = "that certificate" if isinstance(earlier, Checked) else earlier
        raise InputError(f"cannot resume from {name}: {error}") from error
    return {witness.variant: witness for witness in found}


def _require_same_question(
    witness: BestQueries, corpus: Corpus, options: Options, unnamed: str, variants: Sequence[Variant]
) -> None:
    subject = witness.subject
    if subject.sha256 != corpus.sha256:
        raise InputError("it is about other document vectors")
    if (subject.threshold, subject.similarity) != (options.threshold, options.similarity):
        raise InputError(f"it has --threshold {subject.threshold} and --similarity {subject.similarity}")
    if subject.unnamed != unnamed:
        raise InputError(f"in it, the documents that the matrix does not name are {subject.unnamed}")
    if witness.variant not in variants:
        flags = f"--truncate {witness.truncate or 'full'} --quantize {witness.quantize or 'none'}"
        raise InputError(f"it holds an audit for {flags}, which would be lost; ask for that too")
