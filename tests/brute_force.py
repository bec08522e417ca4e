"""Ground truth for small matrices of signs (+1, -1, and 0 for free). It uses nothing of the product's."""

import math
import os
from functools import cache, wraps
from itertools import combinations, combinations_with_replacement, permutations, product

import cvxpy as cp
import numpy as np
from scipy.optimize import linprog

LONG = os.environ.get("CERTIFY_FUZZ") == "long"
SHAPES = [(count, size) for count in range(1, 5) for size in range(1, 5) if count * size < 16]


@cache
def patterns(size):
    """Every vector of signs. Row i has the bits of i, so row -1 - i is its negation."""
    return np.array(list(product((-1, 1), repeat=size)))


def every_matrix(count, size):
    return (patterns(size)[list(rows)] for rows in product(range(2**size), repeat=count))


def up_to_row_order(count, size):
    return (patterns(size)[list(rows)] for rows in combinations_with_replacement(range(2**size), count))


def up_to_order(count, size):
    """One matrix for each class under row and column permutations."""
    return list({canonical(S): S for S in up_to_row_order(count, size)}.values())


def canonical(S):
    return min(tuple(sorted(map(tuple, S[:, order].tolist()))) for order in permutations(range(S.shape[1])))


def subsets(n, k):
    return np.array([[1 if i in members else -1 for i in range(n)] for members in combinations(range(n), k)])


def distinct_rows(S):
    """Up to negation, and sorted."""
    return np.array(sorted({min(tuple(row), tuple(-row)) for row in S}))


def merged(S):
    return distinct_rows(distinct_rows(S).T).T


def by_class(function):
    """For a quantity that ignores copies, negations, order and transposition. The narrower side is the columns."""
    cached = cache(lambda rows: function(np.array(rows)))

    @wraps(function)
    def of(S):
        S = merged(S)
        S = S if S.shape[1] <= len(S) else S.T
        return cached(tuple(map(tuple, distinct_rows(S).tolist())))

    return of


@cache
def cells(size, dim):
    """For each way to put `size` vectors in general position in `dim`, which patterns the queries can show.

    On a line that is a pattern and its negation. In the plane it is the patterns with one sign change, in some order
    and under some negations. Gale duality gives dimension size - d just the patterns that dimension d lacks.
    """
    if dim >= size:
        return np.ones((1, 2**size), dtype=bool)
    if dim > 2:
        assert size - dim <= 2, "too large to enumerate"
        return ~cells(size, size - dim)
    cuts = np.where(np.arange(size) < np.arange(size if dim == 2 else 1)[:, None], 1, -1)
    orders = np.array([cuts[:, order] for order in permutations(range(size))])
    codes = ((orders[:, None] * patterns(size)[None, :, None] > 0) @ 2 ** np.arange(size)[::-1]).reshape(-1, len(cuts))
    codes = np.array(sorted(set(map(tuple, np.sort(np.hstack([codes, 2**size - 1 - codes])).tolist()))))
    shown = np.zeros((len(codes), 2**size), dtype=bool)
    np.put_along_axis(shown, codes, True, axis=1)
    return shown


def completions(S):
    """For each pattern and each row, whether they agree where the row is not free."""
    return patterns(S.shape[1]) @ S.T == np.abs(S).sum(axis=1)


def fits(S, dim):
    return dim >= 1 and bool((cells(S.shape[1], dim) @ completions(S)).all(axis=1).any())


@by_class
def sign_rank(S):
    return next(dim for dim in range(1, S.shape[1] + 1) if fits(S, dim))


def with_positive_row(S):
    """Thresholds are one more coordinate, and documents can share its value just if a query finds them all positive."""
    return np.vstack([S, np.ones(S.shape[1], dtype=int)])


def ranking_dimension(S):
    return max(sign_rank(with_positive_row(S)) - 1, 1)


def can_rank(points, row):
    """Whether an affine function of the points has the row's signs."""
    signed = row[:, None] * np.c_[points, np.ones(len(points))]
    return linprog(np.zeros(signed.shape[1]), -signed, -np.ones(len(points)), bounds=(None, None)).status == 0


def shown_on(S, columns):
    return {tuple(row) for row in S[:, list(columns)].tolist() if all(row)}


def vc_dimension(S):
    sets = (columns for size in range(S.shape[1] + 1) for columns in combinations(range(S.shape[1]), size))
    return max(len(columns) for columns in sets if len(shown_on(S, columns)) == 2 ** len(columns))


@by_class
def best_margin(S):
    if not S.any():
        return 1.0
    gram, margin, (rows, columns) = cp.Variable((sum(S.shape),) * 2, PSD=True), cp.Variable(), np.nonzero(S)
    scores = cp.multiply(S[rows, columns], gram[rows, len(S) + columns])
    return cp.Problem(cp.Maximize(margin), [cp.diag(gram) == 1, scores >= margin]).solve(solver="CLARABEL")


@by_class
def planar_margin(S):
    """The documents' normals cut a half circle into arcs. If the queries need g of them, each can take pi / g."""
    agreeing, needed = completions(S), math.inf
    for shown in cells(S.shape[1], 2):
        arcs = [(agreeing[i] | agreeing[-1 - i]) for i in np.flatnonzero(shown[: len(shown) // 2])]
        for count in range(1, min(len(arcs) + 1, needed)):
            if any(np.any(chosen, axis=0).all() for chosen in combinations(arcs, count)):
                needed = min(needed, count)
    return math.sin(math.pi / (2 * needed))


def margin_in(S, dim):
    """A lower and an upper bound, which differ only from dimension 3 to below the shorter side. 0 stands for none."""
    if dim < sign_rank(S):
        return 0.0, 0.0
    if dim >= min(merged(S).shape):
        return best_margin(S), best_margin(S)
    return planar_margin(S), planar_margin(S) if dim == 2 else best_margin(S)


def discrepancy(S):
    """Copies do not change it, but negations may."""
    return _discrepancy_of(tuple(map(tuple, np.unique(np.unique(S, axis=0), axis=1).tolist())))


@cache
def _discrepancy_of(rows):
    S = np.array(rows)
    sides = (patterns(side)[1:] > 0 for side in S.shape)
    sums = (np.einsum("aj,bi->abji", *sides) * S).reshape(-1, *S.shape)[:, S != 0]
    limits = np.c_[np.vstack([sums, -sums]), -np.ones(2 * len(sums))]
    weights = np.r_[np.ones(sums.shape[1]), 0]
    return linprog(1 - weights, limits, np.zeros(len(limits)), [weights], [1]).fun


def spectral_bound(S):
    """Theorem 1.2."""
    J = cp.multiply(S, masses := cp.Variable(S.shape, nonneg=True))
    problem = cp.Problem(cp.Minimize(cp.sigma_max(J)), [cp.sum(masses[S != 0]) == 1])
    return problem.solve(solver="CLARABEL") * math.sqrt(S.size)
