"""Rounds an embedding to a small number format, and has the rounded vectors checked."""

import numpy as np

from certify.errors import InputError
from certify.proof.quantization import encode
from certify.proof.witnesses.margin.embedding import Embedding
from certify.questions.embeddings import Embedded
from certify.questions.job import Job
from certify.solvers import machine

# A rotation changes no margin, and spreads a large coordinate over all. The best of a few is kept.
ROTATIONS = 12
MOST_WORK = 2e10  # for checking them all


def quantize(job: Job, dim: int, scheme: str) -> None:
    """Makes the rounded vectors the answer. The others stay in the certificate, to show what rounding cost."""
    source = job.embeddings.chosen or job.embeddings.best(dim)
    if source is None or source.margin == 0:
        job.embeddings.chosen = None
        return
    job.embeddings.add(source)
    width = dim if scheme == "binary" else source.dim  # signs cannot pad with zeros, and gain from every coordinate
    lines = (len(source.witness.queries), len(source.witness.documents))
    if 40.0 * (sum(lines) + source.dim) * width > machine.memory():
        raise InputError(f"rounded vectors of dimension {width:,} would not fit in memory")

    representatives = (source.witness.query_representatives, source.witness.document_representatives)
    with job.stage("rounding") as stage:
        stage.method, rng, vectors, found = f"to {scheme}", job.rng(dim), source.arrays(), []
        for turn in range(max(2, min(ROTATIONS, int(MOST_WORK / (lines[0] * lines[1] * (width + 50)))))):
            basis = np.linalg.qr(rng.normal(size=(width, source.dim)))[0].T if turn else np.eye(source.dim, width)
            queries, documents = (encode(side @ basis, scheme)[0].astype(np.float64) for side in vectors)
            witness = Embedding(*representatives, queries, documents)
            if finding := job.check(witness):
                found.append(Embedded(witness, finding))
            if job.clock.stop:
                break
        job.embeddings.chosen = max(found, key=lambda rounded: rounded.margin, default=None)
