"""What each sentence and row about a certificate means. `S` holds the matrix's signs."""

import math
import re
from fractions import Fraction
from itertools import product

import brute_force as truth
import numpy as np
from report.truth.reader import Reader

SLACK = 1e-6  # the error of Clarabel and of HiGHS
MATRIX, CERTIFICATE = Reader(), Reader()


def within(lower, value, upper):
    return lower <= value + SLACK and value - SLACK <= upper


def ids(text):
    return [int(name) for name in re.findall(r'"(\d+)"', text)]


# The matrix.


@MATRIX.knows(r"INT QUERIES x INT documents?, with INT positives?(?: and INT free pairs?)?\.")
def _(t, count, size, positives, free):
    return (count, size, positives, free or 0) == (*t.S.shape, (t.S > 0).sum(), (t.S == 0).sum())


MATRIX.knows(r"Merging equal and complementary rows and columns leaves INT x INT\.")(
    lambda t, *shape: truth.merged(t.S).shape == shape != t.S.shape
)


def is_identity(S):
    return S.all() and all(((S > 0).sum(axis=axis) == 1).all() for axis in (0, 1))


def choices_of_representatives(S):
    """Every matrix that merging rows can leave."""
    classes = {}
    for row in map(tuple, S.tolist()):
        classes.setdefault(min(row, tuple(-sign for sign in row)), set()).add(row)
    return map(np.array, product(*classes.values()))


def merges(S):
    return [left.T for rows in choices_of_representatives(S) for left in choices_of_representatives(rows.T)]


def has_all_subsets(S, k, n):
    return np.array_equal(truth.distinct_rows(S), truth.distinct_rows(truth.subsets(n, k)))


MATRIX.knows(r"It is an identity matrix, up to order\.")(lambda t: is_identity(t.S))


@MATRIX.knows(r"It is only an identity matrix of size INT in disguise\.")
def disguised(t, size):
    return any(len(left) == size and is_identity(left) for left in merges(t.S))


@MATRIX.knows(
    r"It is only an identity matrix of size INT in disguise: any two queries have the same relevant documents or none"
    r" in common\."
)
def _(t, size):
    return disguised(t, size) and all((a == b).all() or not (a & b).any() for a, b in product(t.S > 0, repeat=2))


MATRIX.knows(r"Up to complement, its rows are all INT-subsets of INT columns\.")(
    lambda t, k, n: has_all_subsets(t.S, k, n)
)
MATRIX.knows(r"Up to complement, the merged rows are all INT-subsets of INT columns\.")(
    lambda t, k, n: any(has_all_subsets(left, k, n) for left in merges(t.S))
)

CERTIFICATE.checks |= MATRIX.checks
knows = CERTIFICATE.knows

# The best margin. `certificate` gives the stored witnesses, and the claims where a sentence is about those.


def stored(t, kind):
    return [witness for witness in t.certificate.witnesses if witness.kind == kind]


@knows(r"The best margin in any dimension is between NUM and NUM, a gap of NUM(%?)\.")
def _(t, lower, upper, gap, percent):
    claimed = t.certificate.margin
    exact = 1 - Fraction(claimed.lower) / Fraction(claimed.upper)
    outward = lower <= claimed.lower and claimed.upper <= upper and exact <= Fraction(gap, 100 if percent else 1)
    return outward and within(lower, truth.best_margin(t.S), upper)


def shares(t, side):
    """The squared weights of the rows or the columns that have a multiplier."""
    dual = stored(t, t.certificate.margin.upper_source)[-1]
    members, weights = (dual.documents, dual.document_weights) if side else (dual.queries, dual.query_weights)
    if dual.kind == "dual":
        weights = weights * dual.multipliers.any(axis=1 - side)
    else:
        runs = np.split(weights, np.cumsum(dual.classes[:, 1 + side])[:-1])
        weights = np.concatenate([np.tile(run, copies) for run, copies in zip(runs, dual.classes[:, 0], strict=True)])
    squares = {int(member): Fraction(weight) ** 2 for member, weight in zip(members, weights, strict=True) if weight}
    return {member: square / sum(squares.values()) for member, square in squares.items()}


