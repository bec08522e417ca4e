"""Whether an index can return every set of k documents: the sets to audit, and a witness on its isometry constant."""

import math
from itertools import combinations

import numpy as np
from scipy.sparse import csr_array

from certify.errors import InputError
from certify.formats import Reading
from certify.options import Options
from certify.proof.arrays import Floats, Indices, Sparse
from certify.proof.audit import BestQueries, Isometry
from certify.proof.audit.corpus import Corpus, EncodedVectors
from certify.proof.audit.isometry import LARGEST_ORDER
from certify.proof.audit.judgements import Judgements
from certify.proof.audit.subject import Task
from certify.proof.matrix import NEGATIVE, Matrix
from certify.questions.audit.cases import Cases, in_order
from certify.questions.audit.matching import subject_of, variants_of
from certify.questions.audit.ranking import Searchable
from certify.questions.audit.solving import Solver
from certify.questions.budget import Budget
from certify.questions.problem import rng
from certify.solvers.arrays import HullPoints, unit, unit_rows

# Every set is audited if there are this few, and pricing the documents once for each takes this much: some seconds.
MOST_SETS, MOST_WORK = 200_000, 1e10
# Otherwise so many are grown, in so many steps, and then have a member swapped so many times.
SEARCHED, GROWING_STEPS, SWAPS = 32, 10, 6
SEEDS = 4096  # documents whose nearest neighbour is found
POOL = 256  # documents among which the subset that distorts most is chosen, beyond its order
PROOF_WORK = 5e11  # for each upper bound on the isometry constant, by the checker's estimate


def sets_to_audit(corpus: Corpus, options: Options, solver: Solver, budget: Budget) -> Reading:
    """All of them, or else the hardest that a search finds in each variant."""
    (count, dim), k = corpus.vectors.shape, options.all_subsets or 0
    if k >= count:
        raise InputError(f"--all-subsets {k} needs more documents than that, and there are {count:,}")
    if (options.isometry_order or 0) > min(count, LARGEST_ORDER):
        raise InputError(f"--isometry-order can be at most {min(count, LARGEST_ORDER):,} here")
    if min(k, count - k) < 20 and math.comb(count, k) <= min(MOST_SETS, MOST_WORK / (count * dim)):
        sets, how = np.array(list(combinations(range(count), k))), "all"
    else:
        empty = Matrix.full(csr_array((1, count), dtype=np.int8), None, corpus.ids)
        task, variants = (
            subject_of(Reading(empty, "vectors"), corpus, options).task(empty),
            variants_of(options, corpus),
        )
        shares = (budget.share(1 / (len(variants) - done)) for done in range(len(variants)))
        found = [
            _hardest(task.documents(own), k, solver, options.seed, share)
            for own, share in zip(variants, shares, strict=True)
        ]
        sets, how = np.unique(np.sort(np.vstack(found), axis=1), axis=0), "searched"
    return Reading(Matrix.full(_rows(sets, count), None, corpus.ids), f"{how} sets of {k:,} documents")


def isometry(best: BestQueries, task: Task, options: Options, solver: Solver) -> Isometry:
    """With each upper bound that the checker can afford."""
    documents, k = task.documents(best.variant), options.all_subsets or 0
    (count, dim), order = documents.shape, options.isometry_order or min(3 * k, documents.shape[0], LARGEST_ORDER)
    subset = _most_distorting(documents, order, int(_crowded(documents, solver, options.seed)[0]), solver)

    def affordable(**bound: bool) -> bool:
        switches = dict.fromkeys(("listed", "whole", "coherence"), False) | bound
        return Isometry(best, k, order, subset, **switches).work(task.matrix) <= PROOF_WORK

    whole = count <= min(dim, LARGEST_ORDER)
    return Isometry(best, k, order, subset, affordable(listed=True), whole, affordable(coherence=True))


