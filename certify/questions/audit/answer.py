"""From a matrix and a model's vectors to a checked certificate."""

from collections.abc import Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from certify.errors import CertificateRejected, InputError
from certify.formats import Reading
from certify.options import Options
from certify.parallel.workers import connected
from certify.proof.arrays import Indices
from certify.proof.audit import BestQueries, Subject
from certify.proof.audit.best_queries import Brackets
from certify.proof.audit.claims import PORTABLE, judge
from certify.proof.audit.corpus import Corpus, UnusableVectors, Variant
from certify.proof.audit.subject import Task, judgements, rows_by_position, rows_named
from certify.proof.certificate import Checked, confirm
from certify.proof.claims import Evidence
from certify.proof.matrix import Matrix
from certify.proof.witness import Finding
from certify.questions.audit.distributed import Helpers
from certify.questions.audit.resuming import Earlier, earlier_answers
from certify.questions.budget import Budget, Stop
from certify.questions.conclusion import record_of
from certify.questions.stage import Steps, run_stage
from certify.solvers import first_run

# Document vectors up to this size go into the certificate, which then verifies alone.
STORED_BYTES = 16e6


def answer(
    reading: Reading,
    corpus: Corpus,
    model: Corpus | None,
    options: Options,
    budget: Budget,
    resume: Earlier | None = None,
    executor: object = None,
) -> Checked:
    """After Ctrl-C too, with what had been proved by then."""
    matrix, variants, unnamed = reading.matrix, _variants(options, corpus), reading.options.unnamed
    if reading.strays and unnamed == "negative" and len(corpus.vectors) > matrix.shape[1]:
        raise InputError(
            f"{reading.strays:,} of the ignored pairs are not in the matrix, and a document that it does not name"
            " is a negative; add such documents with --corpus"
        )
    earlier = {} if resume is None else earlier_answers(resume, matrix, corpus, options, unnamed, variants)
    try:
        budget.named("vectors").tick("reading")
        task = _task(matrix, corpus, model, options, unnamed, [witness.queries for witness in earlier.values()])
        with connected(executor) as workers, budget.deferring_interrupt(), first_run.watched(budget.announce, False):
            helpers = Helpers(workers) if workers else None
            search = partial(_search, variants, earlier, options.solver, helpers)
            outcome = run_stage("audit", search, task, Evidence(matrix, ()), budget)
            (stage,) = outcome.stages
            if stage.notes:  # without one of its variants, the audit would not be the one that was asked for
                raise MemoryError if stage.stop is Stop.TOO_LARGE else CertificateRejected(stage.notes[0])
            found = {f.witness.variant: f for f in outcome.findings if isinstance(f.witness, BestQueries)}
            known = Evidence(matrix, (outcome.findings[0], *(found[variant] for variant in variants)))
            record = record_of(
                reading, options.record("audit"), [stage, *([helpers.record()] if helpers else [])], budget
            )
            return confirm(known, {"audits": strongest_audits(known.findings)}, record)
    except UnusableVectors as error:
        raise InputError(str(error)) from error


def strongest_audits(findings: Sequence[Finding]) -> list[dict[str, Any]]:
    return [judge(found, PORTABLE, PORTABLE).summary() for found in findings if isinstance(found, Brackets)]


def _search(
    variants: list[Variant],
    earlier: dict[Variant, BestQueries],
    solver: str,
    helpers: Helpers | None,
    task: Task,
    known: Evidence,
    budget: Budget,
) -> Steps[Stop | None]:
    """The cheap variants go first, so that what they leave of their time goes to the others."""
    from certify.questions.audit.solving import propose  # loads numba

    yield task.subject
    full, solved = task.subject.corpus.vectors.shape[1], True
    for done, variant in enumerate(sorted(variants, key=lambda variant: variant.truncate or full)):
        name = f"{variant.truncate or full} dimensions {variant.quantize or ''}"
        share = budget.share(1 / (len(variants) - done)).named(name)
        witness = propose(task, variant, earlier.get(variant), solver, share, helpers)
        solved &= len(witness.queries) == len(task.subject.sample)
        share.tick("checking")
        yield witness
    return Stop.CONVERGED if solved else budget.stop or Stop.TIME_LIMIT


def _variants(options: Options, corpus: Corpus) -> list[Variant]:
    dim = corpus.vectors.shape[1]
    if (longest := max(cut or 0 for cut in options.truncate)) > dim:
        raise InputError(f"vectors of {dim} dimensions cannot be truncated to {longest}")
    return [Variant(*pair) for pair in product(options.truncate, options.quantizations)]


def _task(
    matrix: Matrix, corpus: Corpus, model: Corpus | None, options: Options, unnamed: str, solved: list[Indices]
) -> Task:
    """A larger sample with the same seed contains a smaller one, and no query that was solved is dropped.

    The sample follows the seed alone, and not a named stream, so that any stored audit resumes with its own queries.
    """
    candidates = np.flatnonzero(judgements(matrix, corpus, unnamed).rankable)
    drawn = np.random.default_rng(options.seed).permutation(candidates)[: options.sample]
    sample = np.unique(np.concatenate([drawn, *solved]).astype(np.int64))
    queries = None
    if model is not None and len(sample):
        queries = model.vectors[_rows_of(model, matrix, candidates, corpus)[np.searchsorted(candidates, sample)]]
    store = corpus.vectors.nbytes <= STORED_BYTES if options.store_documents is None else options.store_documents
    if store:  # a copy, which later changes to the caller's array do not reach
        corpus = Corpus(corpus.vectors.copy(), corpus.ids)
    ids = np.array(corpus.ids) if store and corpus.ids else None
    rule = (options.threshold, options.similarity, options.top_k, options.lipschitz, unnamed)
    task = Subject(corpus.sha256, corpus.vectors if store else None, ids, sample, queries, *rule, corpus).task(matrix)

    # Every fault that the vectors have as they are is named before the work starts.
    if Variant() not in _variants(options, corpus):
        task.documents(Variant())
    if queries is not None:
        for variant in (Variant(), *_variants(options, corpus)):
            task.queries(variant)
    return task


def _rows_of(model: Corpus, matrix: Matrix, queries: Indices, corpus: Corpus) -> Indices:
    """Where the model keeps these queries."""
    if (dim := model.vectors.shape[1]) != (wanted := corpus.vectors.shape[1]):
        raise InputError(f"query vectors have {dim} dimensions, and document vectors {wanted}")
    if matrix.query_ids is None:
        return rows_by_position(matrix.shape[0], model, "query")[queries]
    return rows_named(tuple(matrix.query_ids[row] for row in queries), model, "query")