@knows(
    r"On each side, the proof of the upper bound puts at least INT% of its weight on INT QUERIES \((.*?)\) and INT"
    r" documents? \((.*?)\)\."
)
def _(t, percent, *sides):
    for side, (count, names) in enumerate([sides[:2], sides[2:]]):
        weights = shares(t, side)
        heaviest = sorted(weights.values(), reverse=True)
        assert count <= len(heaviest) and sum(heaviest[:count]) >= Fraction(percent, 100)
        assert np.allclose([float(weights[name]) for name in ids(names)], list(map(float, heaviest[: min(count, 3)])))
        assert re.fullmatch(r'(about evenly: |led by )"\d+", "\d+", "\d+", \.\.\.|"\d+"(, "\d+")*', names)
        assert not names.startswith("about evenly") or heaviest[0] <= 1.002 * heaviest[-1]
    return True


# The sign rank.

knows(r"The sign rank is INT: that is the least dimension that allows a positive margin\.")(
    lambda t, rank: rank == truth.sign_rank(t.S)
)
knows(r"The sign rank is between INT and INT: dimension INT allows a positive margin\.")(
    lambda t, lower, upper, dim: lower <= truth.sign_rank(t.S) <= upper == dim
)
knows(r"The sign rank is between INT and INT: dimension INT allows a positive margin, and none below INT does\.")(
    lambda t, lower, upper, dim, least: least == lower <= truth.sign_rank(t.S) <= upper == dim
)
knows(r"The upper bound comes without usable vectors\.")(lambda t: t.certificate.sign_rank.vectors is False)
knows(r"Top-k ranking by dot product, where each query has a threshold of its own, takes dimension INT\.")(
    lambda t, dim: dim == truth.ranking_dimension(t.S)
)
knows(r"Top-k ranking by dot product, where each query has a threshold of its own, takes dimension INT to INT\.")(
    lambda t, lower, upper: lower <= truth.ranking_dimension(t.S) <= upper
)

# One dimension.


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def stored_margins(t, witness):
    """Of each query. A merged row or column gets its representative's vector, negated if it is the opposite."""
    sides = []
    for S, representatives, dense, sparse in (
        (t.S, witness.query_representatives, witness.queries, witness.sparse_queries),
        (t.S.T, witness.document_representatives, witness.documents, witness.sparse_documents),
    ):
        vectors = unit(dense if sparse is None else np.hstack([dense, sparse.toarray()]))
        signs = np.where((S[representatives] == S).all(axis=1), 1, -1)
        sides.append(vectors[np.unique(representatives, return_inverse=True)[1]] * signs[:, None])
    return (t.S * (sides[0] @ sides[1].T)).min(axis=1, where=t.S != 0, initial=1)


def embeddings(t, dim):
    return [witness for witness in stored(t, "embedding") if witness.dim <= dim]


def reached(t, dim):
    return max((stored_margins(t, witness).min() for witness in embeddings(t, dim)), default=0)


def margin_in(t, dim):
    lower, upper = truth.margin_in(t.S, dim)
    return max(lower, reached(t, dim)), upper


@knows(
    r"Dimension INT is impossible at threshold zero: INT (documents|queries) \((.*?)\) are shattered\. The"
    r" (queries|documents) show every pattern on them or its opposite, which takes INT dimensions\."
)
def _(t, dim, count, side, names, other, needed):
    S = t.S if side == "documents" else t.S.T
    shattered = len(truth.shown_on(np.vstack([S, -S]), ids(names))) == 2**count
    return shattered and side != other and dim < count == needed == len(ids(names)) <= truth.sign_rank(t.S)


@knows(
    r"Dimension INT is impossible at threshold zero: (?:the matrix shows more sign patterns than hyperplanes in fewer"
    r" dimensions can produce|a (?:submatrix has a small operator|weighted, signed submatrix has a small) norm, which"
    r" takes many dimensions by Forster's bound|no signs of determinants fit a small submatrix in fewer dimensions,"
    r" as a replayed SAT proof shows)\."
)
def _(t, dim):
    return dim < truth.sign_rank(t.S)


