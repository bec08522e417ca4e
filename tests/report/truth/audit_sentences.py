"""What each sentence and row about an audit means, by scores computed anew and each query's cone programme."""

from functools import cache, cached_property
from itertools import combinations, product

import brute_force as truth
import numpy as np
from auditing import best_margin_by_cvxpy, choices, least_turn_by_nnls
from report.truth.reader import Reader

import certify

SLACK, TIE = 2e-8, 1e-12  # the error of Clarabel, and of a score
AUDIT = Reader()
knows = AUDIT.knows


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def quantized(vectors, scheme):
    if scheme == "binary":
        return np.where(vectors > 0, 1.0, -1.0)
    steps = (np.abs(vectors).max(axis=1, keepdims=True) / 127).astype(np.float32)
    return np.rint(vectors / steps) * steps if scheme == "int8" else vectors


@cache
def best_of(documents, signs, threshold):
    return best_margin_by_cvxpy(np.array(documents), np.array(signs), threshold)


class Size:
    """The truth at one size. Arrays have an entry for each sampled query."""

    def __init__(self, t, dim, scheme=None):
        self.dim, self.scheme, self.rule, self.S = dim, scheme, t.rule, t.S[t.rows]
        self.choices = [choices(row, t.goal, t.top_k) for row in self.S]
        self.documents = quantized(t.documents[:, :dim], scheme)
        self.documents = unit(self.documents) if t.cosine else self.documents
        if t.queries is not None:
            queries = quantized(t.queries[t.rows, :dim], scheme)
            self.queries, self.lengths = unit(queries), np.linalg.norm(queries, axis=1)
            self.scores = self.queries @ self.documents.T
            extremes = (
                max(((own[row > 0].min(), own[row < 0].max()) for row in rows), key=lambda ends: ends[0] - ends[1])
                for own, rows in zip(self.scores, self.choices, strict=True)
            )
            self.low, self.high = np.reshape(list(extremes), (-1, 2)).T
            self.ranking, self.at_zero = (self.low - self.high) / 2, np.minimum(self.low, -self.high)
            self.own = self.at_zero if t.rule == "zero" else self.ranking

    @cached_property
    def best(self):
        documents = tuple(map(tuple, self.documents))
        return np.array([max(best_of(documents, tuple(row), self.rule) for row in rows) for rows in self.choices])

    def turn(self, place):
        """Up to 90 degrees, or infinite."""
        documents = tuple(map(tuple, self.documents))
        possible = (row for row in self.choices[place] if best_of(documents, tuple(row), self.rule) > SLACK)
        turns = (least_turn_by_nnls(self.queries[place], self.documents, row, self.rule) for row in possible)
        return min(turns, default=np.inf)

    def leaders(self):
        """For each query, its documents that are not free, with ties against the positives."""
        orders = (np.lexsort((row, -scores.round(11))) for row, scores in zip(self.S, self.scores, strict=True))
        return [order[row[order] != 0] for order, row in zip(orders, self.S, strict=True)]

    def measures(self, k, recall, ndcg):
        hits, discounts = (
            [row[order] > 0 for row, order in zip(self.S, self.leaders(), strict=True)],
            1 / np.log2(np.arange(2, 12)),
        )
        recalls = [each[:k].sum() / each.sum() for each in hits]
        gains = [each[:10] @ discounts[: len(each)] / discounts[: each.sum()].sum() for each in hits]
        return np.allclose([np.mean(recalls), np.mean(gains)], [float(recall), float(ndcg)], rtol=0, atol=5.1e-5)


def positive(values, doubt=TIE):
    return int((values > doubt).sum())


def rankable(t):
    return (t.S > 0).any(axis=1) & (t.S < 0).any(axis=1) & ((t.S != 0).sum(axis=1) > t.top_k * (t.goal == "top-k"))


def shows(printed, value):
    """A lower bound to four digits."""
    return abs(value) < 1e-10 if printed == "a tie" else value - 1e-3 * abs(value) - TIE <= printed <= value


# The setting. `t.at` is the size that the text is about.

