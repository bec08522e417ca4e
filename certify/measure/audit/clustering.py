"""Whether the documents know the judgements: the cosines among each query's positives, beside the same shuffled.

A positive changes places only with others that are relevant to about as many queries. So documents get no credit
merely because the judged ones, or the popular ones, resemble each other.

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
FEWEST_SETS = 20  # with fewer different ones, positives that do cluster would too often fail to show it
ROUNDING = 1e-9  # of a mean cosine. If the queries are all pairs of documents, every shuffle has the same.


def clustering(audit: Audit, random: np.random.Generator) -> Clustering | None:
    """Returns None if the audited queries have too few different sets of several positives."""
    judged, documents = audit.task.judged, audit.task.documents(audit.witness.variant)
    rows = random.permutation(audit.sample[np.diff(judged.positives.indptr)[audit.sample] > 1])[:QUERIES]
    different = dict.fromkeys(tuple(judged.positives_of(row)) for row in rows)
    if len(different) < FEWEST_SETS:
        return None
    sets = [random.permutation(own)[:POSITIVES] for own in different]
    used, members, counts = np.unique(np.concatenate(sets), return_inverse=True, return_counts=True)
    pool, sizes = unit_rows(documents.vectors(used)), np.array([len(own) for own in sets])
    squares = np.einsum("ij,ij->i", pool, pool)
    own = _mean_cosine(pool, squares, members, sizes)

    # A shuffle lists the pool by popularity, with ties in random order. Each member takes what lands in its place.
    popularity = np.floor(np.log2(counts))
    places = np.argsort(np.argsort(popularity))[members]
    shuffles = (np.lexsort((random.random(len(pool)), popularity)) for _ in range(SHUFFLES))
    shuffled = [_mean_cosine(pool, squares, shuffle[places], sizes) for shuffle in shuffles]
    return Clustering(len(sets), own, float(np.mean(shuffled)), own > max(shuffled) + ROUNDING)


def _mean_cosine(vectors: Floats, squares: Floats, members: Indices, sizes: Indices) -> float:
    """Averages (|sum v|^2 - sum |v|^2) / (k (k - 1)) over sets of k vectors, which `members` lists in turn.

    `squares` holds each |v|^2, which is 1, or 0 for a zero vector.
    """
    sets = csr_array((np.ones(len(members)), members, np.r_[0, np.cumsum(sizes)]), (len(sizes), len(vectors)))
    sums = np.asarray(sets @ vectors)
    return float(np.mean((np.einsum("ij,ij->i", sums, sums) - sets @ squares) / (sizes * (sizes - 1))))
