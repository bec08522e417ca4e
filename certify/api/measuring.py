"""`certify.sizes` and `certify.compare`, which only measure, and so make no certificate."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from certify.api.models import Model, by_name, contents_of, own_variants, scanning_backends, usable
from certify.api.paths import ensure_safe_to_write
from certify.api.runs import named_runs, run_of
from certify.errors import InputError
from certify.formats import Reading, read, sources
from certify.measure.audit import faiss_codes
from certify.measure.audit.comparison import Contest
from certify.measure.audit.metrics import Metric
from certify.measure.audit.neighbours import top_k_as_truth
from certify.measure.audit.results import Comparison, Sizes
from certify.measure.audit.sizes import Bench
from certify.option_rules import FILE
from certify.options import TOLERANCE, TOP_K, Options
from certify.proof.audit.subject import quoted
from certify.questions.audit.answer import Question
from certify.questions.budget import Budget, Progress
from certify.storage import replacing
from certify.vectors import files_of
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
    metric: str | None = None,
    save_index: str | os.PathLike[str] | None = None,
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

    `metric` is a name of ir_measures. With `save_index`, FAISS builds and searches every row, and the recommended
    one, or else the full size, is written to that file for `faiss.read_index`.
    """
    options = Options.of("sizes", locals())
    if matrix is None and ignore is not None:
        raise InputError("pairs to ignore need a matrix")
    path = None if save_index is None else FILE.check("save_index", save_index)
    require_measurable(options, variants, path)
    if path:
        vectors = [file for given in _paths(documents, queries, document_ids, query_ids) for file in files_of(given)]
        judgements = [file for given in _paths(matrix, ignore) for file in sources.files_of(given)]
        ensure_safe_to_write([*vectors, *judgements], {"the index": path})
    model = Model.read(documents, queries, document_ids, query_ids, options)
    reading = None if matrix is None else read(matrix, ignore=ignore)
    found, bench = sizes_of(reading, model, variants, options, Budget.of(None, progress), in_faiss=bool(path))
    if path:
        write_index(found, bench, path)
    return found


def require_measurable(options: Options, variants: object, index: Path | None) -> None:
    """Raises for the faults that can be named before any file is read."""
    Metric.named(options.metric)
    if index and variants:
        raise InputError("--save-index cannot write a --variant, whose code it does not know; leave out one of the two")
    if index:
        faiss_codes.library("--save-index")


@usable()
def sizes_of(
    reading: Reading | None, model: Model, variants: object, options: Options, budget: Budget, in_faiss: bool
) -> tuple[Sizes, Bench]:
    if model.queries is None:
        raise InputError("queries: an index is measured by the model's own query vectors, and these are None")
    truth, scanner = reading, scanning_backends(options, budget).scan
    queries = model.queries
    if truth is None and queries.ids is None:  # these numbers say nothing of which document a query is
        queries = replace(queries, ids=tuple(map(str, range(len(queries.vectors)))))
        options = replace(options, ignore_identical_ids=bool(options.ignore_identical_ids))
    own = own_variants(variants, replace(model, queries=queries), reading, options)
    options = replace(options, similarity=model.similarity, store_documents=False)
    if truth is None:
        truth, queries = top_k_as_truth(model.documents, queries, options, scanner)
    options = options if own or any(options.index) else replace(options, index=("auto",))
    task = Question.of(truth, model.documents, queries, options).task
    _require_positives(truth)
    bench = Bench.of(truth, task, model.documents, queries, own, options, scanner, in_faiss)
    found = bench.sizes("judgements" if reading else "full size", budget.named("measuring"))
    if found is None:
        raise InputError("these vectors are too small for a ladder of indexes; name some with --index")
    return found, bench


def write_index(found: Sizes, bench: Bench, path: Path) -> Path:
    built = bench.built(next(row for row in found.rows if found.saved and row.name == found.saved.name))
    with replacing(path) as file:
        built.write(file)
    return path


