"""What each of a certificate's claims rests on."""

from collections.abc import Iterator
from typing import Any

from certify.proof.certificate import Checked
from certify.proof.claims import TRIVIAL
from certify.proof.kinds import KINDS
from certify.proof.results import Bracket

TRUSTED = (
    "No solver or trainer is trusted. The checker turned each witness and the matrix into a bound, with every"
    " floating-point error accounted for. That leaves the checker's code, numpy and scipy, and IEEE float64 arithmetic."
    " Printed bounds are rounded outward."
)

MOST_LISTED = 6  # claims beside one witness


def grounds(certificate: Checked) -> list[tuple[str, str, str]]:
    """For each kind of witness that a claim names: the kind, those claims, and its argument."""
    claims: dict[str, dict[str, None]] = {}
    for kind, claim in _cited(certificate):
        claims.setdefault(kind, {})[claim] = None
    return [(kind.replace("_", " "), _listed(list(named)), _argument(kind)) for kind, named in claims.items()]


def _argument(kind: str) -> str:
    return "Holds for every matrix of this shape, and needs no witness." if kind == TRIVIAL else KINDS[kind].argument


def _listed(claims: list[str]) -> str:
    more = len(claims) - MOST_LISTED
    return "; ".join(claims[:MOST_LISTED]) + f"; and {more} more" * (more > 0)


def _cited(certificate: Checked) -> Iterator[tuple[str, str]]:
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