AMONG = r"(?: (?:for|over) every (sampled query|query with something to rank))?"
SIZE = r"INT dimensions?(?: in (\w+))?"
LABEL, SIGNED = r"INT(?: (int8|binary))?", r"(a tie|-?\d[\d.e-]*?)"


def covers(t, among):
    sampled = "sampled query" if len(t.rows) < rankable(t).sum() else "query with something to rank"
    return among == (None if len(t.rows) == len(t.S) else sampled)


AUDIT.says(
    "A failure is a query that the model is not proved to get right, so a tie is one.",
    "Shrinking may have merged them.",
    "Look for duplicate documents and missing judgements.",
    "Being reachable is only a ceiling, and even random vectors may reach it.",
    "Without --queries, the audit can rule a size out but cannot recommend one.",
    "Quantization is discontinuous, so no perturbation radius is proved for quantized vectors.",
    "The queries with the least room:",
    "== Proved ==",
    "A query's least turn is the angle by which the model's vector must move to serve it.",
    "This goal is not convex, so brackets hold but need not close.",
    "This goal is not convex, so each positive is bracketed by itself, and the nearest counts.",
    "These are no bounds, but the checker has recomputed them, with ties against the positives:",
    "|query|verdict|best margin|",
    "|size|bytes|reachable|unreachable|undecided|worst margin at least|",
    "That is about the quantized vectors themselves. Beforehand, Proposition 8 guarantees only:",
    "|size|best margins survive above|",
    "|size|best margins survive above|the model's above|stay ranked correctly|",
)


@knows(r"INT QUERIES against INT documents?, by (cosine|dot product)\.")
def _(t, count, documents, similarity):
    t.at = Size(t, t.documents.shape[1])
    return (count, documents, similarity == "cosine") == (*t.S.shape, t.cosine)


knows(r"The matrix names INT of them, and the others are negatives\.")(
    lambda t, named: named == t.named and (t.S[:, named:] == -1).all()
)
knows(r"The matrix names INT of them, and the others are free\.")(
    lambda t, named: named == t.named and not t.S[:, named:].any()
)
knows(r"Free pairs \(INT\) constrain nothing, and are left out of every ranking\.")(
    lambda t, free: free == (t.S == 0).sum()
)
knows(r"The threshold is per-query: every positive must outrank every negative, as in top-k search\.")(
    lambda t: t.rule == "per-query"
)
knows(r"The threshold is zero: positives must score above zero, and negatives below\.")(lambda t: t.rule == "zero")
knows(r"The goal is first: one positive must outrank every negative\.")(lambda t: t.goal == "first")
knows(r"The goal is top-k: every positive must be in the top INT, or ahead of every negative if there are more\.")(
    lambda t, k: (t.goal, t.top_k) == ("top-k", k)
)
knows(r"Nothing to rank, for want of a positive or (?:a negative|enough negatives): INT QUERIES\.")(
    lambda t, count: count == (~rankable(t)).sum()
)
knows(r"This is about a sample of INT QUERIES; the other INT stay undecided\.")(
    lambda t, sample, others: (sample, sample + others) == (len(t.rows), rankable(t).sum())
)


@knows(rf"Unless another size is named, this is about {SIZE}\.")
@knows(rf"The queries with the least room at {SIZE}:")
def _(t, dim, scheme):
    t.at = Size(t, dim, scheme)
    return True


# The findings. What is said of a dimension is held against the main job on the whole corpus.

OF_JUDGEMENTS = r"Dimension: (to put all positives first, )?INT"
MARGIN = r"best margin( by cosine)?"


def asked(t, scope, dim):
    t.judged = t.S[rankable(t)]
    return bool(scope) == (t.goal != "all") and dim == max(audit.dim for audit in t.audits)


def best_anywhere(t):
    return certify.best_margin(certify.Matrix.from_signs(t.judged), threshold=t.rule, solver="clarabel").margin


def trained(t, dim):
    return certify.embed(certify.Matrix.from_signs(t.judged), dim=dim, threshold=t.rule).embedding


