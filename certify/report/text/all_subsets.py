"""Whether an index can return every set of k documents, in sentences."""

from collections.abc import Iterator

from certify.proof.audit.results import Audit
from certify.report.numbers import at_least, at_most, counted
from certify.report.parts import Part
from certify.report.text.audit_sizes import size_of
from certify.report.text.measurements import some_of

NAMED = 20  # ids of a set


def subset_parts(audit: Audit) -> Iterator[Part]:
    yield " ".join(_verdict(audit))
    yield " ".join(_isometry(audit))


def _verdict(audit: Audit) -> Iterator[str]:
    found = audit.all_subsets
    assert found is not None
    sets = f"every set of {found.size:,} of the {counted(audit.documents, 'document')}"
    where = f"at {size_of(audit)}, by {'cosine' if audit.similarity == 'cosine' else 'dot product'}"
    if found.verdict == "yes":
        yield f"Yes: {where}, {sets} is the top {found.size:,} of some query vector."
        yield f"The hardest set has a margin between {at_least(found.margin.lower)} and {at_most(found.margin.upper)}."
        yield "Random vectors may do as well, so this says nothing of a model's own queries."
    elif found.cannot_return:
        positives, negatives = audit.closest(found.row or 0)
        ceiling = float(audit.query_margins.upper[found.row or 0])
        shown = found.cannot_return[:NAMED]
        yield f"No: {where}, not {sets} can be returned."
        yield f"No query vector gives {some_of(shown, found.size - len(shown))} a margin above {at_most(ceiling, 1)}."
        inside, outside = (some_of(list(own[:3]), len(own[3:])) for own in (positives, negatives))
        yield f"In the way of {inside}: {outside}."
    else:
        yield f"Unknown: {where}, it is left open whether {sets} can be returned."
        yield f"Of {counted(audit.audited, 'set')} that were tried, {audit.reachable:,} are proved to be."
        yield f"The hardest set has a margin of at most {at_most(found.margin.upper)}."


def _isometry(audit: Audit) -> Iterator[str]:
    found = audit.all_subsets
    assert found is not None
    lower, upper = at_least(found.isometry.lower), at_most(found.isometry.upper)
    yield f"The restricted isometry constant of order {found.order:,} is between {lower} and {upper}."
    if found.theorem_margin:
        yield f"So Theorem E.1 gives every set a margin of at least {at_least(found.theorem_margin)},"
        yield f"and of {at_least(found.lifted_margin)} at threshold zero with one more dimension."
    else:
        yield f"Theorem E.1 needs it below 1/3 at order {min(3 * found.size, audit.documents):,}."
