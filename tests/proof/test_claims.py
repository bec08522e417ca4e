"""Nothing in a summary is believed."""

import json

import pytest
from forging import PAIRS, at
from helpers import Forgery

import certify
from certify import CertificateRejected, curve, generate


@pytest.mark.parametrize(
    ("name", "section", "key", "change"),
    [
        ("main", "margin", "lower", 1e-6),
        ("main", "margin", "upper", -1e-6),
        ("main", "margin", "spectral_upper", -1e-6),
        ("blocks", "margin", "lower", 1e-6),
        ("blocks", "margin", "upper", -1e-6),
        ("main", "embedding margin", "lower", 1e-6),
        ("main", "embedding margin", "upper", -1e-6),
        ("main", "embedding fixed_documents", "lower", 1e-6),
        ("main", "embedding fixed_documents", "upper", -1e-6),
        ("main", "sign_rank", "lower", 1),
        ("main", "sign_rank", "upper", -1),
    ],
)
def test_a_bound_may_be_loosened_but_not_tightened(forge, verdict, name, section, key, change):
    tighter, looser = forge(name), forge(name)
    at(tighter.summary, section)[key] += change
    at(looser.summary, section)[key] -= change
    assert "but proves only" in verdict(tighter)
    assert verdict(looser) is None


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [
        ("margin", "lower", float("nan")),
        ("margin", "upper", float("inf")),
        ("margin", "upper", True),
        ("margin", "lower", "0.1"),
        ("margin", "lower_source", "dual"),
        ("margin", "exact", True),
        ("margin", "hard_core", {"queries": [], "documents": []}),
        ("sign_rank", "lower", 2.5),
        ("embedding", "dim", 5),
        ("embedding", "dim", 10**400),
        ("embedding", "verdict", "impossible"),
        ("embedding", "verdict", "certain"),
        ("embedding", "reason", "dual"),
        ("embedding", "threshold", "per-query"),
        ("embedding", "vectors", 1),
        ("matrix", "positives", 1),
        ("matrix", "sha256", "0" * 64),
        ("", "curve", []),
        ("", "margin", 0.9),
    ],
)
def test_nothing_in_the_summary_is_believed(forge, verdict, section, key, value):
    forgery = forge()
    at(forgery.summary, section)[key] = value
    assert verdict(forgery)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    curve(PAIRS, [3, 4, 8], target_margin=0.3).save(folder / "curve")
    certify.embed(PAIRS, 7, method="sigmoid", steps=600).save(folder / "baseline")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "path", "value"),
    [
        ("curve", ("sign_rank", "ranking", "lower"), 5),
        ("curve", ("sign_rank", "ranking", "upper"), 3),
        ("curve", ("sign_rank", "vc_dimension", "lower"), 3),
        ("curve", ("sign_rank", "vc_dimension", "upper"), 1),
        ("curve", ("sign_rank", "vectors"), 1),
        ("curve", ("sign_rank", "vectors"), False),
        ("curve", ("target", "margin"), 10**400),
        ("curve", ("curve", 0, "ranking"), "feasible"),
        ("curve", ("curve", 1, "ranking"), "impossible"),
        ("curve", ("curve", 1, "dim"), 3),
        ("curve", ("curve", -1, "margin", "lower"), 0.4),
        ("curve", ("curve", -1, "limits"), {"caps": 0.3}),
        ("curve", ("curve", -1, "quantize"), "int8"),
        ("curve", ("curve", -1, "as_trained"), {"at_zero": 0.1, "at_best_threshold": 0.1}),
        ("curve", ("curve", -1, "unrounded_margin"), 0.4),
        ("curve", ("target", "enough"), 7),
        ("curve", ("target", "too_small"), 7),
        ("curve", ("target", "out_of_reach"), True),
        ("curve", ("target", "margin"), 0.4),
        ("curve", ("target", "keep"), 0.5),
        ("baseline", ("embedding", "as_trained", "at_zero"), 0.3),
        ("baseline", ("embedding", "as_trained", "at_best_threshold"), 0.3),
    ],
)
def test_a_false_claim_about_dimensions_is_rejected(stored, tmp_path, name, path, value):
    forgery = Forgery(stored / name)
    certify.verify(forgery.write(tmp_path / "honest.npz"))
    part = forgery.summary
    for key in path[:-1]:
        part = part[key]
    assert json.dumps(part.get(path[-1])) != json.dumps(value)
    part[path[-1]] = value
    with pytest.raises(CertificateRejected):
        certify.verify(forgery.write(tmp_path / "forged.npz"))


def test_a_limit_does_not_reach_into_a_larger_dimension(tmp_path):
    certify.embed(generate("subsets", 46, 2), 5, method="trigonometric").save(tmp_path / "a.npz")
    forgery = Forgery(tmp_path / "a.npz")
    assert forgery.summary["embedding"]["margin"]["upper_source"] == "induced_matching"
    forgery.summary["embedding"] |= {"dim": 6, "limits": {}}
    with pytest.raises(CertificateRejected, match="gives no such bound"):
        certify.verify(forgery.write(tmp_path / "b.npz"))