@knows(rf"{OF_JUDGEMENTS} is enough for these judgements, with a {MARGIN} of NUM(?: to NUM)? \(proved\)\.")
def _(t, scope, dim, by_cosine, lower, upper):
    assert asked(t, scope, dim) and bool(by_cosine) != t.cosine
    found = trained(t, dim).margin
    return lower <= min(found.upper, best_anywhere(t).upper) and found.lower <= (upper or lower)


@knows(rf"{OF_JUDGEMENTS} is too few for any vectors: these judgements need at least INT \(proved\)\.")
def _(t, scope, dim, least):
    return asked(t, scope, dim) and dim < least and trained(t, least - 1).verdict != "feasible"


@knows(r"Documents: they forbid (at least )?INT of INT QUERIES \(proved\)\.")
def _(t, at_least, forbidden, count):
    largest = max(t.audits, key=lambda audit: (audit.bytes_per_vector, audit.dim))
    blocked = (Size(t, largest.dim, largest.quantize).best < SLACK).sum()
    return count == len(t.rows) and (forbidden <= blocked if at_least else forbidden == blocked)


AUDIT.says("Dimension: this certificate does not say what other vectors could do (not proved).")

# The model.

knows(r"[Tt]he model ranks INT of INT QUERIES correctly\.")(
    lambda t, right, count: (right, count) == (positive(t.at.ranking), len(t.rows))
)
knows(r"At threshold zero it gets INT right\.")(lambda t, right: right == positive(t.at.at_zero))


@knows(r"Of its INT failures?, another query vector would serve INT, and the documents forbid INT\.")
def _(t, failures, mended, forbidden):
    t.best_of_failures, t.sorted_out = t.at.best[t.at.own <= TIE], mended + forbidden
    possible = mended <= positive(t.best_of_failures, SLACK) and forbidden <= (t.best_of_failures < SLACK).sum()
    return possible and failures == len(t.best_of_failures)


knows(r"For the other INT that is undecided\.")(lambda t, others: others + t.sorted_out == len(t.best_of_failures))
knows(rf"Its worst margin{AMONG} is {SIGNED}\.")(
    lambda t, among, margin: covers(t, among) and shows(margin, t.at.own.min())
)

DEGREES = r"(?:at least NUM|NUM to NUM|0)"


@knows(rf"Over INT QUERIES its median is {DEGREES} degrees, and its quartiles are {DEGREES} and {DEGREES}\.")
def _(t, count, *ends):
    t.turns = next(audit.turns for audit in t.audits if audit.turns)
    true = np.minimum([t.at.turn(list(t.rows).index(row)) for row in t.turns.witness.queries], 1e9)
    for value, (least, lower, upper) in zip(
        np.quantile(true, [0.5, 0.25, 0.75]), np.reshape(ends, (3, 3)), strict=True
    ):
        assert least <= value + 1e-6 if least is not None else (lower or 0) - 1e-6 <= value <= (upper or 0) + 1e-6
    return count == len(true)


def widths(t):
    each = t.turns.degrees.upper - t.turns.degrees.lower
    return each[np.isfinite(each)]


knows(r"Each bracket that has an upper end is within NUM degrees\.")(lambda t, width: widths(t).max() <= width)
knows(r"Half of the brackets that have an upper end are within NUM degrees, and all within NUM\.")(
    lambda t, half, every: (widths(t) <= half).mean() >= 0.5 and widths(t).max() <= every
)

# Any query vector.

REACH = r"[Ww]ith these documents, some query vector is proved to serve INT of INT QUERIES \(reachable\), and"


def reaches(t, reachable, count, unreachable=0, tolerance=0):
    t.open = count - reachable - unreachable
    blocked = (t.at.best < tolerance + SLACK).sum()
    return count == len(t.rows) and reachable <= positive(t.at.best, SLACK) and unreachable <= blocked


