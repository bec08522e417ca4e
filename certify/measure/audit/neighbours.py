"""Judgements where there are none: each query's top k at full size."""

import numpy as np
from scipy.sparse import csr_array

from certify.formats import Reading
from certify.options import Options
from certify.proof.audit.corpus import Corpus, Variant, encoded
from certify.proof.audit.subject import quoted
from certify.proof.matrix import Matrix
from certify.questions.audit.answer import drawn
from certify.questions.audit.matching import query_rows, subject_of
from certify.questions.audit.ranking import Searchable
from certify.solvers.scan import Scanner


def top_k_as_truth(corpus: Corpus, model: Corpus, options: Options, scanner: Scanner) -> tuple[Reading, Corpus]:
    """For a sample of the queries, and with their vectors. Those have ids, if only their numbers."""
    rows = drawn(np.arange(len(model.vectors)), options)
    model = Corpus(model.vectors[rows], tuple(model.ids[row] if model.ids else str(row) for row in rows.tolist()))
    shape = (len(rows), len(corpus.vectors))
    empty = Matrix.full(csr_array(shape, dtype=np.int8), model.ids, corpus.ids)
    task = subject_of(Reading(empty, "vectors"), corpus, options).task(empty)
    own, zeros = model.vectors[query_rows(model, empty, np.arange(len(rows)), corpus)], options.similarity == "dot"
    queries = encoded(own, Variant(), True, lambda row: f"the query {quoted(empty.query_id(row))}", zeros)
    leaders = Searchable.encoded(task.documents(Variant())).leaders(
        task.judged, queries.vectors(), options.top_k, scanner
    )
    pairs = np.repeat(np.arange(len(rows)), [len(its) for its in leaders]), np.concatenate(leaders)
    truth = Matrix.full(csr_array((np.ones(len(pairs[0])), pairs), shape), model.ids, corpus.ids)
    return Reading(truth, "the top k at full size"), model
