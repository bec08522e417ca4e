"""`certify plan` beside audits of random unit vectors, and its time as a whole process. Each corpus has 200 queries
with random positives. At threshold zero the documents share a bias coordinate, with the best of five weights. A query
survives a format if its best vector, rounded, still puts its positives first among the rounded documents."""

import numpy as np
from scipy.sparse import csr_array

import certify
from benchmarks.measuring import command, header, row
from certify.proof.quantization import encode
from certify.solvers.arrays import Floats, unit_rows

QUERIES = 200
# Documents, positives and dimension.
CORPORA = (
    (300, 2, 16),
    (1000, 3, 48),
    (3000, 5, 96),
    (10_000, 2, 64),
    (10_000, 10, 192),
    (30_000, 1, 32),
    (30_000, 20, 384),
    (100_000, 1, 128),
    (100_000, 5, 256),
    (100_000, 10, 384),
)
BIASES = (0.15, 0.25, 0.35, 0.5, 0.7)  # beside a unit vector
TIMED = (
    "--documents 1e7 --relevant 10",
    "--documents 1e12 --relevant 1",
    "--documents 1e12 --relevant 999 --threshold per-query",
    "--documents 1e12 --relevant 1e9",
    "--documents 1e12 --relevant 100 --queries 1e9 --quantize binary",
    "--documents 1e12 --relevant 999 --dim 128,256,384,768,1536,3072,4096",
)


def run() -> None:
    header(
        "Corpus",
        "Positives",
        "Guaranteed",
        "Audited, least",
        "Typical",
        "Audited, median",
        "At zero: typical",
        "Audited",
    )
    for n, k, dim in CORPORA:
        ones, documents = _random(n, k, dim)
        own, at_zero = (_planned(n, k, dim, rule) for rule in ("per-query", "zero"))
        margins = _audit(ones, documents).query_margins.lower
        biased = max(np.median(_with_bias(ones, documents, bias)) for bias in BIASES)
        found = (
            own.guaranteed.value,
            margins.min(),
            own.typical.value,
            np.median(margins),
            at_zero.typical.value,
            biased,
        )
        row(f"{n:,} x {dim}", k, *(f"{margin:.3f}" for margin in found))

    header("Format", "Margin picked", "Typical dimension", "Queries that survive there", "In 80% of it")
    for scheme in ("float16", "int8", "int4", "binary"):
        planned = certify.plan(10_000, 5, threshold="per-query", quantize=scheme)
        dim = int(planned.typical.value)
        shares = (_surviving(*_random(10_000, 5, round(part * dim)), scheme) for part in (1, 0.8))
        row(scheme, planned.margin, dim, *(f"{share:.0%}" for share in shares))

    header("Plan", "Seconds")
    for arguments in TIMED:
        row(f"`{arguments}`", f"{command('plan', *arguments.split()).seconds:.1f}")


def _planned(n: int, k: int, dim: int, rule: str) -> certify.Margins:
    return certify.plan(n, k, queries=QUERIES, threshold=rule, dim=dim).dimensions[0]


def _random(n: int, k: int, dim: int) -> tuple[csr_array, Floats]:
    return certify.generate("sparse", QUERIES, n, k), unit_rows(np.random.default_rng(0).normal(size=(n, dim)))


def _audit(ones: csr_array, documents: Floats, threshold: str = "per-query") -> certify.Audit:
    return certify.audit(ones, documents, threshold=threshold, store_documents=False).audits[0]


def _with_bias(ones: csr_array, documents: Floats, bias: float) -> Floats:
    biased = np.c_[unit_rows(documents[:, 1:]), np.full(len(documents), bias)]
    return _audit(ones[:40], biased, "zero").query_margins.lower


def _surviving(ones: csr_array, documents: Floats, scheme: str) -> float:
    best = _audit(ones, documents).best_queries
    reached = ~np.isnan(best[:, 0])
    queries, rounded = (unit_rows(encode(side, scheme)[0].astype(float)) for side in (best[reached], documents))
    scores, positive = queries @ rounded.T, ones[reached].toarray() > 0
    first = scores.min(axis=1, where=positive, initial=2) > scores.max(axis=1, where=~positive, initial=-2)
    return float(first.sum() / len(best))
