"""The margin against the dimension: packing bounds, curves and targets."""

import math

import numpy as np
import pytest
from helpers import holds, subsets_margin

import certify
from certify import curve, generate
from certify.questions.embedding import training
from certify.questions.stage import Outcome

PAIRS = generate("subsets", 9, 2)


@pytest.fixture
def untrained(monkeypatch):
    for name in ("anneal", "separate"):
        monkeypatch.setattr(training, name, lambda *_, **__: Outcome())


@pytest.mark.parametrize(
    ("dim", "caps", "volume", "upper", "source"),
    [(5, 0.224, 0.277, 0.147, "induced_matching"), (20, 0.745, None, 0.274, "dual")],
)
def test_the_upper_end_is_the_least_limit_and_names_it(untrained, dim, caps, volume, upper, source):
    result = certify.embed(generate("subsets", 46, 2), dim, method="trigonometric").embedding
    assert (result.limits["caps"], result.limits.get("volume")) == pytest.approx((caps, volume), abs=1e-3)
    assert (result.margin.upper_source, result.margin.upper) == (source, pytest.approx(upper, abs=1e-3))


def test_delsartes_bound_on_the_rows_beats_the_caps(untrained):
    planted = np.random.default_rng(0).normal(size=(400, 4)) @ np.random.default_rng(1).normal(size=(4, 14)) > 0
    result = certify.embed(planted, 4, time_limit=1).embedding
    assert result.limits["delsarte"] < result.limits["caps"]


def test_a_shattered_packing_is_found_for_sparse_rows():
    limits = certify.embed(generate("subsets", 24, 2), 5, method="trigonometric").embedding.limits
    assert limits["shattered_packing"] == pytest.approx(math.sqrt(0.5) / (24 ** (1 / 5) - 1))


@pytest.mark.slow
def test_caps_are_tight_for_a_staircase_in_the_plane():
    margin = certify.embed(generate("triangular", 8), 2).embedding.margin
    assert margin.upper_source == "caps" and holds(margin, math.sin(math.pi / 16)) and margin.gap < 1e-3


@pytest.mark.parametrize(("dim", "ranking", "words"), [(3, "impossible", "as well"), (4, "feasible", "is possible")])
def test_an_impossible_verdict_speaks_of_ranking(cli, dim, ranking, words):
    np.save("pairs.npy", PAIRS.toarray())
    assert words in cli("embed", "pairs.npy", "--dim", dim).text
    result = certify.verify(f"pairs.embed.d{dim}.cert.npz").embedding
    assert (result.verdict, result.ranking) == ("impossible", ranking)


@pytest.mark.slow
def test_a_curve_is_one_certificate_with_a_picture(cli, tmp_path):
    np.save("pairs.npy", PAIRS.toarray())
    points = cli("curve", "pairs.npy", "--dims", "12,4,7-9", "--plot", "curve.svg", "--json").json["curve"]
    assert [(point["dim"], point["verdict"]) for point in points[:2]] == [(4, "impossible"), (7, "feasible")]
    lower = [point["margin"]["lower"] for point in points]
    assert 0 == lower[0] < lower[1] < lower[2] < lower[3] == lower[4] == pytest.approx(subsets_margin(9, 2))
    assert cli("verify", "pairs.curve.cert.npz", "--json").json["curve"] == points
    assert "<svg" in (tmp_path / "curve.svg").read_text()


def test_lower_ends_never_fall_though_a_dimension_finds_nothing(untrained):
    points = curve(PAIRS).curve
    lower = [point.margin.lower for point in points]
    assert points[0].dim == 5 and lower[0] > 0 and lower == sorted(lower)
    assert all(point.documents.shape == (9, point.dim) for point in points)


@pytest.mark.slow
def test_a_target_is_bracketed_from_both_sides():
    certificate = curve(PAIRS, keep=0.5)
    target, points = certificate.target, {point.dim: point.margin for point in certificate.curve}
    assert (target.too_small, target.out_of_reach) == (4, False) and target.enough - 1 in points
    assert points[target.enough - 1].lower < 0.5 * certificate.margin.upper <= points[target.enough].lower


def test_packing_bounds_rule_out_a_dimension_above_the_sign_rank(untrained):
    target = curve(generate("subsets", 46, 2), target_margin=0.25).target
    assert (target.too_small, target.enough) == (8, 46)


def test_a_target_above_the_best_margin_is_out_of_reach(cli):
    np.save("pairs.npy", PAIRS.toarray())
    assert "No dimension is enough for a margin of 0.5" in cli("curve", "pairs.npy", "--target-margin", 0.5).text


@pytest.mark.parametrize(
    "options",
    [
        ("--dims", "8-5"),
        ("--dims", "5,,6"),
        ("--dims", "0"),
        ("--dims", "1-999999999999"),
        ("--keep", 1),
        ("--target-margin", 0),
        ("--keep", 0.5, "--target-margin", 0.1),
        ("--plot", "curve.txt"),
    ],
)
def test_a_bad_request_for_a_curve_is_refused_in_one_line(cli, options):
    np.save("pairs.npy", PAIRS.toarray())
    outcome = cli("curve", "pairs.npy", *options, "--quiet")
    assert outcome.status == 2 and len(outcome.err.splitlines()) == 1
