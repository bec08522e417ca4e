"""The screen in float32 changes no result, beside scoring every pair in float64."""

import tracemalloc

import numpy as np
import pytest
from auditing import random_rows, unit
from scipy.sparse import csr_array

from certify.proof.audit import scoring
from certify.proof.audit.corpus import BFLOAT16, Variant, encoded
from certify.proof.audit.judgements import Judgements
from certify.proof.matrix import NEGATIVE, Matrix


def judgements(matrix):
    return Judgements(matrix, np.ones(matrix.shape[1], dtype=bool), NEGATIVE)


def stored(kind, vectors, rng):
    lengths = 10.0 ** rng.uniform(-1, 1, (len(vectors), 1))
    return {
        "float64": lambda: vectors,
        "float64, tiny": lambda: vectors * 1e-49,
        "float64, huge": lambda: vectors * 1e49,
        "float64, every length": lambda: vectors * lengths**49,
        "float32": lambda: vectors.astype(np.float32),
        "float32, subnormal": lambda: (vectors * 1e-41).astype(np.float32),
        "float32, huge": lambda: (vectors * 3e38).astype(np.float32),
        "float32, every length": lambda: (vectors * lengths**38).astype(np.float32),
        "float16": lambda: vectors.astype(np.float16),
        "bfloat16": lambda: (vectors.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16).view(BFLOAT16),
        "int8": lambda: np.rint(127 * vectors).astype(np.int8),
    }[kind]()


KINDS = [f"float64{how}" for how in ("", ", tiny", ", huge", ", every length")]
KINDS += [f"float32{how}" for how in ("", ", subnormal", ", huge", ", every length")] + ["float16", "bfloat16", "int8"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cosine", [True, False])
@pytest.mark.parametrize(("depth", "alone"), [(1, 0), (5, 0), (1, 40), (5, 40)])
def test_near_ties_that_float32_cannot_order(kind, cosine, depth, alone, monkeypatch):
    """Each query has a crowd of best documents, whose differences range from none to far above float32's errors."""
    for name, value in {"TILE": 600, "QUERIES_AT_ONCE": 7, "ALONE": alone}.items():
        monkeypatch.setattr(scoring, name, value)
    rng = np.random.default_rng(0)
    centres, spreads = unit(rng.normal(size=(10, 24))), np.r_[0, 10.0 ** np.arange(-11, -2)]
    crowd = rng.integers(10, size=700)
    vectors = unit(centres[crowd] + spreads[crowd, None] * rng.normal(size=(700, 24)))
    documents = encoded(stored(kind, vectors, rng), Variant(), cosine, str)
    queries = unit(np.tile(centres, (2, 1)) + 0.2 * rng.normal(size=(20, 24)))
    signs = np.where(random_rows(rng, 20, 700), 1, rng.choice([-1, 0], (20, 700), p=[0.99, 0.01]))

    found, plain = (
        scoring.score(judgements(Matrix.from_signs(signs)), queries, documents, depth),
        queries @ documents.vectors().T,
    )
    highest = np.sort(np.where(signs < 0, plain, -np.inf), axis=1)[:, -depth:]
    assert np.abs(np.sort(found.negatives, axis=1) - highest).max() <= found.error
    assert np.abs(np.take_along_axis(plain, found.negative_documents, axis=1) - found.negatives).max() <= found.error
    assert (np.take_along_axis(signs, found.negative_documents, axis=1) < 0).all()
    assert np.abs(found.positives - plain[signs > 0]).max() <= found.error


@pytest.mark.parametrize("dim", [2, 500])
def test_a_product_that_is_as_low_as_its_bound_allows_loses_no_negative(dim, monkeypatch):
    """Each document is a tile of its own, and scores a little above the one before."""

    def lowest(queries, documents, tile):
        return (queries @ documents.vectors(tile).T / documents.longest - (dim + 2) * 2.0**-23).astype(np.float32)

    for name, value in {"TILE": 1, "ALONE": 0, "_products": lowest}.items():
        monkeypatch.setattr(scoring, name, value)
    documents = encoded((1 + 1e-9 * np.arange(9))[:, None] * np.eye(1, dim), Variant(), False, str)
    found = scoring.score(judgements(Matrix.full(csr_array(np.eye(1, 9)))), np.eye(1, dim), documents)
    assert found.negative_documents.tolist() == [[8]]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dim", [1, 3, 2000])
@pytest.mark.parametrize("variant", [Variant(), Variant(quantize="int8")])
def test_products_are_within_their_bound(kind, dim, variant):
    """Terms of one sign and size, whose errors do not cancel."""
    rng = np.random.default_rng(0)
    vectors = unit(1 + 10.0 ** rng.uniform(-8, -1, (50, 1)) * rng.normal(size=(50, dim)))
    for cosine in (True, False):
        documents = encoded(stored(kind, vectors, rng), variant, cosine, str)
        products = scoring._products(vectors.astype(np.float32), documents, np.arange(50))
        assert np.abs(products - vectors @ documents.vectors().T / documents.longest).max() < (dim + 3) * 2.0**-23


def test_a_corpus_of_duplicates_takes_no_more_memory_than_a_few_tiles(monkeypatch):
    monkeypatch.setattr(scoring, "TILE", 2**12)
    count, size = 64, 20_000
    judged = judgements(Matrix.full(csr_array((np.ones(count), (np.arange(count),) * 2), (count, size))))
    documents, queries = encoded(np.ones((size, 4), np.float32), Variant(), True, str), np.full((count, 4), 0.5)
    tracemalloc.start()
    found, (_, peak) = scoring.score(judged, queries, documents, 3), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (found.negatives == 1).all() and peak < count * size
