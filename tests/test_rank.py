import itertools

import numpy as np
import pytest
from helpers import seeds, shuffled, small_matrices
from hypothesis import given, settings

from benchmarks import measuring
from certify import generate, sign_rank
from certify.questions import rank
from certify.solvers import shattering


@pytest.mark.parametrize(
    ("matrix", "value"),
    [
        (np.ones((3, 4)), 1),
        (np.array([[1, 0, 1]]), 1),
        (np.eye(2), 1),
        (generate("triangular", 25), 2),
        (generate("identity", 30), 3),
        (generate("subsets", 9, 2), 5),
        (generate("subsets", 9, 2).T.tocsr(), 5),
        (generate("subsets", 11, 3), 7),
    ],
)
def test_known_ranks_in_any_order(matrix, value):
    bracket = sign_rank(shuffled(matrix)).sign_rank
    assert (bracket.lower, bracket.upper) == (value, value)


@settings(max_examples=25)
@given(seeds)
def test_the_lower_end_never_passes_a_planted_rank(seed):
    rng, planted = np.random.default_rng(seed), 1 + seed % 4
    bracket = sign_rank(rng.normal(size=(25, planted)) @ rng.normal(size=(planted, 12)) > 0).sign_rank
    assert bracket.lower <= planted and bracket.lower <= bracket.upper


@given(small_matrices(9))
def test_the_search_finds_the_largest_shattered_set(ones):
    def shattered(columns):
        return len(np.unique(ones[:, columns] ^ ones[:, columns[:1]], axis=0)) == 2 ** (len(columns) - 1)

    sets = (list(c) for size in range(1, 5) for c in itertools.combinations(range(ones.shape[1]), size))
    found = [len(step.columns) for step in shattering.search(ones) if step]
    assert max(found, default=1) == max(len(columns) for columns in sets if shattered(columns))


def test_a_large_matrix_is_searched_where_it_is_dense(monkeypatch):
    monkeypatch.setattr(rank, "SHATTERING_LINES", 60)
    ones = np.eye(500)
    ones[200:228, 300:308] = generate("subsets", 8, 2).toarray()
    assert sign_rank(ones).sign_rank.lower == 5


@pytest.mark.parametrize("name", ["LIMIT-small", "karate", "yeast", "CACM", "ash219", "birds", "FiQA"])
def test_real_matrices_overlap_their_reference(data, name):
    bracket, (lower, upper) = sign_rank(measuring.real_file(name)).sign_rank, measuring.reference(name)["sign_rank"]
    assert lower <= bracket.lower <= upper and lower <= bracket.upper
