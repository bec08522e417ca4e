"""Whether the documents know the judgements: the cosines among each query's positives, beside the same shuffled.

The positives are shuffled among the queries, so it earns nothing that judged documents are alike and the rest are not.
No query vector takes part. Queries that were fitted to their positives would credit even random documents.
"""

import numpy as np
from scipy.sparse import csr_array

from certify.measure.audit.record import Clustering
from certify.proof.arrays import Floats, Indices
from certify.proof.audit.results import Audit
from certify.solvers.arrays import unit_rows

# Random documents come out above all of so many shuffles once in 100 times, however the queries share their positives.
SHUFFLES = 99
QUERIES, POSITIVES = 300, 16  # the queries that are sampled, and the positives of each
FEWEST_QUERIES = 20  # with fewer, positives that do cluster would too often fail to show it
ROUNDING = 1e-9  # of a mean cosine. If the queries are all pairs of documents, every shuffle has the same.


def clustering(audit: Audit, random: np.random.Generator) -> Clustering | None:
    """Returns None if too few audited queries have several positives."""
    judged, documents = audit.task.judged, audit.task.documents(audit.witness.variant)
    rows = random.permutation(audit.sample[np.diff(judged.positives.indptr)[audit.sample] > 1])[:QUERIES]
    if len(rows) < FEWEST_QUERIES:
        return None
    sets = [random.permutation(judged.positives_of(row))[:POSITIVES] for row in rows]
    used, members = np.unique(np.concatenate(sets), return_inverse=True)
    pool, sizes = unit_rows(documents.vectors(used)), np.array([len(own) for own in sets])

    own = _mean_cosine(pool, members, sizes)
    shuffled = [_mean_cosine(pool, random.permutation(len(pool))[members], sizes) for _ in range(SHUFFLES)]
    return Clustering(len(rows), own, float(np.mean(shuffled)), own > max(shuffled) + ROUNDING)


def _mean_cosine(vectors: Floats, members: Indices, sizes: Indices) -> float:
    """Averages (|sum v|^2 - sum |v|^2) / (k (k - 1)) over sets of k vectors, which `members` lists in turn."""
    sets = csr_array((np.ones(len(members)), members, np.r_[0, np.cumsum(sizes)]), (len(sizes), len(vectors)))
    sums, squares = np.asarray(sets @ vectors), sets @ np.einsum("ij,ij->i", vectors, vectors)
    return float(np.mean((np.einsum("ij,ij->i", sums, sums) - squares) / (sizes * (sizes - 1))))
