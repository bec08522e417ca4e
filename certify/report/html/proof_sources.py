"""What each of a certificate's claims rests on."""

from collections.abc import Iterator
from typing import Any

from certify.proof.certificate import Checked
from certify.proof.claims import TRIVIAL
from certify.proof.kinds import KINDS
from certify.proof.results import Bracket


def proof_sources(certificate: Checked) -> list[tuple[str, list[str], str | None]]:
    """For each kind of witness that a claim names: the kind, those claims, and its argument unless it is trivial."""
    claims: dict[str, list[str]] = {}
    for kind, claim in dict.fromkeys(_cited(certificate)):
        claims.setdefault(kind, []).append(claim)
    return [(kind, named, None if kind == TRIVIAL else KINDS[kind].argument) for kind, named in claims.items()]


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
    if any(own and own.exact for own in (certificate.sign_rank, certificate.embedding)):
        yield "integer_factors", "integer vectors have the matrix's signs"
    if certificate.losses:
        yield "losses", "the two losses, and what follows from them"
    for audit in certificate.audits or ():
        yield "best_queries", "which queries are reachable, and their best margins"
        if audit.turns:
            yield "least_turns", "how far the model's queries must turn"
        if audit.dimension:
            yield "about_judgements", "what any vectors of this dimension could do"
        if audit.all_subsets:
            yield "isometry", "the isometry constant, and the margin of every set"
        yield "audit_subject", "what the model's own vectors do" if audit.model else "which vectors were audited"
