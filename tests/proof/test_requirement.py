"""Which part of a certificate decides `--require-margin`."""

import numpy as np
import pytest

import certify
from certify.api.certificate import Certificate
from certify.proof.certificate import confirm
from certify.proof.claims import Evidence

IDENTITY = np.eye(4)  # its best margin is 1/2
GOOD, TWINS = np.eye(4), np.eye(4)[[0, 0, 2, 3]]  # with their best queries: 1/sqrt 3, and nothing
POOR = certify.Embedding(np.c_[np.eye(4), np.full(4, -0.9)], np.c_[np.eye(4), np.ones(4)])  # a margin of 0.05


def combined(*parts):
    """One certificate with the witnesses and sections of all, as another program could write it."""
    matrix = parts[0].matrix
    evidence = Evidence(matrix, [witness.check(matrix) for part in parts for witness in part.witnesses])
    claims = {name: section for part in parts for name, section in part.summary().items()}
    Certificate.of(confirm(evidence, claims, {})).save("both.npz")
    return "both.npz"


@pytest.mark.parametrize(
    ("documents", "other", "required", "complaint"),
    [
        (TWINS, "margin", 0.1, "is impossible with these documents, for every query"),
        (TWINS, "embedding", 0.01, "is impossible with these documents"),
        (GOOD, "margin", 0.55, None),
        (GOOD, "margin", 0.6, "is impossible with these documents"),
        (GOOD, "embedding", 0.04, None),
        (GOOD, "embedding", 0.1, "was not proved in dimension 5, only 0.05"),
    ],
)
def test_an_audit_is_never_outvoted(cli, documents, other, required, complaint):
    beside = certify.best_margin(IDENTITY) if other == "margin" else certify.check(IDENTITY, POOR)
    outcome = cli("verify", combined(beside, certify.audit(IDENTITY, documents)), "--require-margin", required)
    assert "verified" in outcome.out and outcome.status == bool(complaint)
    assert complaint in outcome.err if complaint else not outcome.err


def test_every_variant_must_have_it_and_the_one_that_fails_is_named(cli):
    certify.audit(IDENTITY, GOOD + 1, truncate=[None, 1]).save("a.npz")
    outcome = cli("verify", "a.npz", "--require-margin", 0.01)
    assert outcome.status == 1 and "impossible with these documents at 1 dimension," in outcome.err


def test_a_certificate_without_a_margin_proves_none(cli):
    certify.sign_rank(IDENTITY).save("a.npz")
    outcome = cli("verify", "a.npz", "--require-margin", 0)
    assert outcome.status == 1 and "was not proved, only 0" in outcome.err