@knows(
    r"Dimension INT (?:is impossible at threshold zero|fails): a SAT proof shows that INT QUERIES \((.*?)\) and INT"
    r" documents? \((.*?)\) alone take more than INT dimensions?\."
)
def _(t, dim, count, queries, size, documents, refuted):
    part = t.S[np.ix_(ids(queries), ids(documents))]
    return part.shape == (count, size) and dim <= refuted < truth.sign_rank(part)


@knows(r"No vectors in this dimension pass NUM: (.*?\.)")
def _(t, upper, argument):
    result = t.certificate.embedding
    stated = stored(t, result.margin.upper_source)[0].argument
    return argument[1:] == stated[1:] and margin_in(t, result.dim)[0] - SLACK <= upper


knows(r"Top-k ranking is ruled out as well\.")(lambda t: t.certificate.embedding.dim < truth.ranking_dimension(t.S))
knows(r"Top-k ranking by dot product, with a threshold for each query, is possible in it\.")(
    lambda t: t.certificate.embedding.dim >= truth.ranking_dimension(t.S)
)
knows(r"Top-k ranking, with a threshold for each query, is left open by this verdict\.")(
    lambda t: t.certificate.embedding.ranking == "unknown"
)

ENOUGH = (
    r"Dimension INT is enough: the stored vectors have a margin of at least NUM at threshold zero, and keep at least"
    r" NUM% of the best possible margin"
)


def keeps(t, dim, lower, percent, best):
    t.bound, margin = lower, stored_margins(t, embeddings(t, dim)[-1]).min()
    return 0 < lower <= margin + 1e-14 and percent / 100 * best <= margin + SLACK


knows(ENOUGH + r"\.")(lambda t, *figures: keeps(t, *figures, truth.best_margin(t.S)))
knows(ENOUGH + r" in it\.")(lambda t, dim, *figures: keeps(t, dim, *figures, margin_in(t, dim)[0]))
knows(r"A margin as small as that bound may not survive float32\.")(lambda t: t.bound < 1e-6)
knows(r"A margin as small as that bound may not survive float16\.")(lambda t: t.bound < 2e-3)
knows(r"Dimension INT is enough for a positive margin\.")(lambda t, dim: dim >= truth.sign_rank(t.S))
knows(r"Dimension INT is enough for a positive margin, but this verdict comes without usable vectors\.")(
    lambda t, dim: dim >= truth.sign_rank(t.S) and t.certificate.embedding.queries is None
)


@knows(r"Whether dimension INT is enough is left open: the verdict is unknown\.")
def _(t, dim):
    result = t.certificate.embedding
    return (result.dim, result.verdict, result.vectors) == (dim, "unknown", False) and result.margin.gap == 1


@knows(r"The stored documents serve at least INT of INT QUERIES\.")
def _(t, served, count):
    return served <= (stored_margins(t, embeddings(t, t.certificate.embedding.dim)[-1]) > 0).sum() <= count == len(t.S)


@knows(r"The vectors are quantized to int8\.")
def _(t):
    witness = embeddings(t, t.certificate.embedding.dim)[-1]
    return np.isin(np.vstack([witness.queries, witness.documents]), range(-127, 128)).all()


knows(r"In float64, stored vectors reach a margin of at least NUM\.")(
    lambda t, margin: margin <= reached(t, t.certificate.embedding.dim)
)


@knows(
    r"For the vectors stored as the baseline trainer's, without refitted queries, the margin is (?:at least NUM|not"
    r" claimed) at threshold zero and (?:at least NUM|not claimed) at the best threshold\."
)
def _(t, at_zero, at_best):
    witness = stored(t, "as_trained")[-1]
    scores = unit(witness.queries) @ unit(witness.documents).T
    low, high = scores[t.S > 0].min(), scores[t.S < 0].max()
    return (at_zero is None or at_zero <= min(low, -high)) and (at_best is None or at_best <= (low - high) / 2)


# A curve.

