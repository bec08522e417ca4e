"""The documents in the way, near-duplicates, the adapter, and comparisons of models."""

import numpy as np
import pytest
from auditing import least_turn_by_nnls, noisy_model, unit

import certify
from certify import InputError
from certify.measure.audit.adapter import Fitting
from certify.report.text.audit import describe_audits


@pytest.mark.parametrize("goal", ["all", "first"])
def test_the_blockers_alone_force_the_turn(goal):
    rows, documents, queries = noisy_model(0, count=12, size=60, dim=24, noise=0.5)
    found = certify.audit(rows, documents, queries, goal=goal)
    (audit,), listed = found.audits, certify.blockers(found)
    assert {int(own.query) for own in listed} == set(np.flatnonzero(~audit.model.queries.served)) != set()
    for row in {int(own.query) for own in listed}:
        its = [own for own in listed if own.query == str(row)]
        signs = rows[row].astype(int) if goal == "all" else np.isin(range(60), int(its[0].positive)).astype(int)
        signs[[int(own.document) for own in its]] = -1
        assert least_turn_by_nnls(queries[row], documents, signs) == pytest.approx(
            audit.turns.degrees.lower[row], abs=1e-6
        )
        assert sum(own.weight for own in its) == pytest.approx(1) and its == sorted(its, key=lambda own: -own.weight)


def test_copies_are_for_judging_and_judged_negatives_for_training():
    documents = {"a": [1.0, 0, 0], "copy": [1.0, 1e-7, 0], "b": [0.0, 1, 0], "no": [0.0, 0.8, 0.6]}
    qrels, queries = {"q": {"a": 1}, "r": {"b": 2, "no": 0}}, {"q": [1.0, 0.1, 0], "r": [0.0, 0.5, 1]}
    found = certify.audit(qrels, documents, queries)
    assert [(own.query, own.document) for own in certify.missing_judgements(found, qrels)] == [("q", "copy")]
    assert certify.hard_negatives(found) == [{"anchor": "r", "positive": "b", "negative": "no", "score": 1.0}]
    (triplet,) = certify.hard_negatives(found, {"r": "Why?"}, {"b": "So.", "no": "Not so."})
    assert list(triplet.values()) == ["Why?", "So.", "Not so.", 1.0]
    with pytest.raises(InputError, match="other queries or documents"):
        certify.blockers(found, {"x": ["a"]})


@pytest.mark.parametrize("direction", [np.inf, -np.inf])
def test_a_copy_that_differs_in_the_last_digit_leads_the_headline(direction):
    documents = np.random.default_rng(0).normal(size=(6, 32)).astype(np.float32)
    documents[5] = np.nextafter(documents[0], np.float32(direction))
    found = certify.audit(np.eye(3, 6), documents, documents[:3] + 0.1)
    headline = describe_audits(found.audits, found.measurements).split("==")[2].strip()
    assert headline.startswith("Near-duplicate documents") and '"0" and "5" for "0"' in " ".join(headline.split())
    assert certify.audit(np.eye(3, 5), documents[:5], documents[:3] + 0.1).measurements.near_duplicates == []


def test_the_worst_queries_are_those_that_lose_the_most():
    found = certify.audit(*noisy_model(0, noise=0.6)).measurements
    least = sorted(own.ndcg_at_10 for own in found.each)[:10]
    assert [own.ndcg_at_10 for own in found.worst] == least and least[0] == 0


def test_an_adapter_undoes_a_linear_fault_for_queries_that_it_has_not_seen():
    rows, documents, queries = noisy_model(0, count=260, size=100, dim=12, noise=0.05)
    queries = queries @ (np.eye(12) + 0.35 * np.random.default_rng(0).normal(size=(12, 12)))
    found = certify.audit(rows[:200], documents, queries[:200])
    adapter, fresh = found.measurements.adapter, (rows[200:], documents)
    assert adapter.gain.lower > 0.1 and adapter.before == pytest.approx(found.measurements.quality.graded_ndcg_at_10)
    before, after = (
        certify.audit(*fresh, own, turns=False).measurements.quality.recall
        for own in (queries[200:], queries[200:] @ certify.query_adapter(found))
    )
    assert after > before + 0.1


def test_an_adapter_that_can_only_memorise_shows_no_gain(monkeypatch):
    rows, documents, _ = noisy_model(0, count=40, size=100, dim=64)
    fitted, seen = Fitting.fitted, []
    monkeypatch.setattr(Fitting, "fitted", lambda self, training: seen.append(training) or fitted(self, training))
    adapter = certify.audit(rows, documents, np.random.default_rng(1).normal(size=(40, 64))).measurements.adapter
    assert adapter.gain.lower < 0 and np.bincount(np.concatenate(seen)).tolist() == [4] * 40
    with pytest.raises(InputError, match="at least 25"):
        certify.query_adapter(certify.audit(np.eye(2), np.eye(2), np.eye(2)))


def test_a_comparison_orders_the_models_and_names_their_queries():
    rows, documents, queries = noisy_model(0)
    worse = unit(queries) + 0.3 * np.random.default_rng(1).normal(size=queries.shape)
    found = certify.compare(
        rows, {"worse": (documents, worse), "good": (documents, queries), "twin": (2 * documents, queries)}
    )
    assert [model.name for model in found.models] == ["good", "twin", "worse"]
    alike, apart, _ = found.pairs
    assert alike.difference.lower < 0 == alike.difference.estimate and alike.first_wins == alike.second_wins == []
    leads = [found.each[query]["good"] - found.each[query]["worse"] for query in apart.first_wins]
    assert (
        apart.difference.lower > 0 and leads == sorted(leads, reverse=True) and min(leads) > 0 < len(apart.second_wins)
    )


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"a": [1.0, 0], "b": [0.0, 1]}, '"y": it has 2 documents, and "x" has 3'),
        ({"a": [1.0, 0], "b": [0.0, 1], "d": [1.0, 1]}, 'it has the document "d", and "x" has not'),
        (["some text"], 'the model "y": documents: '),
    ],
)
def test_models_are_compared_only_on_one_corpus(other, message):
    documents, queries = {"a": [1.0, 0], "b": [0.0, 1], "c": [1.0, 1]}, {"q": [1.0, 0]}
    with pytest.raises(InputError, match=message):
        certify.compare({"q": ["a"]}, {"x": (documents, queries), "y": (other, queries)})
    with pytest.raises(InputError, match="at least two"):
        certify.compare({"q": ["a"]}, {"x": (documents, queries)})
