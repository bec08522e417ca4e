"""Whether the documents know the judgements: the cosines among each query's positives, beside the same shuffled.

No query vector takes part. Queries that were fitted to their positives would credit even random documents.
"""

import numpy as np
from scipy.sparse import csr_array

from certify.measure.audit.record import Clustering
from certify.proof.arrays import Floats, Indices
from certify.proof.audit.results import Audit
from certify.solvers.arrays import unit

# Random documents come out above all of so many shuffles once in 100 times, however the queries share their positives.
SHUFFLES = 99
# The queries that are sampled, the positives of each, and the random documents that are shuffled with those.
QUERIES, POSITIVES, OTHERS = 300, 16, 2000
FEWEST_QUERIES = 20  # with fewer, positives that do cluster would too often fail to show it
ROUNDING = 1e-9  # of a mean cosine. If the queries are all pairs of documents, every shuffle has the same.


def clustering(audit: Audit, random: np.random.Generator) -> Clustering | None:
    """Returns None if too few audited queries have several positives."""
    judged, documents = audit.task.judged, audit.task.documents(audit.witness.variant)
    rows = random.permutation(audit.sample[np.diff(judged.positives.indptr)[audit.sample] > 1])[:QUERIES]
    if len(rows) < FEWEST_QUERIES:
        return None
    sets = [random.permutation(judged.positives_of(row))[:POSITIVES] for row in rows]
    positives, sizes = np.concatenate(sets), np.array([len(own) for own in sets])
    used = np.union1d(positives, random.choice(audit.documents, min(OTHERS, audit.documents), replace=False))
    pool, members = unit(documents.vectors(used)), np.searchsorted(used, positives)

    own = _mean_cosine(pool, members, sizes)
    shuffled = [_mean_cosine(pool, random.permutation(len(pool))[members], sizes) for _ in range(SHUFFLES)]
    return Clustering(len(rows), own, float(np.mean(shuffled)), own > max(shuffled) + ROUNDING)


def _mean_cosine(vectors: Floats, members: Indices, sizes: Indices) -> float:
    """Averages (|sum v|^2 - k) / (k (k - 1)) over sets of k unit vectors, which `members` lists one after another."""
    sets = csr_array((np.ones(len(members)), members, np.r_[0, np.cumsum(sizes)]), (len(sizes), len(vectors)))
    sums = np.asarray(sets @ vectors)
    return float(np.mean((np.einsum("ij,ij->i", sums, sums) - sizes) / (sizes * (sizes - 1))))
