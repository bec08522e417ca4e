"""The paper's statements about the sigmoid loss and InfoNCE."""

import math

import numpy as np
import pytest
from auditing import unit
from helpers import holds
from scipy.special import log_softmax

from certify import Embedding, check

U, V = (unit(side) for side in np.split(np.random.default_rng(3).normal(size=(11, 4)), [5]))
SCORES, THRESHOLD = U @ V.T, 0.2
ONES = SCORES > THRESHOLD


def losses(scale, ones=ONES):
    return check(ones, Embedding(U, V), threshold="global", temperature=1 / scale, bias=scale * THRESHOLD).losses


def test_proposition_7():
    slack = np.abs(SCORES - THRESHOLD)
    for scale in (1, 10, 100, 1000):
        found, summed = losses(scale), np.logaddexp(0, -scale * slack).sum()
        assert found.sigmoid.lower <= summed <= found.sigmoid.upper < summed * (1 + 1e-5)
        assert (found.sigmoid_margin.lower > 0) == (summed < math.log(2)) and holds(found.sigmoid_margin, slack.min())
    assert -math.log(losses(10**4).sigmoid.upper) / 10**4 == pytest.approx(slack.min(), rel=1e-3)

    one_wrong = losses(100, ONES ^ (slack == slack.min()))  # a small mean proves nothing
    assert one_wrong.sigmoid.upper / ONES.size < math.log(2) < one_wrong.sigmoid.lower
    assert one_wrong.sigmoid_margin.lower == 0


def test_proposition_9():
    positives = [scores[ones] for scores, ones in zip(SCORES, ONES, strict=True) if ones.any()]
    spread = sum(map(np.ptp, positives))
    assert spread > 0.1 and check(ONES, Embedding(U, V), threshold="global").embedding.vectors
    for scale in (1, 100, 10**4):
        found = losses(scale)
        assert holds(found.infonce, -log_softmax(scale * SCORES, axis=1)[ONES].sum())
        assert found.infonce.lower >= found.infonce_spread * (1 - 1e-9) == pytest.approx(scale * spread)
        assert found.infonce.lower >= found.infonce_floor
    assert losses(1).infonce_floor == pytest.approx(sum(len(own) * math.log(len(own)) for own in positives))
