"""The two losses of given vectors, in sentences."""

from collections.abc import Iterator

from certify.proof.results import LossBounds
from certify.report.numbers import at_least, at_most


def on_losses(losses: LossBounds) -> Iterator[str]:
    sigmoid, margin, t, b = losses.sigmoid, losses.sigmoid_margin, losses.inverse_temperature, losses.bias
    yield f"The vectors stored for the losses have dimension {losses.dim:,}, and a logit is {t!r} times a cosine."
    yield f"With the bias {b!r}, a threshold of about {b / t:.6g},"
    yield f"the summed sigmoid loss is between {at_least(sigmoid.lower)} and {at_most(sigmoid.upper)}."
    if margin.lower:
        yield f"That alone proves a margin from {at_least(margin.lower)} to {at_most(margin.upper)} there"
    else:
        yield f"It proves no margin there unless it is below ln 2, and allows none above {at_most(margin.upper)}"
    yield "(Proposition 7)."
    yield f"InfoNCE is between {at_least(losses.infonce.lower)} and {at_most(losses.infonce.upper)}."
    if losses.infonce_floor:
        yield f"No vectors bring it below {at_least(losses.infonce_floor)}."
    if losses.infonce_spread:
        yield f"The unequal scores of a query's positives alone cost {at_least(losses.infonce_spread)},"
        yield "which grows without bound as the temperature falls (Proposition 9)."