def _hardest(documents: EncodedVectors, k: int, solver: Solver, seed: int, budget: Budget) -> Indices:
    """A set is hard if the hull of its members is near that of the others.

    Adding the document that its best query scores lowest is a step of Frank and Wolfe's method towards that.
    """
    count, random, crowded = documents.shape[0], rng(seed, "subsets"), _crowded(documents, solver, seed)
    sets = np.r_[crowded[: SEARCHED // 2], random.choice(count, SEARCHED // 2)][:, None]
    index, budget = Searchable.encoded(documents), budget.named("subsets")

    def solved(sets: Indices) -> HullPoints | None:
        answers = list(solver(Cases(_judged(sets, count)), np.arange(len(sets)), documents, lambda: bool(budget.stop)))
        rows, points = in_order(answers, documents.shape)
        return points if len(rows) == len(sets) else None

    def lowest(sets: Indices, points: HullPoints | None, wanted: int) -> Indices:
        """Those that are in the way come last, since they must stay outside."""
        directions = points.directions if points else documents.vectors(sets[:, 0])
        ways = np.split(points.weights.indices, points.weights.indptr[1:-1]) if points else sets
        depth = sets.shape[1] + wanted + max(map(len, ways))
        leaders = index.leaders(_judged(sets, count), -unit(directions), depth, solver.backends.scan)
        others = (own[~np.isin(own, members)] for own, members in zip(leaders, sets, strict=True))
        return np.array(
            [own[np.argsort(np.isin(own, way), kind="stable")[:wanted]] for own, way in zip(others, ways, strict=True)]
        )

    while (missing := k - sets.shape[1]) > 0:
        budget.tick(f"sets of {sets.shape[1]:,}")
        points = solved(sets)
        sets = np.hstack([sets, lowest(sets, points, min(-(-k // GROWING_STEPS), missing) if points else missing)])
    points = solved(sets)
    best: Indices = sets.copy()
    least = points.distances if points else np.empty(0)
    for _ in range(SWAPS * (k > 1)):
        if points is None or least.min() < 1e-12:
            break
        rows = np.arange(len(sets))
        lightest = points.weights[rows[:, None], sets].toarray().argmin(axis=1)
        sets[rows, lightest] = lowest(sets, points, 1)[:, 0]
        if points := solved(sets):
            best[points.distances < least], least = sets[points.distances < least], np.minimum(points.distances, least)
    return best


def _crowded(documents: EncodedVectors, solver: Solver, seed: int) -> Indices:
    """Some of the documents, from that whose best match is nearest to it."""
    some = np.sort(rng(seed, "seeds").permutation(documents.shape[0])[:SEEDS])
    own, judged = documents.vectors(some), _judged(some[:, None], documents.shape[0])
    leaders = Searchable.encoded(documents).leaders(judged, unit(own), 2, solver.backends.scan)
    matches = np.array([pair[pair != itself][0] for pair, itself in zip(leaders, some, strict=True)])
    distances: Floats = np.linalg.norm(own - documents.vectors(matches), axis=1)
    return some[np.argsort(distances, kind="stable")]


def _most_distorting(documents: EncodedVectors, order: int, seed: int, solver: Solver) -> Indices:
    """Greedily, among those most nearly parallel or opposite to one: each adds most along the worst eigenvector."""
    directions, judged = (
        unit(documents.vectors(np.array([seed]))) * [[1], [-1]],
        _judged(np.array([[seed]] * 2), documents.shape[0]),
    )
    leaders = Searchable.encoded(documents).leaders(judged, directions, order + POOL, solver.backends.scan)
    pool = np.unique(np.r_[seed, np.concatenate(leaders)])
    V = documents.vectors(pool) / documents.longest
    excess: Floats = V @ V.T - np.eye(len(pool))
    chosen, vector = [int(np.searchsorted(pool, seed))], np.ones(1)
    while len(chosen) < order:
        gains = np.abs(excess[:, chosen] @ vector)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        vector = np.r_[vector, 0.0]
        for _ in range(3):  # of the power method, shifted so that it favours the largest eigenvalue
            vector = unit_rows(vector + excess[np.ix_(chosen, chosen)] @ vector)
    return pool[chosen]


def _rows(sets: Indices, count: int) -> Sparse:
    starts = np.arange(len(sets) + 1) * sets.shape[1]
    return csr_array((np.ones(sets.size, np.int8), sets.flatten(), starts), (len(sets), count))


def _judged(sets: Indices, count: int) -> Judgements:
    return Judgements(Matrix.full(_rows(sets, count)), np.ones(count, dtype=bool), NEGATIVE)
