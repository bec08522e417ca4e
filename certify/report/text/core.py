"""A certificate's core, as a sentence or two and as JSON."""

from typing import Any

from certify.proof.matrix import Matrix
from certify.questions.budget import Stop
from certify.questions.core import Core
from certify.report.numbers import at_least, at_most, counted


def describe_core(core: Core, whole: Matrix) -> str:
    count, size = core.matrix.shape
    queries, bounds = counted(count, "query", "queries"), []
    if core.margin_lower is None:
        subject, goal = f"The core has {queries} and {counted(size, 'document')}", "smaller"
    elif count == whole.shape[0]:
        subject, goal = f"The core is the whole matrix, which has only {queries}", ""
    else:
        subject, goal = f"The core has the hardest {queries} found, with all documents", "harder"
    if core.margin_upper is not None:
        least = "at most" if core.margin_lower is None else f"between {at_least(core.margin_lower)} and"
        bounds.append(f"its best margin is {least} {at_most(core.margin_upper)}")
    if core.sign_rank_lower is not None:
        bounds.append(f"its sign rank is at least {core.sign_rank_lower}")
    why = "The run was interrupted" if core.stop is Stop.INTERRUPTED else "Time ran out"
    shortfall = f" {why}, so a longer search may find a {goal} one." if core.stop else ""
    return f"{subject}: {', and '.join(bounds)}.{shortfall}"


def core_summary(core: Core) -> dict[str, Any]:
    return {
        "matrix": core.matrix.summary(),
        "margin": {"lower": core.margin_lower, "upper": core.margin_upper},
        "sign_rank": {"lower": core.sign_rank_lower},
        "cut_short": core.stop is not None,
    }
