"""The margins of single queries, under one set of stored vectors."""

from dataclasses import dataclass

import numpy as np

from certify.proof.arrays import Floats, Indices
from certify.proof.audit.results import Audit
from certify.proof.certificate import Checked
from certify.proof.results import InDimension
from certify.proof.witnesses.margin.embedding import Embedding


@dataclass(frozen=True, eq=False)
class QueryMargins:
    """For each of `rows`: a margin that a stored query vector reaches, and one that none passes with these documents.

    `model` is a lower bound on the margin of an audited model's own query vector.
    """

    dim: int
    rows: Indices
    lower: Floats
    upper: Floats | None
    model: Floats | None = None

    def worst(self, count: int) -> Indices:
        """Places in `rows`, by the least lower bound and then the least upper bound."""
        return np.lexsort((self.lower if self.upper is None else self.upper, self.lower))[:count]


def margins_of_vectors(certificate: Checked) -> QueryMargins | None:
    """In the headline dimension or another that has vectors. For a best margin alone, under the last ones stored."""
    result = headline(certificate)
    if result and not result.vectors:
        result = next((point for point in reversed(certificate.curve or ()) if point.vectors), result)
    if result is None and certificate.margin is None:
        return None
    rows = np.arange(certificate.matrix.shape[0])
    if result and (each := result.query_margins):
        return QueryMargins(result.dim, rows, each.lower, each.upper)
    for witness in reversed(certificate.witnesses):
        if (
            isinstance(witness, Embedding)
            and witness.threshold == certificate.threshold
            and (result is None or witness.dim <= result.dim)
        ):
            lower = witness.check(certificate.matrix).per_query
            assert lower is not None
            return QueryMargins(result.dim if result else witness.dim, rows, lower, None)
    return None


def margins_of_audit(audit: Audit) -> QueryMargins | None:
    rows, each = audit.sample, audit.query_margins
    if len(rows) == 0:
        return None
    own = own_margins(audit)
    return QueryMargins(audit.dim, rows, each.lower[rows], each.upper[rows], None if own is None else own[rows])


def own_margins(audit: Audit) -> Floats | None:
    """The model's, under the audit's rule."""
    if audit.model is None:
        return None
    return audit.model.queries.margin_at_zero if audit.threshold == "zero" else audit.model.queries.margin


def headline(certificate: Checked) -> InDimension | None:
    """The dimension that was asked for, the least that meets a curve's target, or else the curve's largest."""
    if certificate.embedding or not certificate.curve:
        return certificate.embedding
    enough = certificate.target and certificate.target.enough
    return next((point for point in certificate.curve if point.dim == enough), certificate.curve[-1])
