"""What a certificate says of single dimensions, in sentences."""

import json
from collections.abc import Iterator, Sequence
from fractions import Fraction

from certify.proof.certificate import Checked
from certify.proof.claims import TRIVIAL
from certify.proof.kinds import KINDS
from certify.proof.results import Bracket, InDimension
from certify.proof.target import Target
from certify.proof.witnesses.margin.block_dual import BlockDual
from certify.proof.witnesses.margin.dual import Dual
from certify.proof.witnesses.margin.spectral_dual import SpectralDual
from certify.proof.witnesses.rank.shattering import ShatteredSet
from certify.report.numbers import at_least, at_most, digits_for, printable

_RANKING = {
    "impossible": "Top-k ranking is ruled out as well.",
    "feasible": "Top-k ranking by dot product, with a threshold for each query, is possible in it.",
    "unknown": "Top-k ranking, with a threshold for each query, is not ruled out.",
}


def in_dimension(certificate: Checked, result: InDimension) -> Iterator[str]:
    dim, margin = result.dim, result.margin
    if result.verdict == "impossible":
        yield f"Dimension {dim} is impossible at threshold zero: {_why_impossible(certificate, result.reason)}"
        if result.ranking:
            yield _RANKING[result.ranking]
    elif result.vectors and margin.lower > 0:
        limited = margin.upper_source not in (TRIVIAL, Dual.kind, SpectralDual.kind, BlockDual.kind)
        share = at_least(100 * Fraction(margin.lower) / Fraction(margin.upper), 3 if margin.gap < 0.01 else 2)
        yield (
            f"Dimension {dim} is enough: the stored vectors have a margin of at least {ends(margin)[0]}"
            f" at threshold zero, and keep at least {share}% of the best possible margin{' in it' * limited}."
        )
        yield from () if result.quantize else _precision(margin.lower, dim)
    else:
        if result.verdict == "feasible":
            yield f"Dimension {dim} is enough for a positive margin, but no usable vectors are stored."
        else:
            yield f"Whether dimension {dim} is enough is unknown: no vectors were found, and no proof that none exist."
        if result.query_margins:
            reached = int((result.query_margins.lower > 0).sum())
            yield f"The trained documents serve at least {reached:,} of the {certificate.matrix.shape[0]:,} queries."
    if result.quantize:
        before = f", from a margin of at least {at_least(result.unrounded_margin)}" if result.unrounded_margin else ""
        yield f"The vectors are rounded to {result.quantize}{before}."
    if trained := result.as_trained:
        yield (
            f"As trained, before Lemma 1 replaced the queries, the margin was at least {at_least(trained.at_zero)}"
            f" at threshold zero and {at_least(trained.at_best_threshold)} at the best threshold."
        )


def on_curve(curve: Sequence[InDimension], target: Target | None) -> Iterator[str]:
    if target is None:
        if reached := [point for point in curve if point.margin.lower > 0]:
            shown = (
                f"{ends(point.margin)[0]} in dimension {point.dim}"
                for point in dict.fromkeys([reached[0], reached[-1]])
            )
            yield f"Stored vectors reach a margin of {', and '.join(shown)}."
        else:
            yield "No vectors with a positive margin were found in these dimensions."
        return
    wanted = f"a margin of {target.margin}" if target.keep is None else f"{100 * target.keep:.10g}% of the best margin"
    if target.out_of_reach:
        yield f"No dimension is enough for {wanted}."
        return
    yield (
        f"Dimension {target.enough} is enough for {wanted}."
        if target.enough
        else f"No dimension was proved enough for {wanted}."
    )
    if target.too_small:
        yield f"Dimension {target.too_small} is too small."
    first = (target.too_small or 0) + 1
    if target.enough and first < target.enough:
        last = target.enough - 1
        yield f"Dimension {first} is undecided." if first == last else f"Dimensions {first} to {last} are undecided."


def _precision(margin: float, dim: int) -> Iterator[str]:
    """Rounding unit vectors moves a score by about 2 u, and summing their products by up to dim u."""
    if margin <= (dim + 3) * 2.0**-24:
        yield "So small a margin needs float64: it may not survive float32."
    elif margin <= 3 * 2.0**-11:
        yield "So small a margin needs float32: it may not survive float16."


def _why_impossible(certificate: Checked, reason: str | None) -> str:
    if reason != ShatteredSet.kind:
        argument = KINDS[str(reason)].argument
        return argument[0].lower() + argument[1:]
    sets = (witness for witness in certificate.witnesses if isinstance(witness, ShatteredSet))
    found, matrix = max(sets, key=lambda witness: len(witness.members)), certificate.matrix
    name = matrix.query_id if found.transposed else matrix.document_id
    members, others = ("queries", "documents") if found.transposed else ("documents", "queries")
    ids = ", ".join(quoted(name(int(member))) for member in found.members)
    return (
        f"{len(found.members)} {members} ({ids}) are shattered. The {others} show every pattern on them"
        f" or its opposite, which takes {len(found.members)} dimensions."
    )


def ends(bracket: Bracket[float]) -> tuple[str, str]:
    digits = digits_for(bracket.gap)
    return at_least(bracket.lower, digits), at_most(bracket.upper, digits)


def quoted(name: str) -> str:
    return printable(json.dumps(printable(name, 44), ensure_ascii=False))