def compare(
    matrix: object,
    models: Mapping[str, tuple[object, object]] | None = None,
    *,
    runs: Mapping[str, object] | None = None,
    chunks: bool = False,
    metric: str | None = None,
    baseline: str | None = None,
    tolerance: float = TOLERANCE,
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
    """Which system retrieves better, on which queries, and whether any is worse than a baseline.

    `models` maps names to (documents, queries). With `chunks`, a document's id may stand beside several vectors, and
    it scores as the best of them. `runs` maps names to results: a path, {query: {document: score}}, {query:
    [documents]}, a data frame, records or an array, or one of these with a format, as in (run, "distances").
    `document_ids` and `query_ids` apply to every model, and to the runs that have no ids.

    `metric` is a name of ir_measures. With a `baseline`, `gate.passed` is False if another system is shown to lose
    more than the share `tolerance` of its value.
    """
    options = Options.of("compare", locals())
    reading = read(matrix, ignore=ignore)
    return comparison_of(reading, models, runs, document_ids, query_ids, options, Budget.of(None, progress))


def comparison_of(
    reading: Reading,
    models: object,
    runs: object,
    document_ids: object,
    query_ids: object,
    options: Options,
    budget: Budget,
) -> Comparison:
    """The runs are read first, since their faults show soonest. One model is in memory at a time."""
    vectors = by_name({} if models is None else models, "models", "(documents, queries)", (2,))
    results = named_runs(runs)
    _require_systems(list(vectors), list(results), options)
    _require_positives(reading)
    contest, matched = Contest(reading, Metric.named(options.metric, reading), options), {}
    for name, (source, format) in results.items():
        with sources.naming(f"the run {quoted(name)}"), usable():
            matched[name], how = run_of(source, format, reading, document_ids, query_ids, options)
        budget.announce(f"Read the run {quoted(name)} as {how}")

    like_bits, backends = set[bool | None](), scanning_backends(options, budget)
    for name, (documents, queries) in vectors.items():
        budget.named("measuring").tick(name)
        with sources.naming(f"the model {quoted(name)}"), usable():
            model = Model.read(documents, queries, document_ids, query_ids, options)
            if model.queries is None:
                raise InputError("its queries are None")
            require_packed_alike(like_bits := like_bits | {model.documents.like_bits})
            budget.announce(f"Read the documents of {quoted(name)} as {contents_of(model.documents)}; {model.scoring}")
            contest.add_model(name, model.documents, model.queries, model.similarity, backends.scan)
    for name, run in matched.items():
        with sources.naming(f"the run {quoted(name)}"):
            contest.add_run(name, run)
    return contest.result()


def _require_systems(models: list[str], runs: list[str], options: Options) -> None:
    """A run, or a model with chunks, may stand alone, since no other command measures it."""
    names = [*models, *runs]
    if twice := {*models} & {*runs}:
        raise InputError(f"a model and a run both have the name {quoted(min(twice))}")
    if not names or (len(names) == 1 and (options.baseline or not (runs or options.chunks))):
        raise InputError("a comparison needs at least two models or runs, each given by --model or --run")
    if options.baseline not in (None, *names):
        known = ", ".join(map(quoted, names))
        raise InputError(f"the baseline {options.baseline!r:.60} is none of the systems, which are {known}")
    if options.baseline is None and options.tolerance != TOLERANCE:
        raise InputError("--tolerance is a share of the baseline's quality, so it needs --baseline NAME")
    if options.chunks and not models:
        raise InputError("--chunks is for the vectors of a --model; a run must name documents, and not their chunks")


def _require_positives(reading: Reading) -> None:
    if not reading.matrix.positives.nnz:
        raise InputError("no query has a positive, so there is nothing to measure")


def _paths(*given: object) -> list[Path]:
    return [Path(own) for own in given if isinstance(own, str | os.PathLike)]
