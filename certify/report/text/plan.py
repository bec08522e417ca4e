"""A plan as a few sentences and one table."""

from fractions import Fraction

from certify.measure.planning import Plan
from certify.report.numbers import at_least, at_most, span
from certify.report.text.certificate import table, wrapped
from certify.solvers.formulas import best_margin


def describe_plan(plan: Plan) -> str:
    lower, upper = best_margin(plan.documents, min(plan.relevant, plan.documents - plan.relevant))
    rank, ranking = int(plan.sign_rank.value), f"{plan.ranking.value:,}"
    parts = [
        _verdict(plan, upper),
        f"That is for a query on every set of {plan.relevant:,} among {plan.documents:,} documents, at threshold zero."
        " These figures are formulas, not certificates.",
        f"The best margin in any dimension is {at_least(lower)} to {at_most(upper)}. Some positive margin takes"
        f" dimension {rank:,}. Top-k ranking by dot product, with a threshold for each query, takes {ranking}.",
    ]
    rows = [
        ("", "at least", "at most", "formula"),
        ("best margin", at_least(lower), at_most(upper), plan.best_margin.source),
        ("dimension for top-k ranking", ranking, ranking, plan.ranking.source),
        ("sign rank", f"{rank:,}", f"{rank:,}", plan.sign_rank.source),
        *(("dimension for that margin", f"{figure.value:,}", "", figure.source) for figure in plan.necessary),
        *(("dimension for that margin", "", f"{figure.value:,}", figure.source) for figure in plan.sufficient),
    ]
    return "\n\n".join([*map(wrapped, parts), "\n".join(table(rows))])


def _verdict(plan: Plan, best: Fraction) -> str:
    if not plan.necessary:
        return f"A margin of {plan.margin!r} is out of reach in every dimension."
    least, most = (f"{figures[0].value:,}" for figures in (plan.necessary, plan.sufficient))
    share = at_least(100 * Fraction(repr(plan.margin)) / best, 3)
    return (
        f"A margin of {plan.margin!r}, at least {share}% of the best, takes dimension {span(least, most)}."
        f" No model below dimension {least} can have it, however it is trained, and in {most} some vectors do."
    )
