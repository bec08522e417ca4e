"""The dimension that a margin takes, and the margin that a dimension gives, by formula. Nothing here is certified."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import accumulate
from typing import Any, Self

import numpy as np

from certify.errors import InputError
from certify.measure import rounding_margins
from certify.options import PlanOptions
from certify.proof.matrix import Matrix
from certify.proof.rounding import round_up
from certify.solvers.duplicates import partial_representatives
from certify.solvers.formulas import gaussian, necessary, sufficient
from certify.solvers.formulas.formula import SMALLEST_MARGIN, Formula, last_margin, least
from certify.solvers.formulas.task import Task

HALF_THE_BEST, GIVEN = "half the best", "given"
BEST_MARGIN, RANKING = "Corollary 1 and appendix D.2", "Theorem 1.1, with a threshold for each query"


@dataclass(frozen=True)
class Figure:
    """A margin or a dimension, and the theorem that gives it."""

    value: float
    theorem: str
    form: str | None = None  # how it differs from the printed theorem

    @classmethod
    def by(cls, formula: Formula, value: float) -> Self:
        return cls(value, formula.theorem, formula.form)

    @property
    def source(self) -> str:
        return ", ".join(filter(None, (self.theorem, self.form)))


@dataclass(frozen=True)
class Margins:
    """What one dimension gives: some vectors have the `guaranteed` margin, and none pass the `limit`."""

    dim: int
    guaranteed: Figure
    typical: Figure
    limit: Figure
    needed: float | None = None  # by the plan's number format, in this dimension


@dataclass(frozen=True)
class Plan:
    """Formulas for a task's sizes. docs/planning.md explains each field.

    `necessary` and `sufficient` hold dimensions for `margin`, tightest first. Both are empty if it is out of reach, and
    `sufficient` alone if only some sets of `queries` could have it. A margin stands for the decimal that prints it.
    """

    documents: int
    relevant: int
    queries: int | None
    distinct_queries: int | None
    threshold: str
    best_margin: Figure
    sign_rank: Figure | None
    ranking: Figure | None
    margin: float
    margin_basis: str
    quantize: str | None
    survives_from: int | None
    necessary: tuple[Figure, ...]
    sufficient: tuple[Figure, ...]
    typical: Figure | None
    fitted: Figure | None
    dimensions: tuple[Margins, ...]

    @property
    def task(self) -> Task:
        return _task(self.documents, self.relevant, self.threshold, self.queries, self.distinct_queries)

    def summary(self) -> dict[str, Any]:
        """Returns what `certify plan --json` prints."""
        parts = {key: list(value) if type(value) is tuple else value for key, value in asdict(self).items()}
        return {"plan": {"basis": "formula", "certified": False} | parts}


def plan(
    documents: float | None = None,
    relevant: float | None = None,
    margin: float | None = None,
    *,
    queries: float | None = None,
    matrix: object = None,
    threshold: str = "zero",
    dim: int | Iterable[int] | None = None,
    quantize: str | None = None,
) -> Plan:
    """Bracket the dimension that a margin takes, and the margin that a dimension gives, from a task's sizes alone.

    The figures are formulas evaluated in floats, not certificates. They are limits of geometry, so a trained model may
    need more.

    Parameters
    ----------
    documents
        The size of the corpus, up to 1e30. With `matrix`, it defaults to the number of its columns.
    relevant
        Every set of this many documents is a query. With `queries`, it is the most positives that a query has.
    margin
        The margin wanted. The default is half the best.
    queries
        Plan for any this many different queries, in place of all subsets.
    matrix
        Anything that `read_matrix` takes. It supplies `queries` and `relevant`.
    threshold
        What separates positives from negatives: "zero", "global" or "per-query".
    dim
        Dimensions whose guaranteed, typical and greatest margins are wanted.
    quantize
        "float16", "int8", "int4" or "binary": want the margin that survives this format, in place of `margin`.

    Returns
    -------
    Plan
        `necessary[0].value` and `sufficient[0].value` bracket the dimension, and `dimensions` answers `dim`.

    Raises
    ------
    InputError
        If a size is missing or makes no sense, or the matrix cannot be read.
    """
    sizes: dict[str, Any] = {"documents": documents, "relevant": relevant, "queries": queries, "dim": dim}
    options = PlanOptions(**sizes, margin=margin, threshold=threshold, quantize=quantize)
    if matrix is None:
        return planned(options, None)
    from certify.formats import read  # which a plan from sizes need not load

    return planned(options, read(matrix).matrix)


def planned(options: PlanOptions, matrix: Matrix | None) -> Plan:
    n, k, queries, distinct = _sizes(options) if matrix is None else _sizes_of(matrix, options)
    task = _task(n, k, options.threshold, queries, distinct)
    best, margin, basis, survives_from = _best(task), options.margin, GIVEN, None
    if options.quantize:
        margin, basis, survives_from = rounding_margins.to_survive(task, options.quantize)
    elif margin is None:
        margin, basis = float(f"{best / 2:.3g}"), HALF_THE_BEST

    first = survives_from or 1
    within_reach = Fraction(repr(margin)) <= task.best_margin[1]
    too_few = [Figure.by(own, _first_allowed(own, margin)) for own in necessary.formulas(task)]
    enough = _dimensions(sufficient.formulas(task), margin, first)
    typical = _dimensions([gaussian.prediction(task)], margin, first)
    on_axes = task.best_margin[0] > task.subsets.best_margin[0]
    return Plan(
        documents=n,
        relevant=k,
        queries=queries,
        distinct_queries=distinct,
        threshold=options.threshold,
        best_margin=Figure(best, sufficient.AXES) if on_axes else Figure(best, BEST_MARGIN, "sharpened"),
        sign_rank=None if queries else Figure(task.sign_rank, "Theorem 1.1", task.rank_form),
        ranking=None if queries else Figure(task.ranking, RANKING, task.rank_form),
        margin=margin,
        margin_basis=basis,
        quantize=options.quantize,
        survives_from=survives_from,
        necessary=tuple(sorted(too_few, key=lambda figure: -figure.value)) if within_reach else (),
        sufficient=enough,
        typical=typical[0] if typical and within_reach else None,
        fitted=_fitted(task, margin, first, enough),
        dimensions=tuple(margins_in(task, dim, options.quantize) for dim in options.dim),
    )


def margins_in(task: Task, dim: int, quantize: str | None = None) -> Margins:
    """Starts each end from its trivial value, and solves only the formulas that improve on it."""
    best, most = _best(task), round_up(task.best_margin[1])
    guaranteed = Figure(0.0, "No formula")
    for own in reversed(sufficient.formulas(task)):
        start = guaranteed.value or SMALLEST_MARGIN
        if (found := last_margin(partial(own.holds, dim), start, best) or 0.0) > guaranteed.value:
            guaranteed = Figure.by(own, found)
    limit = Figure(most, "The limit in any dimension")
    for own in reversed(necessary.formulas(task)):
        if limit.value and (found := last_margin(partial(own.holds, dim), limit.value, SMALLEST_MARGIN) or 0.0):
            limit = Figure.by(own, found if found > SMALLEST_MARGIN else 0.0)
    prediction = gaussian.prediction(task)
    typical = last_margin(partial(prediction.holds, dim), SMALLEST_MARGIN, 1.0) or 0.0
    needed = rounding_margins.needed(quantize, task.n, dim) if quantize else None
    return Margins(dim, guaranteed, Figure.by(prediction, typical), limit, needed)


def _task(n: int, k: int, threshold: str, queries: int | None, distinct: int | None) -> Task:
    return Task(n, k, threshold, queries, distinct or 1) if queries else Task(n, min(k, n - k), threshold)


def _sizes(options: PlanOptions) -> tuple[int, int, int | None, int | None]:
    """Returns the documents, the positives, the queries, and how many of those can differ."""
    n, k, queries = options.documents, options.relevant, options.queries
    if n is None or k is None:
        raise InputError(f"a plan needs {'--documents' if n is None else '--relevant'}, or a MATRIX to take it from")
    if k > n or (k == n and not queries):
        raise InputError(f"--relevant must be {'at most' if queries else 'below'} --documents, {n:,}, and is {k:,}")
    if not queries:
        return n, k, None, None
    possible = accumulate(math.comb(n, size) for size in range(1, min(k, 100) + 1))  # 2^100 is above any --queries
    return n, k, queries, min(queries, max(possible))


def _sizes_of(matrix: Matrix, options: PlanOptions) -> tuple[int, int, int, int]:
    """Rows that differ only in free pairs may share a vector, so a partial matrix has none that are known to differ."""
    if options.relevant or options.queries:
        raise InputError(f"leave out {'--relevant' if options.relevant else '--queries'}: MATRIX supplies it")
    n, k = options.documents or matrix.shape[1], int(np.diff(matrix.positives.indptr).max())
    if n < (fewest := max(matrix.shape[1], 2)):
        raise InputError(f"--documents must be at least {fewest:,} for this MATRIX, and is {n:,}")
    if k == 0:
        raise InputError("MATRIX has no positives, so there is nothing to plan for")
    classes = partial_representatives(matrix.offsets, matrix.unlisted, negations=False)
    return n, k, matrix.shape[0], 1 if matrix.free else len(np.unique(classes))


def _best(task: Task) -> float:
    """Returns the greatest float whose decimal is sure to be within reach."""
    best = float(exact := task.best_margin[0])
    return best if Fraction(repr(best)) <= exact else math.nextafter(best, 0)


def _first_allowed(formula: Formula, margin: float) -> int:
    return least(lambda dim: not formula.holds(dim, margin)) or 1


def _dimensions(formulas: Iterable[Formula], margin: float, first: int) -> tuple[Figure, ...]:
    """Returns the least dimension from `first` in which each formula reaches the margin, smallest first."""

    def solved(formula: Formula) -> Figure | None:
        dim = least(lambda dim: formula.holds(dim, margin), first)
        return Figure.by(formula, dim) if dim else None

    return tuple(sorted(filter(None, map(solved, formulas)), key=lambda figure: figure.value))


def _fitted(task: Task, margin: float, first: int, enough: tuple[Figure, ...]) -> Figure | None:
    """Returns a dimension below all that are `enough`, if one serves with documents made for these very queries.

    Those that no query wants can then share a vector. Or all are projected on the span of the queries, where under a
    free threshold one more coordinate makes up their length.
    """
    if not (queries := task.queries):
        return None
    merged = replace(task, n=min(task.n, queries * task.k + 1))
    span = queries if task.at_zero else queries + 1
    formulas = [
        Formula("The span of the queries", lambda dim, margin: dim >= span and margin <= _best(merged)),
        Formula("An axis for each query", partial(sufficient.axes, queries)),
        *(replace(own, form="with one vector for all unwanted documents") for own in sufficient.formulas(merged)),
    ]
    found = _dimensions(formulas, margin, first)
    return found[0] if found and (not enough or found[0].value < enough[0].value) else None
