"""`certify.audit`: from a matrix and a model's vectors to a checked certificate."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import partial
from itertools import product

import numpy as np

import certify
from certify.api.certificate import Certificate, Interrupted
from certify.errors import InputError
from certify.formats import Reading, read
from certify.parallel.workers import connected
from certify.proof.arrays import Indices
from certify.proof.audit import BestQueries, Subject
from certify.proof.audit.best_queries import Brackets
from certify.proof.audit.corpus import Corpus, UnusableVectors, Variant
from certify.proof.audit.subject import Task, judgements, rows_named
from certify.proof.certificate import confirm
from certify.proof.claims import Evidence
from certify.proof.matrix import Matrix
from certify.questions.audit.resuming import Earlier, earlier_answers
from certify.questions.audit.settings import TOP_K, Settings
from certify.questions.audit.unnamed import unnamed_under
from certify.questions.clock import Clock, Stop
from certify.questions.conclusion import strongest_audits
from certify.questions.spreading_audits import Helpers
from certify.vectors import QUERIES, read_vectors

# Document vectors up to this size go into the certificate, which then verifies alone.
STORED_BYTES = 16e6


def audit(
    matrix: object,
    documents: object,
    queries: object = None,
    *,
    document_ids: object = None,
    query_ids: object = None,
    ignore: object = None,
    threshold: str = "per-query",
    similarity: str = "cosine",
    truncate: int | Iterable[int | None] | None = None,
    quantize: str | Iterable[str | None] | None = None,
    top_k: int = TOP_K,
    lipschitz: float | None = None,
    sample: int | None = None,
    resume: Earlier | None = None,
    store_documents: bool | None = None,
    solver: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
    progress: Callable[[str, str], None] | None = None,
    executor: object = None,
) -> Certificate:
    """Which queries any query vector could rank correctly with these documents, and which the model's own do.

    `documents` and `queries` are each a path, a folder of shards, an array, a tensor, or a dict from ids
    to vectors. `certificate.audits` has an entry for each pair of `truncate` and `quantize`. `resume`
    is an earlier audit, or its file, whose solved queries are kept. `ignore` holds pairs to leave free.
    `executor` spreads the queries: a `concurrent.futures.Executor`, a Dask client, or a Dask scheduler's address.
    """
    settings = Settings(
        threshold, similarity, truncate, quantize, top_k, lipschitz, sample, store_documents, solver, seed, time_limit
    )
    clock = Clock(settings.time_limit)
    corpus, model = read_vectors(documents, document_ids), read_model(queries, query_ids)
    reading = read(matrix, ignore=ignore)
    return answer(reading, corpus, model, settings, resume, clock, progress, executor)


def read_model(queries: object, ids: object) -> Corpus | None:
    if queries is None and ids is not None:
        raise InputError("query ids need query vectors: pass --queries too")
    return None if queries is None else read_vectors(queries, ids, QUERIES)


def answer(
    reading: Reading,
    corpus: Corpus,
    model: Corpus | None,
    settings: Settings,
    resume: Earlier | None,
    clock: Clock,
    progress: Callable[[str, str], None] | None,
    executor: object = None,
) -> Certificate:
    """Raises Interrupted, with what was proved, after Ctrl-C."""
    matrix, report = reading.matrix, progress or (lambda stage, state: None)
    variants, unnamed = _variants(settings, corpus), unnamed_under(reading.options)
    if reading.strays and unnamed == "negative" and len(corpus.vectors) > matrix.shape[1]:
        raise InputError(
            f"{reading.strays:,} of the ignored pairs are not in the matrix, and a document that it does not name"
            " is a negative; add such documents with --corpus"
        )
    earlier = {} if resume is None else earlier_answers(resume, matrix, corpus, settings, unnamed, variants)

    try:
        report("vectors", "reading")
        task = _task(matrix, corpus, model, settings, unnamed, [witness.queries for witness in earlier.values()])
        with connected(executor) as workers, clock.deferring_interrupt():
            helpers = Helpers(workers, clock) if workers else None
            found = _solve_and_check(task, variants, earlier, settings.solver, clock, report, helpers)
            evidence = Evidence(matrix, [task.subject.check(matrix), *found])
            solved = all(len(brackets.ceilings) == len(task.subject.sample) for brackets in found)
            stop = Stop.CONVERGED if solved else Stop.INTERRUPTED if clock.interrupted else Stop.TIME_LIMIT
            record = {
                "version": certify.__version__,
                "reading": reading.record(),
                "options": asdict(settings),
                "stages": [{"name": "audit", "stop": stop.value}, *([helpers.record()] if helpers else [])],
                "interrupted": clock.interrupted,
            }
            certificate = Certificate.of(confirm(evidence, {"audits": strongest_audits(found)}, record))
    except UnusableVectors as error:
        raise InputError(str(error)) from error
    if clock.interrupted:
        raise Interrupted(certificate)
    return certificate


def _solve_and_check(
    task: Task,
    variants: list[Variant],
    earlier: dict[Variant, BestQueries],
    solver: str,
    clock: Clock,
    report: Callable[[str, str], None],
    helpers: Helpers | None,
) -> list[Brackets]:
    """The cheap variants go first, so that what they leave of their time goes to the others."""
    from certify.questions.audit.solving import propose  # loads numba

    found, full = {}, task.subject.corpus.vectors.shape[1]
    for done, variant in enumerate(sorted(variants, key=lambda variant: variant.truncate or full)):
        tell = partial(report, f"{variant.truncate or full} dimensions {variant.quantize or ''}")
        with clock.share(1 / (len(variants) - done)):
            witness = propose(task, variant, earlier.get(variant), solver, clock, tell, helpers)
        tell("checking")
        found[variant] = witness.check(task.matrix)
    return [found[variant] for variant in variants]


def _variants(settings: Settings, corpus: Corpus) -> list[Variant]:
    dim = corpus.vectors.shape[1]
    if (longest := max(cut or 0 for cut in settings.truncate)) > dim:
        raise InputError(f"vectors of {dim} dimensions cannot be truncated to {longest}")
    return [Variant(*pair) for pair in product(settings.truncate, settings.quantize)]


def _task(
    matrix: Matrix, corpus: Corpus, model: Corpus | None, settings: Settings, unnamed: str, solved: list[Indices]
) -> Task:
    """A larger sample with the same seed contains a smaller one, and no query that was solved is dropped."""
    candidates = np.flatnonzero(judgements(matrix, corpus, unnamed).rankable)
    drawn = np.random.default_rng(settings.seed).permutation(candidates)[: settings.sample]
    sample = np.unique(np.concatenate([drawn, *solved]).astype(np.int64))
    queries = None
    if model is not None and len(sample):
        queries = model.vectors[_rows_of(model, matrix, candidates, corpus)[np.searchsorted(candidates, sample)]]
    store = corpus.vectors.nbytes <= STORED_BYTES if settings.store_documents is None else settings.store_documents
    if store:  # a copy, which later changes to the caller's array do not reach
        corpus = Corpus(corpus.vectors.copy(), corpus.ids)
    ids = np.array(corpus.ids) if store and corpus.ids else None
    rule = (settings.threshold, settings.similarity, settings.top_k, settings.lipschitz, unnamed)
    task = Subject(corpus.sha256, corpus.vectors if store else None, ids, sample, queries, *rule, corpus).task(matrix)

    # Every fault that the vectors have as they are is named before the work starts.
    if Variant() not in _variants(settings, corpus):
        task.documents(Variant())
    if queries is not None:
        for variant in (Variant(), *_variants(settings, corpus)):
            task.queries(variant)
    return task


def _rows_of(model: Corpus, matrix: Matrix, queries: Indices, corpus: Corpus) -> Indices:
    """Where the model keeps these queries."""
    (count, dim), wanted = model.vectors.shape, corpus.vectors.shape[1]
    if dim != wanted:
        raise InputError(f"query vectors have {dim} dimensions, and document vectors {wanted}")
    if matrix.query_ids is not None:
        return rows_named(tuple(matrix.query_ids[row] for row in queries), model, "query")
    if count != matrix.shape[0]:
        raise InputError(
            f"there are {count:,} query vectors for {matrix.shape[0]:,} rows; "
            "a matrix without ids is matched by position"
        )
    return queries
