"""The witness `weighted_forster`: what it proves, and its forgeries."""

import numpy as np
import pytest
from forging import Honest, planted
from helpers import seeds
from hypothesis import given, settings
from scipy.linalg import hadamard

import certify
from certify import CertificateRejected, generate
from certify.proof.witnesses.rank.forster import WeightedForster
from certify.solvers.rank import forster

HADAMARD = hadamard(16)
ALL = np.arange(16)
HONEST = Honest(HADAMARD > 0, WeightedForster(ALL, ALL, np.ones(16), np.full(16, 2.0), 3.0 * HADAMARD))


def test_an_honest_witness_proves_its_bound():
    assert HONEST.bounds()[0].value == pytest.approx(4, abs=1e-13) and HONEST.witness.kind == "weighted_forster"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"multipliers": np.eye(16) * HADAMARD}, "zero, or has the wrong sign"),
        ({"multipliers": -1.0 * HADAMARD}, "zero, or has the wrong sign"),
        ({"query_weights": -np.ones(16), "multipliers": -1.0 * HADAMARD}, "not positive"),
        ({"queries": np.arange(10**5)}, "multipliers has shape"),
        ({"multipliers": 1e-170 * HADAMARD}, "magnitude"),
    ],
)
def test_a_false_witness_is_rejected(changes, reason):
    with pytest.raises(CertificateRejected, match=reason):
        HONEST.bounds(**changes)


def test_a_free_pair_is_no_evidence():
    with pytest.raises(CertificateRejected, match="free pair"):
        HONEST.bounds(HONEST.with_entry(0, 0, 0))


def test_the_margins_dual_is_no_forster_witness():
    """The triangular matrix has sign rank 2, and 1 / margin = 2.43."""
    certificate = certify.best_margin(generate("triangular", 10), gap=1e-6)
    dual = next(witness for witness in certificate.witnesses if witness.kind == "dual")
    multipliers = dual.multipliers + 1e-9 * certificate.matrix.signs(dual.queries, dual.documents)
    witness = WeightedForster(dual.queries, dual.documents, dual.query_weights, dual.document_weights, multipliers)
    assert 1 / certificate.margin.upper > 2.4 and witness.check(certificate.matrix).bounds[0].value <= 2


@settings(max_examples=15)
@given(seeds)
def test_it_never_passes_a_planted_rank(seed):
    matrix, dim, _ = planted(seed)
    *_, (_, best) = zip(range(5), forster.improve(forster.weigh(matrix.signs())), strict=False)
    weighted = WeightedForster(best.rows, best.columns, best.row_weights, best.column_weights, best.multipliers)
    assert weighted.check(matrix).bounds[0].value <= dim
