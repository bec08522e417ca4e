"""The strongest claims that the evidence supports. They are then confirmed like a stranger's."""

from collections.abc import Collection, Sequence
from typing import Any

from certify.proof.claims import Evidence
from certify.proof.dual import SpectralDual
from certify.proof.results import Bracket
from certify.proof.witness import Bound


def tightest(bounds: Sequence[Bound]) -> Bracket[Any]:
    """On a tie the later bound names the source, so a witness is credited only if it adds something."""
    lower = max((b for b in reversed(bounds) if b.side == "lower"), key=lambda bound: bound.portable)
    upper = min((b for b in reversed(bounds) if b.side == "upper"), key=lambda bound: bound.portable)
    return Bracket(lower.portable, upper.portable, lower.source, upper.source)


def strongest_claims(evidence: Evidence, sections: Collection[str], dim: int | None) -> dict[str, Any]:
    claims = {}
    if "margin" in sections:
        bounds = evidence.bounds("margin")
        spectral = [bound.portable for bound in bounds if bound.source == SpectralDual.kind]
        claims["margin"] = tightest(bounds).summary() | {"spectral_upper": min(spectral, default=None)}
    if "sign_rank" in sections:
        claims["sign_rank"] = tightest(evidence.bounds("sign_rank")).summary()
    if dim is not None:
        claims["embedding"] = _in_dimension(evidence, dim)
    return claims


def _in_dimension(evidence: Evidence, dim: int) -> dict[str, Any]:
    margin, rank = tightest(evidence.margin_bounds_in(dim)), tightest(evidence.bounds("sign_rank"))
    verdict: tuple[str, str | None] = ("unknown", None)
    if margin.lower > 0:
        verdict = ("feasible", margin.lower_source)
    elif rank.upper <= dim:
        verdict = ("feasible", rank.upper_source)
    elif rank.lower > dim:
        verdict = ("impossible", rank.lower_source)
    return {
        "dim": dim,
        "verdict": verdict[0],
        "reason": verdict[1],
        "vectors": margin.lower > 0,
        "margin": margin.summary(),
        "fixed_documents": tightest(evidence.fixed_document_bounds(dim)).summary(),
    }
