"""Rankings from shortlists, beside a plain sort of all scores."""

import numpy as np
import pytest
from auditing import only, random_rows, unit

from certify.proof.audit.corpus import Variant
from certify.proof.matrix import Matrix
from certify.questions.audit import ranking
from certify.questions.audit.ranking import Searchable, checked_shortlists
from certify.solvers.scan import ThreadedScan


@pytest.fixture(scope="module", params=["cosine", "dot"])
def case(request):
    """The first five queries point at a crowd of equal documents, and the sample leaves five queries out."""
    rng = np.random.default_rng(0)
    documents, queries = rng.normal(size=(2000, 64)), unit(rng.normal(size=(30, 64)))
    documents[:300] = queries[:5] = 9 * queries[0]
    signs = np.where(random_rows(rng, 30, 2000), 1, rng.choice([-1, 0], (30, 2000), p=[0.9, 0.1]))
    task = only(Matrix.from_signs(signs), documents, queries, similarity=request.param, sample=25, turns=False).task
    index = Searchable.encoded(task.documents(Variant()))
    expected = [index.ordered(query, np.flatnonzero(own))[:10] for query, own in zip(queries, signs, strict=True)]
    return task, index, queries, np.array(expected)


@pytest.fixture
def scans(monkeypatch):
    """The type and the number of the directions of each scan."""
    seen, highest = [], ThreadedScan.highest

    def recorded(self, directions, *others):
        seen.append((directions.dtype.name, len(directions)))
        return highest(self, directions, *others)

    monkeypatch.setattr(ThreadedScan, "highest", recorded)
    return seen


def test_only_the_queries_that_a_rough_scan_leaves_in_doubt_are_scanned_exactly(case, scans, monkeypatch):
    monkeypatch.setattr(ranking, "ROUGH_FROM", 1)
    task, index, queries, expected = case
    found = np.array(index.leaders(task.judged, 1e6 * queries, 10, ThreadedScan))
    assert (found[5:] == expected[5:]).all() and (found[:5] < 300).all()
    assert scans[0] == ("float16", 30) and scans[1][0] == "float32" and 5 <= scans[1][1] < 10


def test_the_checkers_scores_spare_the_scan_of_its_sample(case, scans):
    task, index, queries, expected = case
    rows = np.arange(2, 30)
    known = checked_shortlists(task, rows)
    found = np.array(index.leaders(task.judged.with_rows(rows), queries[rows], 10, ThreadedScan, known))
    assert (found[3:] == expected[5:]).all() and (found[:3] < 300).all()
    assert len(scans) == 1 and 3 <= scans[0][1] < 14
