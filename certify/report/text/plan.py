"""A plan as a few sentences and one table."""

from certify.measure.planning import Plan
from certify.report.numbers import at_least, at_most
from certify.report.text.certificate import table, wrapped


def describe_plan(plan: Plan) -> str:
    best, rank, margin = plan.best_margin, int(plan.sign_rank.value), repr(plan.margin)
    parts = [
        f"For a query on every set of {plan.relevant:,} among {plan.documents:,} documents, at threshold zero."
        " These figures are formulas, not certificates.",
        f"The best margin in any dimension is {at_least(best.value)} to {at_most(best.value)}. Some positive"
        f" margin takes dimension {rank:,}, and top-k ranking by dot product {plan.ranking.value:,}.",
    ]
    if plan.necessary:
        share = plan.margin / best.value
        parts.append(
            f"A margin of {margin}, {100 * share:.3g}% of the best, needs dimension {plan.necessary[0].value:,}"
            f" at least, and dimension {plan.sufficient[0].value:,} is enough for it."
        )
    else:
        parts.append(f"A margin of {margin} is out of reach in every dimension.")
    rows = [
        ("", "at least", "at most", "formula"),
        ("best margin", at_least(best.value), at_most(best.value), best.theorem),
        ("dimension for top-k ranking", f"{plan.ranking.value:,}", f"{plan.ranking.value:,}", plan.ranking.theorem),
        ("sign rank", f"{rank:,}", f"{rank:,}", plan.sign_rank.theorem),
        *(("dimension for that margin", f"{figure.value:,}", "", figure.theorem) for figure in plan.necessary),
        *(("dimension for that margin", "", f"{figure.value:,}", figure.theorem) for figure in plan.sufficient),
    ]
    return "\n\n".join([*map(wrapped, parts), table(rows)])
