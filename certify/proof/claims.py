"""From findings to claims.

`Evidence` collects checked witnesses. Given a claim as it stands in a summary, its methods return it
as a typed result if a finding proves it, and raise CertificateRejected if none does. A new certificate
and a stored one take the same road.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from certify.proof.arrays import require
from certify.proof.matrix import Matrix
from certify.proof.results import (
    BestMargin,
    Bracket,
    HardCore,
    InDimension,
    LossBounds,
    QueryBrackets,
    Refuted,
    SignRank,
    TrainedMargins,
)
from certify.proof.thresholds import ZERO, allows, under
from certify.proof.witness import Bound, Finding, Quantity, Side
from certify.proof.witnesses.dimension.as_trained import AsTrained
from certify.proof.witnesses.margin.block_dual import BlockDual
from certify.proof.witnesses.margin.dual import Dual
from certify.proof.witnesses.margin.embedding import Embedding
from certify.proof.witnesses.margin.hull import HullWeights
from certify.proof.witnesses.margin.losses import Losses
from certify.proof.witnesses.margin.spectral_dual import SpectralDual
from certify.proof.witnesses.rank.integer_factors import IntegerFactors
from certify.proof.witnesses.rank.refutation import Refutation
from certify.proof.witnesses.rank.vc_set import most_shattered

TRIVIAL = "trivial"  # the source of bounds that need no witness
MAX_CURVE = 300


@dataclass(frozen=True, eq=False)
class Evidence:
    """A matrix, and what witnesses were found to prove about it. Every bound that it gives holds under `threshold`."""

    matrix: Matrix
    findings: Sequence[Finding]
    threshold: str = ZERO

    @property
    def at_zero(self) -> "Evidence":
        """The sign rank, and what follows from it, is about threshold zero whatever the margins are about."""
        return replace(self, threshold=ZERO)

    # The bounds that hold.

    def bounds(self, quantity: Quantity, findings: Iterable[Finding | None] | None = None) -> list[Bound]:
        count, size = self.matrix.shape
        low, high = {
            "sign_rank": (1, min(count, size)),
            "ranking": (1, min(count, size)),
            "vc_dimension": (0, size),
        }.get(quantity, (0.0, 1.0))
        ends: list[tuple[Side, float]] = [("lower", low), ("upper", high)]
        chosen = self.findings if findings is None else findings
        own = (
            under(self.threshold, b) for finding in chosen if finding for b in finding.bounds if b.quantity == quantity
        )
        trivial = (Bound(quantity, *end, TRIVIAL, threshold=self.threshold) for end in ends)
        return [*filter(None, own), *trivial]

    def ranking_bounds(self) -> list[Bound]:
        """Threshold zero is one way to rank, and one more coordinate moves each query's own threshold to zero."""
        ranks = self.at_zero.bounds("sign_rank")
        shifted = [replace(b, quantity="ranking", value=b.value - (b.side == "lower")) for b in ranks]
        return shifted + self.bounds("ranking")

    def vc_bounds(self) -> list[Bound]:
        """A set on which every subset is a query's is also shattered up to negation."""
        ranks = [replace(b, quantity="vc_dimension") for b in self.at_zero.bounds("sign_rank") if b.side == "upper"]
        counted = Bound("vc_dimension", "upper", most_shattered(self.matrix), TRIVIAL)
        return [*ranks, *self.bounds("vc_dimension"), counted]

    def packing_bounds_in(self, dim: int) -> list[Bound]:
        """The packing bounds on the margin that hold in `dim` because they hold in a dimension at least as large."""
        return [bound for bound in self.bounds("margin_in_dimension") if bound.dim >= dim]

    def has_vectors(self, dim: int) -> bool:
        """Whether some embedding that fits in `dim` has a margin that is positive on every machine."""
        return any(bound.portable <= dim for bound in self._reached_by_vectors(dim))

    def _reached_by_vectors(self, dim: int) -> list[Bound]:
        """Vectors under a later rule prove that one more dimension is enough, but they are no vectors in it."""
        serving = [
            f for f in self.findings if isinstance(f.witness, Embedding) and allows(self.threshold, f.witness.threshold)
        ]
        return [b for b in self.bounds("sign_rank", serving) if b.source == Embedding.kind and b.implies(dim)]

    def has_integers(self, dim: int) -> bool:
        return any(bound.source == IntegerFactors.kind for bound in self.deciding(dim, "feasible"))

    def embeddings(self, dim: float = math.inf) -> list[Finding]:
        """Those that fit in `dim`, and were checked under this very rule."""
        found = ((f, f.witness) for f in self.findings if isinstance(f.witness, Embedding))
        return [finding for finding, own in found if own.dim <= dim and own.threshold == self.threshold]

    def embedding_in(self, dim: int) -> tuple[Finding | None, Finding | None]:
        """The last embedding that fits in `dim`, and the last hull weights for its documents."""
        embedding = _last(self.embeddings(dim))
        if embedding is None:
            return None, None
        its = embedding.witness
        hull = _last(f for f in self.findings if isinstance(f.witness, HullWeights) and f.witness.embedding is its)
        return embedding, hull

    def margin_bounds_in(self, dim: int) -> list[Bound]:
        """The embedding's margin from below. From above every bound in `dim`, and 0 below the sign rank."""
        embedding, _ = self.embedding_in(dim)
        lower = [b for b in self.bounds("margin", [embedding]) if b.side == "lower"]
        upper = self.packing_bounds_in(dim) + [b for b in self.bounds("margin") if b.side == "upper"]
        return lower + upper + [Bound("margin", "upper", 0.0, b.source) for b in self.deciding(dim, "impossible")]

    def fixed_document_bounds(self, dim: int) -> list[Bound]:
        embedding, hull = self.embedding_in(dim)
        reached = [replace(b, quantity="fixed_documents") for b in self.bounds("margin", [embedding])]
        return [b for b in reached if b.side == "lower"] + self.bounds("fixed_documents", [hull])

    def deciding(self, dim: int, verdict: object, ranking: bool = False) -> list[Bound]:
        """The bounds that prove a verdict on a dimension: under the rule, or for ranking."""
        ranks = self.ranking_bounds() if ranking else self.bounds("sign_rank")
        if verdict == "feasible":
            return [b for b in ranks if b.side == "upper" and b.implies(dim)]
        if verdict == "impossible":
            return [b for b in ranks if b.side == "lower" and b.implies(dim + 1)]
        return []

    # Claims, confirmed.

    def margin(self, claim: dict[str, Any]) -> BestMargin:
        bounds = self.bounds("margin")
        bracket = confirm_bracket(claim, bounds, "the best margin")
        spectral = claim.get("spectral_upper")
        if spectral is not None:
            _confirm(spectral, "upper", SpectralDual.kind, bounds, "the best margin")
        source = _last(finding for finding in self.findings if finding.witness.kind == bracket.upper_source)
        core, named = None, "threshold" in claim or self.threshold != ZERO
        if source and isinstance(source.witness, Dual | BlockDual):  # the core's own dual must prove the bound
            _confirm(bracket.upper, "upper", bracket.upper_source, self.bounds("margin", [source]), "the best margin")
            core = self._hard_core(source.witness)
        return BestMargin(
            **bracket.summary(),
            hard_core=core,
            spectral_upper=spectral,
            threshold=self.threshold,
            names_threshold=named,
        )

    def sign_rank(self, claim: dict[str, Any]) -> SignRank:
        bracket, vectors = confirm_integers(claim, self.bounds("sign_rank"), "the sign rank"), claim.get("vectors")
        # A margin within rounding of zero may count or not, depending on the BLAS.
        possible = (None, bool(self._reached_by_vectors(bracket.upper)), self.has_vectors(bracket.upper))
        require(
            any(vectors is value for value in possible), "it is wrong about vectors for the sign rank's upper bound"
        )
        ranking = vc_dimension = None
        if "ranking" in claim:
            ranking = confirm_integers(claim["ranking"], self.ranking_bounds(), "the dimension for ranking")
        if "vc_dimension" in claim:
            vc_dimension = confirm_integers(claim["vc_dimension"], self.vc_bounds(), "the VC dimension")
        refuted = self._refuted(bracket.lower_source)
        return SignRank(
            **bracket.summary(),
            vectors=vectors,
            ranking=ranking,
            vc_dimension=vc_dimension,
            refutation=refuted,
            exact=self._exact(claim, bracket.upper),
        )

    def curve(self, claims: Any) -> tuple[InDimension, ...]:
        is_list = isinstance(claims, list) and all(isinstance(claim, dict) for claim in claims)
        require(is_list and 1 <= len(claims) <= MAX_CURVE, f"a curve is a list of 1 to {MAX_CURVE} objects")
        require(not any("quantize" in claim for claim in claims), "the vectors of a curve are not quantized")
        points = tuple(map(self.in_dimension, claims))
        require(all(a.dim < b.dim for a, b in pairwise(points)), "the dimensions of a curve must increase")
        return points

    def in_dimension(self, claim: dict[str, Any]) -> InDimension:
        dim, verdict, reason, vectors = (claim.get(key) for key in ("dim", "verdict", "reason", "vectors"))
        require(type(dim) is int and 1 <= dim < 2**63, "the dimension must be a positive 64-bit integer")
        assert isinstance(dim, int)
        margin = confirm_bracket(claim.get("margin"), self.margin_bounds_in(dim), f"the margin in dimension {dim}")
        decided = any(bound.source == reason for bound in self.deciding(dim, verdict))
        require(decided or (verdict, reason) == ("unknown", None), f"the verdict on dimension {dim} is not proved")

        embedding, hull = self.embedding_in(dim)
        separates = embedding is not None and embedding.bounds[0].value > 0
        require(vectors is False or (vectors is True and separates), "no stored vectors have a positive margin")
        fixed = per_query = None
        if embedding and hull:
            fixed = confirm_bracket(
                claim.get("fixed_documents"), self.fixed_document_bounds(dim), "the margin for fixed documents"
            )
            assert embedding.per_query is not None and hull.per_query is not None
            per_query = QueryBrackets(embedding.per_query, hull.per_query)
        witness = embedding.witness if embedding and isinstance(embedding.witness, Embedding) else None
        result = InDimension(
            dim, claim["verdict"], reason, bool(vectors), margin, fixed, per_query, self.matrix, witness, self.threshold
        )
        return replace(result, refutation=self._refuted(reason), **self._details(claim, dim, witness))

    def _details(self, claim: dict[str, Any], dim: int, embedding: Embedding | None) -> dict[str, Any]:
        """The claims about a dimension that a certificate may leave out."""
        ranking, limits, trained, quantize = (claim.get(key) for key in ("ranking", "limits", "as_trained", "quantize"))
        decided = ranking in (None, "unknown") or self.deciding(dim, ranking, ranking=True)
        require(decided, f"the verdict on ranking in dimension {dim} is not proved")
        require(all(isinstance(part, dict | None) for part in (limits, trained)), "a claim is not an object")
        for source, value in (limits or {}).items():
            _confirm(value, "upper", source, self.packing_bounds_in(dim), f"the margin in dimension {dim}")
        if trained is not None:
            trained = TrainedMargins(trained.get("at_zero"), trained.get("at_best_threshold"))
            fitting = [_last(f for f in self.findings if isinstance(f.witness, AsTrained) and f.witness.dim <= dim)]
            _confirm(trained.at_zero, "lower", AsTrained.kind, self.bounds("trained_at_zero", fitting), "its margin")
            best = self.bounds("trained_at_best", fitting)
            _confirm(trained.at_best_threshold, "lower", AsTrained.kind, best, "its margin at the best threshold")
        if quantize is not None:
            require(
                embedding and embedding.is_quantized(quantize, dim),
                f"the stored vectors are not in the format {quantize!r}",
            )
        if (unquantized := claim.get("unrounded_margin")) is not None:
            others = self.embeddings(dim)
            _confirm(
                unquantized, "lower", Embedding.kind, self.bounds("margin", others), "the margin before quantization"
            )
        details = {"ranking": ranking, "limits": limits, "as_trained": trained, "exact": self._exact(claim, dim)}
        return details | {"quantize": quantize, "unrounded_margin": unquantized}

    def losses(self, claim: Any) -> LossBounds:
        """Of the last such witness."""
        found = _last(finding for finding in self.findings if isinstance(finding.witness, Losses))
        require(found and isinstance(claim, dict), "losses need a witness")
        assert found and isinstance(found.witness, Losses)
        witness = found.witness

        def on(quantity: str) -> list[Bound]:
            return [bound for bound in found.bounds if bound.quantity == quantity]

        for name in (floors := ("infonce_floor", "infonce_spread")):
            _confirm(claim.get(name), "lower", Losses.kind, on(name), name)
        names = ("sigmoid", "sigmoid_margin", "infonce")
        confirmed: dict[str, Any] = {name: confirm_bracket(claim.get(name), on(name), name) for name in names}
        confirmed |= {name: claim[name] for name in floors}
        return LossBounds(witness.queries.shape[1], witness.inverse_temperature, witness.bias, **confirmed)

    def _exact(self, claim: dict[str, Any], dim: int) -> bool | None:
        require("exact" not in claim or self.has_integers(dim), f"no integer vectors are stored for dimension {dim}")
        return "exact" in claim or None

    def _refuted(self, source: object) -> Refuted | None:
        """If `source` is a refutation: the submatrix of the first that rules out the most dimensions."""
        if source != Refutation.kind:
            return None
        best = max((f.witness for f in self.findings if isinstance(f.witness, Refutation)), key=lambda own: own.dim)
        rows, columns = (best.columns, best.rows) if best.transposed else (best.rows, best.columns)
        sides = ((self.matrix.query_id, rows), (self.matrix.document_id, columns))
        return Refuted(best.dim, *(tuple(map(name, sorted(members.tolist()))) for name, members in sides))

    def _hard_core(self, dual: Dual | BlockDual) -> HardCore:
        sides = []
        names = (self.matrix.query_id, self.matrix.document_id)
        for name, (members, weights) in zip(names, dual.weighted_sides(self.matrix), strict=True):
            shares = weights * weights / math.fsum(weights * weights)  # the same on every machine
            heaviest = np.argsort(-shares, kind="stable")
            sides.append(tuple((name(int(members[k])), float(shares[k])) for k in heaviest if shares[k] > 0))
        return HardCore(*sides)


