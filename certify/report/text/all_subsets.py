"""Whether an index can return every set of k documents, in sentences."""

from collections.abc import Iterator

import numpy as np

from certify.proof.audit.results import REACHABLE, Audit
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
        shown, row = found.cannot_return[:NAMED], _row_of(audit, found.cannot_return)
        ceiling = at_most(float(audit.query_margins.upper[row]), 1)
        yield f"No: {where}, not {sets} can be returned with more than a negligible margin."
        yield f"No query vector gives {some_of(shown, found.size - len(shown))} a margin above {ceiling}."
        inside, outside = (some_of(list(own[:3]), len(own[3:])) for own in audit.closest(row))
        yield f"In the way of {inside}: {outside}."
    else:
        rows = audit.sets_of(found.size)
        served = audit.task.judged.positives[rows[audit.verdicts[rows] == REACHABLE]].indices.reshape(-1, found.size)
        yield f"Unknown: {where}, it is left open whether {sets} can be returned."
        yield f"That is proved of {counted(len(np.unique(served, axis=0)), 'set')}, and no set is ruled out."
        yield f"The hardest set has a margin of at most {at_most(found.margin.upper)}."


def _row_of(audit: Audit, members: list[str]) -> int:
    """That with the least upper bound, of the rows for this set."""
    judged, rows = audit.task.judged, audit.sets_of(len(members))
    hardest = rows[np.argsort(audit.query_margins.upper[rows], kind="stable")].tolist()
    return next(int(j) for j in hardest if [*map(judged.document_id, judged.positives_of(j).tolist())] == members)


def _isometry(audit: Audit) -> Iterator[str]:
    found = audit.all_subsets
    assert found is not None
    lower, upper = at_least(found.isometry.lower), at_most(found.isometry.upper)
    if audit.similarity == "dot":
        yield "Let the documents be scaled so that the longest has length 1."
    yield f"The restricted isometry constant of order {found.order:,} is between {lower} and {upper}."
    if found.theorem_margin:
        scaled = ", at that scale," * (audit.similarity == "dot")
        yield f"So Theorem E.1 gives every set{scaled} a margin of at least {at_least(found.theorem_margin)},"
        yield f"and of {at_least(found.lifted_margin)} at threshold zero with one more dimension."
    else:
        yield f"Theorem E.1 needs it below 1/3 at order {min(3 * found.size, audit.documents):,}."
