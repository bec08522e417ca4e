"""What each of a certificate's claims rests on."""

from collections.abc import Iterator
from typing import Any

from certify.proof.certificate import Certificate
from certify.proof.results import Bracket

TRUSTED = (
    "No solver or trainer is trusted. The checker turned each witness and the matrix into a bound, with every"
    " floating-point error accounted for. That leaves the checker's code, numpy and scipy, and IEEE float64 arithmetic."
    " Printed bounds are rounded outward."
)

ARGUMENTS = {
    "trivial": "Holds for every matrix of this shape, and needs no witness.",
    "embedding": "Stored vectors. Every pair that is not free has a score on its right side by at least their margin.",
    "dual": "Weights on queries and documents, and a signed matrix on them whose norm limits every embedding.",
    "spectral_dual": "A dual with equal weight on all queries and on all documents.",
    "block_dual": "A dual on blocks that have only negatives between them, stored once for equal blocks.",
    "hull_weights": "For each query, a weighted mean of signed document vectors. No query vector has a margin above"
    " its length.",
    "shattered_set": "Lines of the matrix on which the other side shows every sign pattern or its opposite. That takes"
    " a dimension for each.",
    "sign_changes": "An order in which no line changes sign often, so that polynomials of low degree have its signs.",
    "pattern_count": "A count of sign patterns on a few lines, which hyperplanes in fewer dimensions cannot produce.",
    "vc_set": "Documents of which every subset is exactly what some query finds relevant among them.",
    "forster": "A submatrix with a small operator norm, in Forster's bound.",
    "weighted_forster": "Weights on queries and documents, and a signed matrix of small norm, in Forster's bound.",
    "degeneracy": "An order of all lines in which each has few positives with earlier ones.",
    "blocks": "Vectors that rank rightly within each block. Moving the blocks apart serves the whole matrix.",
    "volume": "Lines with different signs need vectors that lie apart, and a ball has room for only so many.",
    "caps": "Lines with different signs are the centres of disjoint caps, and a sphere has room for only so many.",
    "shattered_packing": "Sums over shattered sets must lie apart, and a ball has room for only so many.",
    "as_trained": "The vectors as a recipe left them, scored on every pair that is not free.",
    "audit_subject": "The document vectors or their digest, the rule, the sample, and any query vectors of the model.",
    "best_queries": "For each solved query, a vector that gives the lower end, and weights on documents that give the"
    " upper end.",
}
MOST_LISTED = 6  # claims beside one witness


def grounds(certificate: Certificate) -> list[tuple[str, str, str]]:
    """For each kind of witness that a claim names: the kind, those claims, and its argument."""
    claims: dict[str, dict[str, None]] = {}
    for kind, claim in _cited(certificate):
        claims.setdefault(kind, {})[claim] = None
    return [(kind.replace("_", " "), _listed(list(named)), ARGUMENTS[kind]) for kind, named in claims.items()]


def _listed(claims: list[str]) -> str:
    more = len(claims) - MOST_LISTED
    return "; ".join(claims[:MOST_LISTED]) + f"; and {more} more" * (more > 0)


def _cited(certificate: Certificate) -> Iterator[tuple[str, str]]:
    def both(bracket: Bracket[Any] | None, name: str) -> Iterator[tuple[str, str]]:
        if bracket:
            yield bracket.lower_source, f"{name} from below"
            yield bracket.upper_source, f"{name} from above"

    yield from both(certificate.margin, "best margin")
    if certificate.margin and certificate.margin.spectral_upper is not None:
        yield "spectral_dual", "unweighted spectral bound"
    if rank := certificate.sign_rank:
        yield from both(rank, "sign rank")
        yield from both(rank.ranking, "dimension for top-k ranking")
        yield from both(rank.vc_dimension, "VC dimension")
    for result in filter(None, [certificate.embedding, *(certificate.curve or ())]):
        yield from both(result.margin, f"margin in dimension {result.dim}")
        if result.reason and result.reason not in (result.margin.lower_source, result.margin.upper_source):
            yield result.reason, f"dimension {result.dim} is {result.verdict}"
        if result.query_margins:
            yield "hull_weights", "margins of single queries from above"
        if result.as_trained:
            yield "as_trained", "margins as trained"
    for audit in certificate.audits or ():
        yield "best_queries", "which queries are reachable, and their best margins"
        yield "audit_subject", "what the model's own vectors do" if audit.model else "which vectors were audited"
