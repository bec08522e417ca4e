"""`certify.sizes` and `certify.compare`, which only measure, and so make no certificate."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from certify.api.models import Model, by_name, contents_of, own_variants, scanning_backends, usable
from certify.errors import InputError
from certify.formats import Reading, read
from certify.formats.sources import naming
from certify.measure.audit.comparison import Entrant, compared
from certify.measure.audit.neighbours import top_k_as_truth
from certify.measure.audit.own_variants import OwnVariant
from certify.measure.audit.results import Comparison, Sizes
from certify.measure.audit.sizes import Bench
from certify.options import TOLERANCE, TOP_K, Options
from certify.proof.audit.subject import Task, quoted
from certify.questions.audit.answer import Question
from certify.questions.budget import Budget, Progress
from certify.solvers.scan import Scanner
from certify.vectors.packing import require_packed_alike


def sizes(
    matrix: object,
    documents: object,
    queries: object,
    *,
    document_ids: object = None,
    query_ids: object = None,
    ignore: object = None,
    index: str | Iterable[str] | None = None,
    rescore: int | Iterable[int] | None = None,
    variants: Mapping[str, tuple[object, ...]] | None = None,
    tolerance: float = TOLERANCE,
    similarity: str | None = None,
    top_k: int = TOP_K,
    packed: bool | None = None,
    bit_order: str | None = None,
    by_position: bool = False,
    ignore_identical_ids: bool | None = None,
    skip_missing: bool = False,
    count_empty: bool = False,
    sample: int | None = None,
    device: str = "auto",
    seed: int = 0,
    progress: Progress | None = None,
) -> Sizes:
    """What smaller indexes keep of the full size's quality, and the smallest within the tolerance.

    If `matrix` is None, the top k at full size are the truth. `variants` maps names to the vectors that a scheme of
    your own decodes to, and their size: (documents, bytes) or (documents, queries, bytes).
    """
    options = Options.of("sizes", locals())
    if matrix is None and ignore is not None:
        raise InputError("pairs to ignore need a matrix")
    model = Model.read(documents, queries, document_ids, query_ids, options)
    reading = None if matrix is None else read(matrix, ignore=ignore)
    return sizes_of(reading, model, variants, options, Budget.of(None, progress))


@usable()
def sizes_of(reading: Reading | None, model: Model, variants: object, options: Options, budget: Budget) -> Sizes:
    if model.queries is None:
        raise InputError("queries: an index is measured by the model's own query vectors, and these are None")
    truth, scanner = reading, scanning_backends(options, budget).scan
    queries = model.queries
    if truth is None and queries.ids is None:  # these numbers say nothing of which document a query is
        queries = replace(queries, ids=tuple(map(str, range(len(queries.vectors)))))
        options = replace(options, ignore_identical_ids=bool(options.ignore_identical_ids))
    own = own_variants(variants, replace(model, queries=queries), reading, options)
    if truth is None:
        scored = replace(options, similarity=model.similarity)
        truth, sampled = top_k_as_truth(model.documents, queries, scored, scanner)
        model = replace(model, queries=sampled)
    options = options if own or any(options.index) else replace(options, index=("auto",))
    bench, _ = _bench(truth, model, own, options, scanner)
    found = bench.sizes("judgements" if reading else "full size", budget.named("measuring"))
    if found is None:
        raise InputError("these vectors are too small for a ladder of indexes; name some with --index")
    return found


def compare(
    matrix: object,
    models: Mapping[str, tuple[object, object]],
    *,
    document_ids: object = None,
    query_ids: object = None,
    ignore: object = None,
    similarity: str | None = None,
    top_k: int = TOP_K,
    packed: bool | None = None,
    bit_order: str | None = None,
    by_position: bool = False,
    ignore_identical_ids: bool | None = None,
    skip_missing: bool = False,
    count_empty: bool = False,
    sample: int | None = None,
    device: str = "auto",
    seed: int = 0,
    progress: Progress | None = None,
) -> Comparison:
    """Which model retrieves better, and on which queries. `models` maps names to (documents, queries).

    `document_ids` and `query_ids` apply to every model.
    """
    options = Options.of("compare", locals())
    return comparison_of(
        read(matrix, ignore=ignore), models, document_ids, query_ids, options, Budget.of(None, progress)
    )


def comparison_of(
    reading: Reading, models: object, document_ids: object, query_ids: object, options: Options, budget: Budget
) -> Comparison:
    """One model is in memory at a time."""
    given, entrants = by_name(models, "models", "(documents, queries)", (2,)), dict[str, Entrant]()
    if len(given) < 2:
        raise InputError("a comparison needs at least two models")
    scanner, like_bits = scanning_backends(options, budget).scan, set[bool | None]()
    for name, (documents, queries) in given.items():
        budget.named("measuring").tick(name)
        with naming(f"the model {quoted(name)}"), usable():
            model = Model.read(documents, queries, document_ids, query_ids, options)
            if model.queries is None:
                raise InputError("its queries are None")
            require_packed_alike(like_bits := like_bits | {model.documents.like_bits})
            budget.announce(f"Read the documents of {quoted(name)} as {contents_of(model.documents)}; {model.scoring}")
            entrants[name] = Entrant.of(*_bench(reading, model, {}, options, scanner))
            entrants[name].require_like(entrants[first := next(iter(given))], first)
    return compared(reading.matrix, entrants)


def _bench(
    reading: Reading, model: Model, own: Mapping[str, OwnVariant], options: Options, scanner: Scanner
) -> tuple[Bench, Task]:
    assert model.queries is not None
    options = replace(options, similarity=model.similarity, store_documents=False)
    task = Question.of(reading, model.documents, model.queries, options).task
    if not reading.matrix.positives.nnz:
        raise InputError("no query has a positive, so there is nothing to measure")
    return Bench.of(reading, task, model.documents, model.queries, own, options, scanner), task