WANTED = r"(?:a margin of NUM|NUM% of the best margin)"


def wanted(t, margin, percent):
    target = t.certificate.target
    assert (margin or percent / Fraction(100)) == Fraction(repr(target.margin or target.keep))
    t.wanted = margin or percent / 100 * truth.best_margin(t.S)
    return t.wanted


@knows(r"Stored vectors reach a margin of at least NUM in dimension INT(?:, and at least NUM in dimension INT)?\.")
def _(t, margin, dim, other_margin, other_dim):
    return 0 < margin <= reached(t, dim) and (other_dim is None or other_margin <= reached(t, other_dim))


knows(r"The curve gives no positive lower bound on the margin in these dimensions\.")(
    lambda t: not any(point.margin.lower for point in t.certificate.curve)
)
knows(rf"No dimension is enough for {WANTED}\.")(lambda t, *target: wanted(t, *target) > truth.best_margin(t.S) - SLACK)
knows(rf"Dimension INT is enough for {WANTED}\.")(lambda t, dim, *target: wanted(t, *target) <= reached(t, dim) + SLACK)
knows(rf"No dimension is claimed to be enough for {WANTED}\.")(
    lambda t, *target: wanted(t, *target) and t.certificate.target.enough is None
)
knows(r"Dimension INT is too small\.")(lambda t, dim: margin_in(t, dim)[0] < t.wanted + SLACK)


@knows(r"No verdict on that target is given for (?:dimension INT|dimensions INT to INT)\.")
def _(t, only, first, last):
    target = t.certificate.target
    return (target.too_small or 0, target.enough) == ((only or first) - 1, (only or last) + 1)


# The table.

CERTIFICATE.says("||at least|at most|proved by|")


def row(name, lower="NUM", upper="NUM", why=r"([a-z ]+), ([a-z ]+)"):
    """Where it names witnesses, they must be in the file."""

    def register(check):
        @knows(rf"\|{name}\|{lower}\|{upper}\|{why}\|")
        def _(t, *cells):
            sources = [cell.replace(" ", "_") for cell in cells if isinstance(cell, str)]
            figures = [cell for cell in cells if not isinstance(cell, str)]
            return all(source == "trivial" or stored(t, source) for source in sources) and check(t, *figures)

    return register


row("best margin")(lambda t, lower, upper: within(lower, truth.best_margin(t.S), upper))
COMPLEXITY = r"margin complexity \(1 / margin\)"
row(COMPLEXITY, why="")(lambda t, lower, upper: within(lower, 1 / truth.best_margin(t.S), upper))
row(COMPLEXITY, upper="-", why="")(lambda t, lower: lower <= 1 / truth.best_margin(t.S) + SLACK)
row("unweighted spectral bound", "", why="(spectral dual)")(lambda t, upper: truth.spectral_bound(t.S) - SLACK <= upper)
row("sign rank")(lambda t, lower, upper: lower <= truth.sign_rank(t.S) <= upper)
row("dimension for top-k ranking")(lambda t, lower, upper: lower <= truth.ranking_dimension(t.S) <= upper)
row("VC dimension")(lambda t, lower, upper: lower <= truth.vc_dimension(t.S) <= upper)


@row("margin in dimension INT")
def _(t, dim, lower, upper):
    least, most = margin_in(t, dim)
    return lower <= most + SLACK and least - SLACK <= upper


def bounds_discrepancy(S, lower, upper):
    return within(lower, truth.discrepancy(S), upper)


def bounds_communication(S, lower, upper):
    """By Paturi and Simon it is the sign rank's logarithm, rounded up, or one more. It is 0 if one player knows."""
    bits, one_knows = math.ceil(math.log2(truth.sign_rank(S))), any((np.ptp(S, axis=a) < 2).all() for a in (0, 1))
    return lower <= (0 if one_knows else bits) and bits + 1 <= upper


row("discrepancy", why="the best margin")(lambda t, *bounds: bounds_discrepancy(t.S, *bounds))
row("unbounded-error communication, bits", why="the sign rank")(lambda t, *bounds: bounds_communication(t.S, *bounds))