knows(rf"{REACH} no query is proved unreachable\.")(reaches)
knows(rf"{REACH} none can serve INT \(unreachable\) with a margin above NUM\.")(
    lambda t, *figures: t.cosine and reaches(t, *figures)
)
knows(
    rf"{REACH} none can serve INT \(unreachable\) with a margin above NUM of the mean length of the documents in the"
    r" way\."
)(reaches)
knows(r"No answer is stored for INT QUERIES \(undecided\); --resume continues the run\.")(
    lambda t, count: count == len(t.rows) - len(t.audits[0].witness.queries) <= t.open
)
knows(r"For INT QUERIES the stored answer proves neither verdict \(undecided\)\.")(lambda t, count: count == t.open)
knows(rf"The worst query's best margin{AMONG} is between NUM and NUM\.")(
    lambda t, among, lower, upper: covers(t, among) and lower - SLACK <= t.at.best.min() <= upper + SLACK
)
knows(
    r"For INT QUERIES the best margin is so small that it may not survive float32: look for near-duplicate documents\."
)(lambda t, count: count <= (t.at.best < 1e-6).sum())


@knows(
    r"For at least INT QUERIES, a positive and a negative have equal vectors:"
    r' ((?:"\d+" and "\d+" for "\d+"[;.] ?)+?)(?:\.\.\.|(?<=\.))'
)
def _(t, count, shown):
    equal = np.isclose(t.at.documents[:, None], t.at.documents, rtol=1e-15, atol=0).all(axis=2)
    for first, second, row in np.reshape(ids(shown), (-1, 3)):
        assert equal[first, second] and t.S[row, first] > 0 > t.S[row, second]
    return count <= sum(equal[row > 0][:, row < 0].any() for row in t.S)


def ids(text):
    return [int(name) for name in (text or "").split('"')[1::2]]


@knows(r"\|INT\|(reachable|unreachable|undecided)\|(>=|<=) NUM\|")
def _(t, row, verdict, relation, bound):
    t.row, t.bound = row, bound if relation == "<=" else 1e-6
    best = t.at.best[list(t.rows).index(row)]
    assert {"reachable": best > SLACK, "unreachable": best < SLACK, "undecided": True}[verdict]
    return bound <= best + SLACK if relation == ">=" else best - SLACK <= bound


NAMED = r'("[\d", ]+")(?: and INT more)?'


@knows(rf"in the way: (?:relevant {NAMED})?(?:; )?(?:not relevant {NAMED})?$")
def _(t, relevant, more_relevant, others, more_others):
    """With so many more on each side, those that are named must bound the query's margin alone."""
    row, named = t.S[t.row], [*ids(relevant), *ids(others)]
    assert (row[ids(relevant)] > 0).all() and (row[ids(others)] < 0).all()
    extras = (
        combinations(set(np.flatnonzero(row == sign)) - set(named), more or 0)
        for sign, more in ((1, more_relevant), (-1, more_others))
    )
    rows = (row * np.isin(range(len(row)), [*named, *first, *second]) for first, second in product(*extras))
    return any(best_margin_by_cvxpy(t.at.documents, signs, t.rule) <= t.bound + SLACK for signs in rows)


# What a margin buys.


@knows(
    r"(The model's margin|The margin of the best query vectors) lifts to at least NUM at threshold zero in INT"
    rf" dimensions{AMONG} \(Proposition 2\)\."
)
def _(t, whose, margin, dim, among):
    """The lift is carried out."""
    audit = next(audit for audit in t.audits if (audit.dim, audit.quantize) == (t.at.dim, t.at.scheme))
    queries = t.at.queries if "model" in whose else unit(audit.witness.vectors)[np.argsort(audit.witness.queries)]
    longest = np.linalg.norm(t.at.documents, axis=1).max()
    scores = queries @ t.at.documents.T / longest
    low, high = scores.min(1, where=t.at.S > 0, initial=1), scores.max(1, where=t.at.S < 0, initial=-1)
    half = (low - high).min() / 2
    thresholds = np.clip(0, high + half, low - half)
    shared = np.sqrt(np.abs(thresholds).max() + 1e-30)
    U, V = np.c_[queries, -thresholds / shared], np.c_[t.at.documents / longest, np.full(t.S.shape[1], shared)]
    lifted = (t.at.S * (unit(U) @ unit(V).T)).min(where=t.at.S != 0, initial=1)
    return t.rule != "zero" and covers(t, among) and dim == U.shape[1] and margin <= lifted + TIE


