"""A plan as a few sentences and one table."""

from fractions import Fraction

from certify.measure.planning import Plan
from certify.report.numbers import at_least, at_most
from certify.report.text.certificate import table, wrapped
from certify.solvers.formulas import best_margin


def describe_plan(plan: Plan) -> str:
    lower, upper = best_margin(plan.documents, min(plan.relevant, plan.documents - plan.relevant))
    rank, ranking, margin = int(plan.sign_rank.value), f"{plan.ranking.value:,}", repr(plan.margin)
    parts = [
        f"For a query on every set of {plan.relevant:,} among {plan.documents:,} documents, at threshold zero."
        " These figures are formulas, not certificates.",
        f"The best margin in any dimension is {at_least(lower)} to {at_most(upper)}. Some positive margin takes"
        f" dimension {rank:,}. Top-k ranking by dot product, with a threshold for each query, takes {ranking}.",
    ]
    if plan.necessary:
        share = at_least(100 * Fraction(margin) / upper, 3)
        parts.append(
            f"A margin of {margin}, at least {share}% of the best, needs dimension {plan.necessary[0].value:,}"
            f" at least, and dimension {plan.sufficient[0].value:,} is enough for it."
        )
    else:
        parts.append(f"A margin of {margin} is out of reach in every dimension.")
    rows = [
        ("", "at least", "at most", "formula"),
        ("best margin", at_least(lower), at_most(upper), plan.best_margin.source),
        ("dimension for top-k ranking", ranking, ranking, plan.ranking.source),
        ("sign rank", f"{rank:,}", f"{rank:,}", plan.sign_rank.source),
        *(("dimension for that margin", f"{figure.value:,}", "", figure.source) for figure in plan.necessary),
        *(("dimension for that margin", "", f"{figure.value:,}", figure.source) for figure in plan.sufficient),
    ]
    return "\n\n".join([*map(wrapped, parts), "\n".join(table(rows))])
