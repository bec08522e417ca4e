"""The control credits a model, and not noise. Intervals cover as often as they say."""

import numpy as np
import pytest
from auditing import noisy_model, unit
from scipy.sparse import csr_array

import certify
from certify.measure.audit import intervals
from certify.measure.audit.control import design_effect, shuffled
from certify.proof.audit.corpus import Variant, encoded
from certify.proof.audit.judgements import Judgements
from certify.proof.matrix import FREE, NEGATIVE, Matrix, pattern
from certify.report.text.audit import describe_audits


def headline(certificate):
    return " ".join(describe_audits(certificate.audits, certificate.measurements).split("==")[2].split())


@pytest.mark.parametrize("goal", ["all", "first", "top-k"])
def test_a_model_beats_the_control_and_noise_does_not(goal):
    rows, documents, queries = noisy_model(0, count=24, size=80, dim=24)
    model = certify.audit(rows, documents, queries, goal=goal)
    noise = certify.audit(rows, np.random.default_rng(5).normal(size=documents.shape), queries, goal=goal)
    assert model.measurements.control.ratio.upper < 0.7 and headline(model).startswith("The model is better than")
    assert not noise.measurements.control.better and "the model is no better than the control" in headline(noise)
    assert model.audits[0].reachable == noise.audits[0].reachable and "fault" not in describe_audits(noise.audits)


@pytest.mark.slow
def test_noise_is_seldom_credited_even_where_queries_share_their_positives():
    credited = 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        topics = rng.integers(3, size=24)
        queries = rng.normal(size=(3, 12))[topics] + 0.2 * rng.normal(size=(24, 12))
        credited += certify.audit(np.eye(40)[topics], rng.normal(size=(40, 12)), queries).measurements.control.better
    assert credited <= 2


def test_the_design_effect_is_that_of_real_shuffles():
    rng = np.random.default_rng(0)
    rows = rng.random((40, 30)) < 0.4 / np.arange(1, 31)
    rows[np.arange(40), rng.integers(30, size=40)] = True
    queries, documents = unit(1 + rng.normal(size=(40, 5))), unit(rng.normal(size=(30, 5)) * [3, 1, 1, 1, 1])
    scores = np.array([(queries @ rng.permutation(documents).T).mean(axis=1, where=rows) for _ in range(4000)])
    judged = Judgements(Matrix.full(rows), np.ones(30, dtype=bool), NEGATIVE)
    found = design_effect(judged, queries, encoded(documents, Variant(), True, str))
    assert found > 1.5 and found == pytest.approx(scores.sum(axis=1).var() / scores.var(axis=0).sum(), rel=0.08)


@pytest.mark.parametrize("unlisted", [NEGATIVE, FREE])
@pytest.mark.parametrize("unnamed", [NEGATIVE, FREE])
def test_a_shuffle_keeps_each_querys_free_pairs_and_reaches_every_other(unlisted, unnamed):
    signs, rng = np.array([[1, -1, 0, 0, 0, 0], [0, 1, 1, -1, 0, 0]]), np.random.default_rng(0)
    listing = Matrix(
        pattern(signs > 0), csr_array(pattern(signs[:, :5] == (FREE if unlisted else NEGATIVE)), shape=(2, 6)), unlisted
    )
    judged = Judgements(listing, np.arange(6) < 5, unnamed)
    before, drawn = judged.signs(np.arange(2)), np.array([shuffled(judged, rng).signs(np.arange(2)) for _ in range(60)])
    assert ((drawn == 0) == (before == 0)).all() and (drawn.sum(axis=2) == before.sum(axis=1)).all()
    assert ((drawn > 0).any(axis=0) == (before != 0)).all()


@pytest.mark.parametrize("count", [30, 300])
def test_intervals_cover_the_truth(count):
    rng = np.random.default_rng(count)
    baselines = rng.beta(1, 2, (1000, count))
    values = baselines * np.where(rng.random(baselines.shape) < 0.2, 0.5, 1.0)
    for function, truth in ((intervals.change, -0.1), (intervals.difference, -0.1 / 3)):
        found = list(map(function, values, baselines))
        assert 0.92 < np.mean([own.lower <= truth <= own.upper for own in found]) < 0.995


def test_a_few_queries_that_agree_show_nothing():
    same = np.full(8, 0.5)
    assert intervals.change(same, same).lower < -0.1 and intervals.change(same[:1], same[:1]) is None
    assert intervals.change(np.full(500, 0.5), np.full(500, 0.5)).lower > -0.01
    assert intervals.difference(same, same, comparisons=10).upper > intervals.difference(same, same).upper > 0
