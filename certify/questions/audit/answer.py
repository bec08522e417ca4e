"""From a matrix and a model's vectors to a checked certificate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from certify.errors import CertificateRejected
from certify.formats import Reading
from certify.options import Options
from certify.proof.arrays import Indices
from certify.proof.audit import Isometry, LeastTurns
from certify.proof.audit.best_queries import Brackets
from certify.proof.audit.claims import PORTABLE, judge, with_others
from certify.proof.audit.corpus import Corpus, Variant
from certify.proof.audit.results import largest
from certify.proof.audit.subject import Task
from certify.proof.certificate import Checked, confirm
from certify.proof.claims import Evidence
from certify.proof.witness import Finding
from certify.questions.audit.matching import query_rows, subject_of, variants_of
from certify.questions.audit.resuming import Earlier, Solved, earlier_answers
from certify.questions.budget import Budget, Stop
from certify.questions.conclusion import record_of
from certify.questions.stage import Remark, Steps, run_stage

if TYPE_CHECKING:
    from certify.questions.audit.proposing import Proposer

# Document vectors up to this size go into the certificate, which then verifies alone.
STORED_BYTES = 16e6


@dataclass(frozen=True, eq=False)
class Question:
    """An audit whose inputs were found to fit each other."""

    reading: Reading
    task: Task
    options: Options
    variants: list[Variant]
    earlier: Solved

    @classmethod
    def of(
        cls, reading: Reading, corpus: Corpus, model: Corpus | None, options: Options, resume: Earlier | None = None
    ) -> "Question":
        variants, unnamed = variants_of(options, corpus), reading.options.unnamed
        earlier = (
            Solved() if resume is None else earlier_answers(resume, reading.matrix, corpus, options, unnamed, variants)
        )
        task = _task(reading, corpus, model, options, [witness.queries for witness in earlier.best.values()])
        # Every fault that the vectors have as they are is named before the work starts.
        task.documents(Variant())
        for variant in (Variant(), *variants) if task.subject.queries is not None else ():
            task.queries(variant)
        return cls(reading, task, options, variants, earlier)

    @property
    def turns(self) -> bool:
        return self.options.turns and self.task.subject.queries is not None

    def answer(self, proposer: "Proposer", budget: Budget) -> Checked:
        """After Ctrl-C too, with what had been proved by then."""
        matrix = self.reading.matrix
        outcome = run_stage("audit", self._search, proposer, Evidence(matrix, ()), budget)
        (stage,) = outcome.stages
        if stage.notes:  # without one of its variants, the audit would not be the one that was asked for
            raise MemoryError if stage.stop is Stop.TOO_LARGE else CertificateRejected(stage.notes[0])
        found = {f.witness.variant: f for f in outcome.findings if isinstance(f, Brackets)}
        others = [f for f in outcome.findings if isinstance(f.witness, LeastTurns | Isometry)]
        known = Evidence(matrix, (outcome.findings[0], *(found[variant] for variant in self.variants), *others))
        stages = [stage, *([proposer.helpers.record()] if proposer.helpers else [])]
        record = record_of(self.reading, self.options.record("audit"), stages, budget)
        return confirm(known, {"audits": strongest_audits(known.findings)}, record)

    def _search(self, proposer: "Proposer", known: Evidence, budget: Budget) -> Steps[Stop | None]:
        """The cheap variants go first, so that what they leave of their time goes to the others.

        The turns of the largest variant count as one more, together with their control, which follows this stage.
        """
        task, left = self.task, len(self.variants) + self.turns
        full, solved = task.subject.corpus.vectors.shape[1], True
        known = yield task.subject
        for done, variant in enumerate(sorted(self.variants, key=lambda own: (own.truncate or full, not own.quantize))):
            name = f"{variant.truncate or full} dimensions {variant.quantize or ''}"
            share = budget.share(1 / (left - done)).named(name)
            witness = proposer.best_queries(task, variant, self.earlier.best.get(variant), share)
            solved &= len(witness.queries) == len(task.subject.sample)
            share.tick("checking")
            known = yield witness
            if self.options.all_subsets:
                share.tick("the isometry constant")
                yield proposer.isometry(witness, task, self.options)
        if self.turns:
            checked = {f.witness.variant: f for f in known.findings if isinstance(f, Brackets)}
            audit = largest([judge(checked[own], PORTABLE, PORTABLE) for own in self.variants if own in checked])
            share = budget.share(1 / 2).named("least turns")
            turns = proposer.least_turns(audit, self.earlier.turns.get(audit.witness.variant), share)
            solved &= (len(turns.queries) if turns else 0) == task.queries(audit.witness.variant).lengths.astype(
                bool
            ).sum()
            if turns:
                share.tick("checking")
                yield turns
        yield Remark(backend=proposer.solver.backends.last_used.name)
        return Stop.CONVERGED if solved else budget.stop or Stop.TIME_LIMIT


def strongest_audits(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    return [judge(own, PORTABLE, PORTABLE, turned, spread).summary() for own, turned, spread in with_others(findings)]


def drawn(candidates: Indices, options: Options) -> Indices:
    """A larger sample with the same seed contains a smaller one.

    It follows the seed alone, and not a named stream, so that any stored audit resumes with its own queries.
    """
    return np.sort(np.random.default_rng(options.seed).permutation(candidates)[: options.sample])


def _task(reading: Reading, corpus: Corpus, model: Corpus | None, options: Options, solved: list[Indices]) -> Task:
    """No query that was solved is dropped from the sample."""
    matrix = reading.matrix
    store = corpus.vectors.nbytes <= STORED_BYTES if options.store_documents is None else options.store_documents
    if store:  # a copy, which later changes to the caller's array do not reach
        corpus = Corpus(corpus.vectors.copy(), corpus.ids)
    subject = subject_of(reading, corpus, options)
    candidates = np.flatnonzero(subject.judgements(matrix).rankable)
    sample = np.unique(np.concatenate([drawn(candidates, options), *solved]).astype(np.int64))
    subject = replace(subject, sample=sample)
    if model is not None and len(sample):
        rows = query_rows(model, matrix, candidates, corpus, options)[np.searchsorted(candidates, sample)]
        subject = replace(subject, queries=model.vectors[rows])
    if store:
        subject = replace(subject, documents=corpus.vectors, document_ids=np.array(corpus.ids) if corpus.ids else None)
    return subject.task(matrix)
