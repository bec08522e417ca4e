"""What each truncated or quantized size keeps, as a table."""

from collections.abc import Iterator, Sequence

from certify.proof.audit.results import Audit, Measured
from certify.report.numbers import at_least, at_most, counted
from certify.report.parts import Part, Table


def size_of(audit: Audit) -> str:
    return counted(audit.dim, "dimension") + (f" in {audit.quantize}" if audit.quantize else "")


def describe_sizes(audits: Sequence[Audit]) -> Iterator[Part]:
    """What the model really loses comes first, and the ceiling last."""
    ordered = sorted(audits, key=lambda audit: (-audit.bytes_per_vector, -audit.dim))
    model = audits[0].model
    heading = ["size", "bytes", "reachable", "unreachable", "undecided", "worst margin at least"]
    rows = [[label_of(audit), f"{audit.bytes_per_vector:,}", *_ceiling(audit)] for audit in ordered]
    if model:
        k, full = model.top_k, model.full_size
        baseline = [
            f"{full.dim} as given",
            f"{full.bytes_per_vector:,}",
            *_scores(full.measured),
            f"{full.ranked_correctly:,}",
        ]
        losses = [["size", "bytes", f"recall@{k}", "nDCG@10", "ranked correctly", "lost", "gained", f"top {k} stays"]]
        losses += [[*baseline, "", "", ""]]
        losses += [_losses(audit) for audit in ordered if audit.quantize or audit.dim < full.dim]
        yield (
            "What the model keeps at each size. Recall and nDCG are measured. A query counts as ranked correctly,"
            f" and its top {k} as staying, only where that is proved. Lost queries are proved correct with the vectors"
            " as given and not proved so at this size, and gained ones the reverse."
        )
        yield Table(losses[0], losses[1:])
    yield (
        "What any query vector could do"
        + among(audits[0], "for")
        + (", which is only a ceiling that even random vectors may reach:" if model else ":")
    )
    yield Table(heading, rows)
    if quantized := [audit for audit in ordered if audit.rounding]:
        yield "The tables are about the quantized vectors themselves. Beforehand, Proposition 8 guarantees only:"
        heading = [
            "size",
            "best margins survive above",
            *(["the model's above", "stay ranked correctly"] if model else []),
        ]
        yield Table(heading, list(map(_guarantee, quantized)))


def among(audit: Audit, preposition: str) -> str:
    """Keeps a statement about the worst query from seeming to cover those that were left out."""
    sampled = audit.audited + audit.nothing_to_rank < len(audit.verdicts)
    if not (sampled or audit.nothing_to_rank):
        return ""
    return f" {preposition} every {'sampled query' if sampled else 'query with something to rank'}"


def label_of(audit: Audit) -> str:
    return f"{audit.dim} {audit.quantize or ''}".rstrip()


def _scores(measured: Measured) -> list[str]:
    return [f"{measured.recall:.4f}", f"{measured.ndcg_at_10:.4f}"]


def _losses(audit: Audit) -> list[str]:
    model = audit.model
    assert model is not None
    counts = (audit.ranked_correctly, model.lost, model.gained, model.top_k_stays)
    return [
        label_of(audit),
        f"{audit.bytes_per_vector:,}",
        *_scores(model.measured),
        *(f"{count:,}" for count in counts),
    ]


def _ceiling(audit: Audit) -> list[str]:
    """Within the sample."""
    counts = (audit.reachable, audit.unreachable, audit.audited - audit.reachable - audit.unreachable)
    worst = audit.query_margins.lower[audit.sample].min() if audit.audited else 0.0
    return [*(f"{count:,}" for count in counts), at_least(worst, 4)]


def _guarantee(audit: Audit) -> list[str]:
    promise = audit.rounding
    assert promise is not None
    best, own = (
        at_most(above, 2) if above and above < audit.longest else "nothing"
        for above in (promise.reachable_above, promise.ranked_above)
    )
    return [label_of(audit), best, *([own, f"{promise.stay_ranked_correctly:,}"] if audit.model else [])]
