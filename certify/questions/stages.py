"""The stages that the sections of a certificate need, in their order. The heavy ones load when their turn comes."""

import math
from collections.abc import Collection
from typing import Any

from certify.questions.conclusion import claims_in_dimension, strongest_claims
from certify.questions.job import Job
from certify.questions.options import BASELINES
from certify.questions.rank import bracket_sign_rank

# Each stage's share of the time that remains, when other stages follow it.
RANK_SHARE = 0.15
MARGIN_SHARE = 0.5
MARGIN_SHARE_OF_CURVE = 0.25


def run(job: Job, sections: Collection[str]) -> dict[str, Any]:
    """Returns the strongest claims that the job's evidence then supports."""
    dim, spectral, has_curve = job.options.dim, job.options.spectral, "curve" in sections
    embeds = dim is not None or has_curve
    if "sign_rank" in sections or embeds:
        bracket_sign_rank(job, RANK_SHARE if embeds or "margin" in sections else 1.0, "sign_rank" in sections)
    impossible = dim is not None and job.evidence.deciding(dim, "impossible")
    if "margin" in sections or (embeds and not impossible):
        from certify.questions import margin

        share = MARGIN_SHARE_OF_CURVE if has_curve else MARGIN_SHARE if embeds else 1.0
        in_passing = "margin" not in sections and 4 * (dim or 0) < min(job.merged.matrix.shape)
        margin.bracket_margin(job, MARGIN_SHARE if spectral else share, in_passing)
        if spectral:
            margin.bound_spectrally(job, share)

    dims: list[int] = []
    if has_curve:
        from certify.questions import curve

        dims = curve.trace(job)
    elif dim is not None and (not impossible or job.options.method in BASELINES):
        from certify.questions import limits, rounding, spreading

        limits.bound_in(job, dims := [dim])
        spreading.embed_in(job, dim)
        if job.options.quantize:
            rounding.quantize(job, dim, job.options.quantize)
    job.embeddings.keep_only([*dims, *[math.inf] * ("margin" in sections)])

    evidence = job.evidence
    claims = strongest_claims(evidence, sections)
    if dim is not None:
        claims["embedding"] = claims_in_dimension(evidence, dim)
        if job.options.quantize and job.embeddings.chosen:
            claims["embedding"] |= {"quantize": job.options.quantize, "unrounded_margin": job.embeddings.margin_in(dim)}
    if has_curve:
        claims["curve"] = [claims_in_dimension(evidence, dim) for dim in dims]
        if job.options.target_margin or job.options.keep:
            claims["target"] = {"margin": job.options.target_margin, "keep": job.options.keep}
    return claims