def _confirm(value: Any, side: Side, source: object, bounds: Sequence[Bound], name: str) -> None:
    require(type(value) in (int, float) and 0 <= value < math.inf, f"the {side} bound on {name} is no number")
    proofs = [bound for bound in bounds if bound.side == side and bound.source == source]
    require(proofs, f"the {side} bound on {name} names a source, {source!r}, that gives no such bound")
    best = (max if side == "lower" else min)(proofs, key=lambda bound: bound.value)
    relation = "at least" if side == "lower" else "at most"
    require(best.implies(value), f"it claims that {name} is {relation} {value}, but proves only {best.value}")


def confirm_bracket(claim: Any, bounds: Sequence[Bound], name: str) -> Bracket[Any]:
    require(isinstance(claim, dict), f"there is no bracket on {name}")
    bracket = Bracket(*(claim.get(key) for key in ("lower", "upper", "lower_source", "upper_source")))
    _confirm(bracket.lower, "lower", bracket.lower_source, bounds, name)
    _confirm(bracket.upper, "upper", bracket.upper_source, bounds, name)
    return bracket


def confirm_integers(claim: Any, bounds: Sequence[Bound], name: str) -> Bracket[int]:
    bracket = confirm_bracket(claim, bounds, name)
    require(type(bracket.lower) is type(bracket.upper) is int, f"{name} must be an integer")
    return bracket


def _last(findings: Iterable[Finding]) -> Finding | None:
    return next(reversed(list(findings)), None)
