"""`certify.audit`: the proofs, and then the measurements that go into their record."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import msgspec

from certify.api.certificate import Certificate, delivered
from certify.api.models import Model, own_variants, scanning_backends, usable
from certify.api.texts import NO_TEXTS, TextSources
from certify.errors import InputError
from certify.formats import Reading, read
from certify.options import TOLERANCE, TOP_K, Options
from certify.parallel.workers import connected
from certify.proof.certificate import Checked
from certify.questions.audit.answer import Question
from certify.questions.audit.resuming import Earlier
from certify.questions.budget import Budget, Progress
from certify.solvers import first_run


def audit(
    matrix: object,
    documents: object,
    queries: object = None,
    *,
    document_ids: object = None,
    query_ids: object = None,
    query_texts: object = None,
    document_texts: object = None,
    ignore: object = None,
    threshold: str = "per-query",
    goal: str = "all",
    similarity: str | None = None,
    turns: bool = True,
    all_subsets: int | None = None,
    isometry_order: int | None = None,
    truncate: int | Iterable[int | None] | None = None,
    quantize: str | Iterable[str | None] | None = None,
    index: str | Iterable[str] | None = None,
    rescore: int | Iterable[int] | None = None,
    variants: Mapping[str, tuple[object, ...]] | None = None,
    tolerance: float = TOLERANCE,
    metric: str | None = None,
    top_k: int = TOP_K,
    packed: bool | None = None,
    bit_order: str | None = None,
    by_position: bool = False,
    ignore_identical_ids: bool | None = None,
    skip_missing: bool = False,
    count_empty: bool = False,
    lipschitz: float | None = None,
    sample: int | None = None,
    resume: Earlier | None = None,
    store_documents: bool | None = None,
    solver: str = "auto",
    device: str = "auto",
    seed: int = 0,
    time_limit: float | None = None,
    progress: Progress | None = None,
    executor: object = None,
) -> Certificate:
    """Which queries any query vector could serve with these documents, and how far the model's own are from that.

    `documents` and `queries` are each a path, a folder of shards, an array, a tensor, or a dict from ids
    to vectors. `certificate.audits` has an entry for each pair of `truncate` and `quantize`, and
    `certificate.measurements` what is not proved. `variants` is as for `certify.sizes`. `resume`
    is an earlier audit, or its file, whose solved queries are kept. `ignore` holds pairs to leave free.
    `query_texts` and `document_texts`, each a dict by id or a file, are shown beside the ids in a report.
    `executor` spreads the queries: a `concurrent.futures.Executor`, a Dask client, or a Dask scheduler's address.

    With `all_subsets`, the question is whether every set of so many documents can be returned, and `matrix` is None.
    """
    options = Options.of("audit", locals())
    budget = Budget.of(options.time_limit, progress)
    texts = TextSources(query_texts, document_texts)
    model = Model.read(documents, queries, document_ids, query_ids, options)
    reading = None if matrix is None else read(matrix, ignore=ignore)
    return delivered(audited(reading, model, variants, options, budget, resume, executor, texts))


@usable()
def audited(
    reading: Reading | None,
    model: Model,
    variants: object,
    options: Options,
    budget: Budget,
    resume: Earlier | None = None,
    executor: object = None,
    texts: TextSources = NO_TEXTS,
) -> Checked:
    """Every input is found to fit before the work starts."""
    from certify.measure.audit.diagnosis import measured  # these load numba
    from certify.measure.audit.sizes import Bench
    from certify.questions.audit.dimension import with_dimensions
    from certify.questions.audit.distributed import Helpers
    from certify.questions.audit.proposing import Proposer
    from certify.questions.audit.solving import Solver
    from certify.questions.audit.subsets import sets_to_audit

    budget.named("vectors").tick("reading")
    backends = scanning_backends(options.beside(executor), budget)
    if (model.queries is None or options.all_subsets) and (variants or any(options.index) or any(options.rescore)):
        raise InputError("an index is measured by the model's own queries: pass --queries too")
    own, measuring = own_variants(variants, model, reading, options), replace(options, similarity=model.similarity)
    options, notes = replace(options, similarity=model.provable(options)), list[str]()
    if options.similarity != model.similarity:
        notes.append(
            "The proofs are about cosines. The documents have one length up to rounding, so distance ranks alike"
        )
        budget.announce(notes[0])
    if options.all_subsets:
        if reading or model.queries:
            budget.announce("Judgements and query vectors play no part in --all-subsets, and were not used")
        model, searching = replace(model, queries=None), Solver(True, backends=backends)
        reading = sets_to_audit(model.documents, options, searching, budget.share(0.4))
    elif reading is None:
        raise InputError("an audit needs a matrix of judgements, or --all-subsets K")
    question = Question.of(reading, model.documents, model.queries, options, resume)
    texts.require_readable(reading.matrix)
    bench = None
    if model.queries and reading.matrix.positives.nnz:
        bench = Bench.of(reading, question.task, model.documents, model.queries, own, measuring, backends.scan)

    with connected(executor) as workers, budget.deferring_interrupt(), first_run.watched(budget.announce, False):
        solver = Solver(options.threshold == "per-query", options.solver, backends)
        proposer = Proposer(solver, Helpers(workers, options.device) if workers else None)
        checked = question.answer(proposer, budget)
        record = dict(checked.record)
        if not (record["interrupted"] or options.all_subsets):
            checked = with_dimensions(checked, options.seed, budget.named("dimension"))
            found = measured(checked.audits or (), reading, bench, proposer, options, budget)
            record["measurements"] = msgspec.to_builtins(texts.added_to(found, checked.audits or (), budget))
    ending = {"seconds": round(budget.elapsed, 3), "interrupted": budget.interrupted.is_set()}
    return replace(checked, record=record | {"notes": notes + backends.notes} | ending)
