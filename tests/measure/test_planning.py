"""Plans by formula."""

import pytest
from helpers import subsets_margin

import certify
from certify import InputError, generate, plan
from certify.solvers import formulas

PAIRS = generate("subsets", 9, 2)


def test_a_plan_names_its_theorems_and_is_no_certificate(cli):
    found = cli("plan", "--documents", "1e6", "--relevant", 16, "--json").json["plan"]
    necessary = {figure["theorem"]: figure["value"] for figure in found["necessary"]}
    assert found["certified"] is False and found["margin"] == pytest.approx(subsets_margin(10**6, 16) / 2, rel=1e-2)
    names = ("1.1", "1.3", "1.5", "F.1, sharpened")
    assert [necessary[f"Theorem {name}"] for name in names] == [33, 65, 20, 50]
    assert "formulas, not certificates" in cli("plan", "--documents", "1e9", "--relevant", 10).text


@pytest.mark.parametrize(("n", "dim"), [(10**3, 1124), (10**4, 1473), (10**6, 2163), (10**9, 3199)])
def test_gordons_dimension_for_half_the_margin_of_pairs(n, dim):
    assert formulas.projection(n, 2, subsets_margin(n, 2) / 2) == pytest.approx(dim, abs=1)


@pytest.mark.parametrize("n", [2, 3, 4, 7, 12, 100, 10**6, 10**18, 10**30])
def test_no_plan_needs_more_than_is_enough(n):
    for k in {k for k in (1, 2, 3, 50, 10**5, 10**9, n // 2, n - 1) if k < n and k <= 10**9}:
        for share in (1, 0.9, 0.1, 1e-30):
            found = plan(n, k, share * plan(n, k).best_margin.value)
            assert found.sign_rank.value <= found.necessary[0].value <= found.sufficient[0].value <= n


@pytest.mark.parametrize("documents", [10**3, 10**5, 10**7, 10**9])
def test_with_one_positive_the_ends_are_close_and_come_first(cli, documents):
    found = plan(documents, 1)
    least, most = found.necessary[0].value, found.sufficient[0].value
    assert most <= 4 * least
    assert f"takes dimension {least} to {most}." in cli("plan", "--documents", documents, "--relevant", 1).out[:100]


def test_a_plan_agrees_with_a_certificate():
    certificate, found = certify.run(PAIRS), plan(9, 2, margin=0.5)
    assert certificate.margin.lower <= found.best_margin.value <= certificate.margin.upper
    assert found.ranking.value == certificate.sign_rank.ranking.upper and plan(3, 1).ranking.value == 2
    assert found.sign_rank.value == certificate.sign_rank.lower and found.necessary == found.sufficient == ()


@pytest.mark.parametrize("arguments", [(1, 1), (10, 10), (10.5, 2), (float("nan"), 2), (10, 0), (10, 2, 0), ("9", 2)])
def test_a_bad_plan_is_refused(arguments):
    with pytest.raises(InputError):
        plan(*arguments)
