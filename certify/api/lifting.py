"""The vectors that an audit's `benefits` promise: from its best queries, or with `model` from the model's own."""

from collections.abc import Iterable

import numpy as np

from certify.errors import InputError
from certify.proof.arrays import Floats
from certify.proof.audit.benefits import Benefits, all_subsets, thresholds
from certify.proof.audit.results import Audit
from certify.solvers.arrays import unit, unit_rows


def lift(audit: Audit, *, model: bool = False) -> tuple[Floats, Floats]:
    """Unit queries and documents with one more dimension, and `lifted_margin` at threshold zero (Proposition 2).

    There is a query for each row of the matrix, NaN where it was not audited, and a document for each vector.
    """
    benefits, queries, (lowest, highest) = _side(audit, model)
    if benefits.lifted_margin == 0:
        raise InputError("there is nothing to lift: some query is not proved to rank its positives first")
    chosen = np.full(len(queries), np.nan)
    chosen[audit.sample if model else audit.witness.queries] = thresholds(lowest, highest) / audit.longest
    root = np.sqrt(np.nanmax(np.abs(chosen)))
    documents = audit.task.documents(audit.witness.variant).vectors() / audit.longest
    lifted = (np.c_[queries, -chosen / (root or 1.0)], np.c_[documents, np.full(len(documents), root)])
    return unit_rows(lifted[0]), unit(lifted[1])


def subset_query(audit: Audit, documents: Iterable[str | int], *, model: bool = False) -> Floats:
    """A unit query that ranks exactly these documents first, given by id (Propositions 4 and 5).

    The matrix must hold all k-subsets, each document must be in one of them, and the size must lie from
    `smallest_subset` to `largest_subset`. The query is the mean of those for the k-subsets, or
    k-supersets, of the documents.
    """
    benefits, queries, _ = _side(audit, model)
    judged, wanted = audit.task.judged, {str(name) for name in documents}
    subsets, least, most = all_subsets(judged), benefits.smallest_subset, benefits.largest_subset
    if subsets is None or least is None or most is None:
        raise InputError("this needs a matrix of all k-subsets, and a positive margin for each of them")
    rows, members = subsets
    columns = {judged.document_id(int(column)): column for column in np.unique(members)}
    if unknown := wanted - columns.keys():
        raise InputError(f"no subset holds the document {min(unknown)!r}")
    if not least <= len(wanted) <= most:
        raise InputError(f"the margin proves subsets of {least} to {most} documents retrievable, not {len(wanted)}")
    shared = np.isin(members, [columns[name] for name in wanted]).sum(axis=1)
    return unit_rows(queries[rows[shared == min(len(wanted), members.shape[1])]].mean(axis=0))


def _side(audit: Audit, model: bool) -> tuple[Benefits, Floats, tuple[Floats, Floats]]:
    queries = np.full((len(audit.verdicts), audit.dim), np.nan)
    if not model:
        if len(audit.witness.queries):
            queries[audit.witness.queries] = audit.witness.unit_vectors()
        return audit.benefits, queries, audit.extremes
    if audit.model is None:
        raise InputError("this audit has no query vectors of the model's")
    queries[audit.sample] = audit.task.queries(audit.witness.variant).vectors()
    each = audit.model.queries
    return audit.model.benefits, queries, (each.lowest_positive[audit.sample], each.highest_negative[audit.sample])
