"""What the paper's theorems, and spherical codes, say of all k-subsets of n documents, at every size. Here k <= n / 2.

Counts are kept as logarithms. A dimension is rounded the safe way, with an allowance for floats that is not proved.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import count

import numpy as np
from scipy.special import betaincc, betaln, logsumexp

from certify.solvers.constructions.sparse_rows import subsets_margin
from certify.solvers.levenshtein import Levenshtein

CARE = 1e-7  # a relative allowance for floats; cancellation in `betaln` and in a small loss reaches 1e-8
GRID = 60  # values of each parameter of the packing bound
MOST_TERMS = 500
# Within these the floats hold Levenshtein's polynomial, and the size that it rules out.
HIGHEST_DEGREE, HIGHEST_DIMENSION, MOST_LOG = 200, 10**7, 600
# A dimension, a number of points, and their largest cosine.
_KISSING = {8: 240, 16: 4320, 17: 5346, 18: 7398, 19: 10668, 20: 17400, 21: 27720, 22: 49896, 23: 93150, 24: 196560}
_LAYERS = ((23, 11178, 2 / 5), (23, 4600, 1 / 3), (22, 891, 1 / 4))
LATTICE_CODES = (*((dim, size, 1 / 2) for dim, size in _KISSING.items()), *_LAYERS)


def best_margin(n: int, k: int) -> tuple[Fraction, Fraction]:
    """Bounds on n / (2 sqrt((n - 1) k (n - k)) + n - 2k). They are equal if it is rational.

    Otherwise they agree to 150 digits. For n <= 1e30, no decimal of 17 digits comes that close to the root.
    """
    scale = 10**150
    root = math.isqrt(square := 4 * (n - 1) * k * (n - k) * scale**2)
    return n / (Fraction(root + (root**2 < square), scale) + n - 2 * k), n / (Fraction(root, scale) + n - 2 * k)


def sign_rank(n: int, k: int) -> int:
    """Theorem 1.1. Below n = 3k + 1, the lower bound comes from the signs of dependencies among the documents."""
    return min(2 * k + 1, n - 1)


def ranking(n: int, k: int) -> int:
    """One below the sign rank. Up to n = 3 it equals it, as no query can put the middle of a line first."""
    return sign_rank(n, k) - (n > 3)


def volume(n: int, k: int, margin: float) -> int:
    """Theorem 1.3, on the queries and their negations."""
    return _at_least(_log_queries(n, k) / math.log1p(1 / margin))


def caps(n: int, k: int, margin: float) -> int:
    """The same count on the sphere, where a cap takes a share of at least m^(d-1) / ((d-1) B((d-1)/2, 1/2))."""

    def has_room(d: int) -> bool:
        share = (d - 1) * math.log(margin) - math.log(d - 1) - betaln((d - 1) / 2, 0.5)
        return bool(_log_queries(n, k) * (1 - CARE) + share <= 0)

    return 1 if n == 2 else _least(2, has_room) or 2


def delsarte(n: int, k: int, margin: float) -> int | None:
    """The same count by Delsarte's bound, where that is within the floats."""
    if n == 2 or _log_queries(n, k) > MOST_LOG:
        return None
    return _without_room(math.exp(_log_queries(n, k)) / 2, 1 - 2 * margin**2, lines=True)


def matching(n: int, k: int, margin: float) -> int | None:
    """The queries that share k - 1 documents form an identity of size n - k + 1, which needs a spherical code."""
    return _without_room(n - k + 1, (1 - 3 * margin) / (1 + margin), lines=False) if margin < 1 / 3 else None


def greedy_code(n: int, k: int, margin: float) -> int | None:
    """Points can be added to a code until their caps cover the sphere (Chabauty, Shannon and Wyner)."""
    if (cosine := _cosine_for(k, margin)) < 1e-6:
        return None
    pairs = n / (2 if k == 1 else 1) * (1 + CARE)  # of opposite caps, whose share the incomplete beta function gives
    dim = _least(2, lambda d: bool(pairs * betaincc(0.5, (d - 1) / 2, min(cosine, 1 - CARE) ** 2) <= 1))
    return dim and dim + 1


def binary_code(n: int, k: int, margin: float) -> int | None:
    """The codes of `constructions/kerdock.py`. With one positive, a word and its negation both count."""
    cosine = _cosine_for(k, margin)
    for t in range(4, 100):
        m = t - 1 + t % 2
        terms = next(terms for terms in count(1) if 2 ** (t + m * terms + (k == 1)) >= n)
        if terms <= (m - 1) // 2 and 2 ** (terms - 1 - (t - t % 2) / 2) <= cosine:
            return int(2**t + 1)
    return None


def lattice_code(n: int, k: int, margin: float) -> int | None:
    """The shortest vectors of the laminated lattices, and three layers of the Leech lattice's."""
    cosine = _cosine_for(k, margin) if k == 1 else 0
    return min((dim + 1 for dim, size, largest in LATTICE_CODES if size >= n and largest <= cosine), default=None)