@knows(
    r"The queries(?: with something to rank)? are all subsets of one size\. So among the INT documents that are"
    r" relevant to some query, (?:the model's margin|the margin of the best query vectors) proves every set of"
    r" INT(?: to INT)? retrievable \(Propositions 4 and 5\)\."
)
def _(t, count, least, most):
    relevant, rows = np.flatnonzero((t.S > 0).any(axis=0)), {tuple(np.flatnonzero(row > 0)) for row in t.at.S}
    sets = (chosen for number in range(least, (most or least) + 1) for chosen in combinations(relevant, number))
    signs = (np.where(np.isin(range(t.S.shape[1]), chosen), 1, -1) for chosen in sets)
    complete = count == len(relevant) and rows == set(combinations(relevant, len(min(rows))))
    return complete and all(truth.can_rank(t.at.documents, row) for row in signs)


@knows(
    r"If the encoders are NUM-Lipschitz with any cutting and scaling to unit length included, the INT QUERIES that"
    r" (the model serves|are reachable, with their best vectors,) stay right while either the query or the documents"
    r" move by less than a radius of NUM \(Proposition 6\)\."
)
def _(t, constant, count, whose, radius):
    margins = np.sort(t.at.own if "model" in whose else t.at.best + SLACK)[::-1]
    longest = max(np.linalg.norm(t.at.documents, axis=1).max(), 1)
    return float(constant) == t.lipschitz and radius * constant * longest <= margins[count - 1]


knows(r"No perturbation radius is proved: that takes a query vector with a margin\.")(
    lambda t: t.audits[0].reachable == 0 if t.queries is None else positive(t.at.own) == 0
)

# Sizes.


knows(r"\|size\|recall@INT\|binary nDCG@10\|")(lambda t, k: k == t.top_k)
knows(r"\|size\|bytes\|reachable\|unreachable\|undecided\|worst margin at least\|ranked correctly\|top INT stays\|")(
    lambda t, k: k == t.top_k
)
knows(rf"What any query vector could do at each size{AMONG}(?:, and what the model does)?:")(covers)


def weighs(t, dim, scheme, weight):
    return weight == {None: 8 * dim, "int8": dim + 4 * (not t.cosine), "binary": -(-dim // 8)}[scheme]


knows(r"\|INT as given\|NUM\|NUM\|")(
    lambda t, dim, *figures: dim == t.documents.shape[1] and Size(t, dim).measures(t.top_k, *figures)
)
knows(rf"\|{LABEL}\|(\d\.\d{{4}})\|(\d\.\d{{4}})\|")(
    lambda t, dim, scheme, *figures: Size(t, dim, scheme).measures(t.top_k, *figures)
)


@knows(rf"\|{LABEL}\|INT\|INT\|INT\|INT\|NUM\|(?:INT\|INT\|)?")
def _(t, dim, scheme, weight, reachable, unreachable, undecided, worst, right, stays):
    if right is not None:
        at, full = Size(t, dim, scheme), Size(t, t.documents.shape[1])
        same = sum(set(a[: t.top_k]) == set(b[: t.top_k]) for a, b in zip(full.leaders(), at.leaders(), strict=True))
        assert right == positive(at.ranking) and stays <= same
    best = Size(t, dim, scheme).best
    counted = reachable <= positive(best, SLACK) and unreachable <= (best < SLACK).sum()
    added = reachable + unreachable + undecided == len(best)
    return weighs(t, dim, scheme, weight) and counted and added and worst <= best.min(initial=1) + SLACK


@knows(rf"\|{LABEL}\|(?:nothing|NUM)\|(?:(?:nothing|NUM)\|INT\|)?")
def _(t, dim, scheme, best_above, own_above, stay):
    before, after = Size(t, dim), Size(t, dim, scheme)
    assert best_above is None or (after.best[before.best > best_above] > SLACK).all()
    assert own_above is None or (after.ranking[before.ranking > own_above] > 0).all()
    return stay is None or stay <= positive(np.minimum(before.ranking, after.ranking))
