"""What an earlier audit has solved. Its witnesses are only proposals here, and are checked again with the new ones."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from certify.errors import CertificateRejected, InputError
from certify.options import Options
from certify.proof import layout
from certify.proof.audit import BestQueries, LeastTurns
from certify.proof.audit.corpus import Corpus, Variant
from certify.proof.certificate import Checked
from certify.proof.matrix import Matrix
from certify.questions.audit.matching import numbered_from

Earlier: TypeAlias = Checked | str | os.PathLike[str]


@dataclass(frozen=True)
class Solved:
    best: dict[Variant, BestQueries] = field(default_factory=dict)
    turns: dict[Variant, LeastTurns] = field(default_factory=dict)


def earlier_answers(
    earlier: Earlier, matrix: Matrix, corpus: Corpus, options: Options, unnamed: str, variants: Sequence[Variant]
) -> Solved:
    """Raises InputError unless the new audit keeps all of the earlier one."""
    try:
        stored = earlier if isinstance(earlier, Checked) else layout.read(Path(earlier), math.inf, corpus)
        found = [witness for witness in stored.witnesses if isinstance(witness, BestQueries)]
        if not found:
            raise InputError("it is no audit")
        if stored.matrix.digests != matrix.digests:
            raise InputError("it is about another matrix")
        turns = [witness for witness in stored.witnesses if isinstance(witness, LeastTurns)]
        for answers in (*found, *turns):
            answers.work(matrix)  # confirms the form of every array
        for witness in found:
            _require_same_question(witness, matrix, corpus, options, unnamed, variants)
    except (InputError, CertificateRejected) as error:
        name = "that certificate" if isinstance(earlier, Checked) else earlier
        raise InputError(f"cannot resume from {name}: {error}") from error
    return Solved({witness.variant: witness for witness in found}, {own.best.variant: own for own in turns})


def _require_same_question(
    witness: BestQueries, matrix: Matrix, corpus: Corpus, options: Options, unnamed: str, variants: Sequence[Variant]
) -> None:
    subject = witness.subject
    if subject.sha256 != corpus.sha256:
        raise InputError("it is about other document vectors")
    if (subject.threshold, subject.similarity) != (options.threshold, options.similarity):
        raise InputError(f"it has --threshold {subject.threshold} and --similarity {subject.similarity}")
    if subject.goal != options.goal or (subject.goal == "top-k" and subject.top_k != options.top_k):
        raise InputError(f"it has --goal {subject.goal}" + f" and --top-k {subject.top_k}" * (subject.goal == "top-k"))
    if subject.ignore_identical_ids != bool(options.ignore_identical_ids):
        raise InputError(f"it was made {'with' if subject.ignore_identical_ids else 'without'} --ignore-identical-ids")
    if subject.numbered_from != numbered_from(matrix.document_ids, corpus, "document", options):
        raise InputError("it matches the vectors by position, and their ids are row numbers in another order")
    if subject.unnamed != unnamed:
        raise InputError(f"in it, the documents that the matrix does not name are {subject.unnamed}")
    if witness.variant not in variants:
        flags = f"--truncate {witness.truncate or 'full'} --quantize {witness.quantize or 'none'}"
        raise InputError(f"it holds an audit for {flags}, which would be lost; ask for that too")