def shattering(n: int, k: int, margin: float) -> int | None:
    """Theorem 1.5, with the constant 1/4."""
    return _at_least(k * math.log(n / k) / 4 / math.log1p(2 / (margin * math.sqrt(k)))) if n >= 3 * k else None


def shattered_packing(n: int, k: int, margin: float) -> int | None:
    """Theorem F.1, sharpened: 2 F <= (1 + sqrt s / (m h))^d, for F s-sets that differ in h members."""
    s = min(k, (n - k) // 2)
    if s < 1:
        return None
    needed = []
    for h in {max(1, min(s, round(s * share))) for share in np.linspace(0, 1, GRID + 1).tolist()}:
        if (log_family := _log_binomial(n, s) - _log_ball(n, s, h)) > CARE:
            needed.append((math.log(2) + log_family) / math.log1p(math.sqrt(s) / (margin * h)))
    return _at_least(max(needed)) if needed else None


def projection(n: int, k: int, margin: float) -> int | None:
    """Theorem 1.4, through Gordon's inequality."""
    best = subsets_margin(n, k)[0]
    if (loss := 1 - margin / best) < CARE:
        return None
    root = (math.sqrt(2 * math.log(2 * n)) / best + (1 - loss) * math.sqrt(2 * math.log(n))) / loss
    return math.ceil((0.5 + root**2) * (1 + CARE))


def khatri_rao_margin(n: int, k: int, r: int) -> float:
    """Theorem 1.6, in dimension r (r + 1) / 2 + 1."""
    log_negatives = _log_binomial(n, k) + math.log(n - k)
    delta = min(math.exp(2 * (betaln(k / 2, (r - k) / 2) - math.log(2) - log_negatives) / (r - k)), 1.0)
    return delta / (2 * math.sqrt(k) + 2 - delta)


def khatri_rao(n: int, k: int, margin: float) -> int | None:
    r = _least(k + 2, lambda r: khatri_rao_margin(n, k, r) >= margin * (1 + CARE)) if k >= 2 else None
    return r and r * (r + 1) // 2 + 1


def curve(n: int, k: int, margin: float) -> int | None:
    """The trigonometric curve of Theorem 1.1, whose margin is at least the product of sin^2((2j - 1) pi / 2n)."""
    if n < 4 * k or k > 2000:  # each factor is below 1/2, so the product has left the floats by then
        return None
    reached = 2 * sum(math.log(math.sin((2 * j - 1) * math.pi / (2 * n))) for j in range(1, k + 1))
    return 2 * k + 1 if reached >= math.log(margin) + CARE else None


def simplex(n: int, k: int, margin: float) -> int:
    """Appendix D.2 reaches the best margin itself."""
    return n - (n == 2 * k)


def _without_room(size: float, cosine: float, lines: bool) -> int | None:
    """One more than a dimension that is too small for so many points, or lines, at this cosine."""

    def has_room(d: int) -> bool:
        found = Levenshtein.at(d, min(cosine + CARE, 1), lines, HIGHEST_DEGREE) if d < HIGHEST_DIMENSION else None
        return found is None or found.size * (1 + 100 * CARE) >= size

    return None if has_room(2) else _least(3, has_room)


def _cosine_for(k: int, margin: float) -> float:
    """Up to which documents' cosines, or with k > 1 their sizes, let sums of k documents be queries with this margin.

    A sum scores its own at least p = 1 - (k - 1) c and others at most q = k c, and its length is at most
    g = sqrt(k + k (k - 1) c). One more coordinate then gives the margin (p - q) / (2 g + p + q).
    """
    low, high = 0.0, 1.0
    for _ in range(60):
        c = (low + high) / 2
        reached = (1 - (2 * k - 1) * c) / (2 * math.sqrt(k + k * (k - 1) * c) + 1 + c)
        low, high = (c, high) if reached >= margin * (1 + CARE) else (low, c)
    return low


def _log_binomial(n: int, k: int) -> float:
    return float(-math.log(n + 1) - betaln(float(k + 1), float(n - k + 1))) if 0 < k < n else 0.0


def _log_queries(n: int, k: int) -> float:
    return _log_binomial(n, k) + math.log(2) * (n != 2 * k)


def _log_ball(n: int, s: int, h: int) -> float:
    """At least the log of the number of s-sets that have fewer than h members outside a given one."""
    largest = min(h - 1, (s * (n - s) + n + 1) // (n + 2))  # the terms grow up to this one
    counted = range(h) if h <= MOST_TERMS else [largest]
    return float(logsumexp([_log_binomial(s, i) + _log_binomial(n - s, i) for i in counted])) + math.log(
        h / len(counted)
    )


def _at_least(dimension: float) -> int:
    return max(1, math.ceil(dimension * (1 - CARE)))


def _least(first: int, suffices: Callable[[int], bool]) -> int | None:
    """For a condition that stays true once it is true."""
    low, high = first - 1, first
    while not suffices(high):
        low, high = high, 2 * high
        if high > 1e30:
            return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if suffices(middle) else (middle, high)
    return high
