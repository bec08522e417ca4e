"""Judgements where there are none: each query's top k at full size."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from certify.formats import Reading
from certify.measure.audit.indexes import FULL, Index
from certify.options import Options
from certify.proof.audit.corpus import Corpus, Variant, encoded
from certify.proof.audit.subject import quoted
from certify.proof.matrix import Matrix
from certify.questions.audit.answer import drawn
from certify.questions.audit.matching import query_rows, refuse_if_most_find_themselves, subject_of
from certify.questions.audit.ranking import Searchable
from certify.solvers.scan import Scanner
from certify.vectors import Vectors


def top_k_as_truth(corpus: Corpus, model: Vectors, options: Options, scanner: Scanner) -> tuple[Reading, Vectors]:
    """Returns judgements for a sample of the queries, which must have ids, and the vectors of that sample."""
    assert model.ids
    rows = drawn(np.arange(len(model.vectors)), options)
    ids = tuple(model.ids[row] for row in rows.tolist())
    model = replace(model, vectors=model.vectors[rows], ids=ids)
    shape = (len(rows), len(corpus.vectors))
    empty = Matrix.full(csr_array(shape, dtype=np.int8), model.ids, corpus.ids)
    task = subject_of(Reading(empty, "vectors"), corpus, options).task(empty)
    own = model.vectors[query_rows(model, empty, np.arange(len(rows)), corpus, options)]
    queries = encoded(own, Variant(), True, lambda row: f"the query {quoted(ids[row])}", options.similarity != "cosine")
    full = Index(FULL, 0, Searchable.encoded(task.documents(Variant())), queries.rows(slice(None)))
    full = full.searched_by(options.similarity)
    leaders = full.documents.leaders(task.judged, full.queries, options.top_k, scanner)
    if corpus.ids:
        refuse_if_most_find_themselves(ids, [corpus.ids[own[0]] if len(own) else None for own in leaders], options)
    pairs = np.repeat(np.arange(len(rows)), [len(its) for its in leaders]), np.concatenate(leaders)
    truth = Matrix.full(csr_array((np.ones(len(pairs[0])), pairs), shape), model.ids, corpus.ids)
    return Reading(truth, "the top k at full size"), model
