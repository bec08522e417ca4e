"""`certify.audit`."""

from collections.abc import Iterable

from certify.api.certificate import Certificate, delivered
from certify.formats import read
from certify.options import TOP_K, Options
from certify.questions.audit.answer import answer
from certify.questions.audit.resuming import Earlier
from certify.questions.budget import Budget, Progress
from certify.vectors import QUERIES, read_if_given, read_vectors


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
    progress: Progress | None = None,
    executor: object = None,
) -> Certificate:
    """Which queries any query vector could rank correctly with these documents, and which the model's own do.

    `documents` and `queries` are each a path, a folder of shards, an array, a tensor, or a dict from ids
    to vectors. `certificate.audits` has an entry for each pair of `truncate` and `quantize`. `resume`
    is an earlier audit, or its file, whose solved queries are kept. `ignore` holds pairs to leave free.
    `executor` spreads the queries: a `concurrent.futures.Executor`, a Dask client, or a Dask scheduler's address.
    """
    options = Options.of("audit", locals())
    budget = Budget.of(options.time_limit, progress)
    corpus, model = read_vectors(documents, document_ids), read_if_given(queries, query_ids, QUERIES)
    return delivered(answer(read(matrix, ignore=ignore), corpus, model, options, budget, resume, executor))
