"""What to do about an audit's failures: the documents in the way, and an adapter for the queries."""

from typing import Any

from certify.errors import InputError
from certify.formats import read
from certify.measure.audit.adapter import FEWEST_QUERIES, Fitting
from certify.measure.audit.blockers import Blocker, blockers_of, hard, likely_missing
from certify.proof.arrays import Floats
from certify.proof.audit.results import Audit, largest
from certify.proof.certificate import Checked
from certify.questions.problem import rng
from certify.solvers.scan import ThreadedScan


def blockers(certificate: Checked | Audit, qrels: object = None) -> list[Blocker]:
    """The negatives in the way of each query that is not served, the heaviest first.

    A certificate does not hold the grades. Pass what was audited as `qrels`, to tell judged from unjudged negatives.
    """
    audit, reading = _audit_in(certificate), None if qrels is None else read(qrels)
    if reading and (reading.matrix.shape, reading.matrix.ids_sha256) != (
        audit.task.matrix.shape,
        audit.task.matrix.ids_sha256,
    ):
        raise InputError("qrels: they have other queries or documents than the audit")
    return list(blockers_of(audit, reading.graded if reading else None))


def missing_judgements(certificate: Checked | Audit, qrels: object = None) -> list[Blocker]:
    """The unjudged blockers that are nearest to a positive, and so the first to judge."""
    return likely_missing(blockers(certificate, qrels))


def hard_negatives(
    certificate: Checked | Audit, query_texts: object = None, document_texts: object = None
) -> list[dict[str, Any]]:
    """Triplets for sentence-transformers, each with its weight as `score`. Without texts they hold ids.

    Texts are a dict by id, or a file such as BEIR's queries.jsonl and corpus.jsonl.
    """
    if (query_texts is None) != (document_texts is None):
        raise InputError("hard negatives need the texts of both queries and documents, or of neither")
    found = hard(blockers(certificate))
    queries = {blocker.query: blocker.query for blocker in found}
    documents = {name: name for blocker in found for name in (blocker.positive, blocker.document)}
    if query_texts is not None:
        from certify.formats.corpora import texts_of

        queries, documents = texts_of(query_texts, queries, "query"), texts_of(document_texts, documents, "document")
    return [
        {
            "anchor": queries[b.query],
            "positive": documents[b.positive],
            "negative": documents[b.document],
            "score": b.weight,
        }
        for b in found
    ]


def query_adapter(certificate: Checked | Audit) -> Floats:
    """The matrix W for `queries @ W`, fitted on every audited query. `measurements.adapter` has its held-out gain."""
    if not Fitting.suits(audit := _audit_in(certificate)):
        raise InputError(
            f"an adapter needs the model's vectors for at least {FEWEST_QUERIES} solved queries, not quantized"
        )
    fitting = Fitting(audit, ThreadedScan)
    return fitting.fitted(rng(0, "adapter").permutation(len(fitting.rows)))


def _audit_in(source: object) -> Audit:
    """Of several variants, the largest."""
    if isinstance(source, Checked) and source.audits:
        return largest(source.audits)
    if not isinstance(source, Audit):
        raise InputError(f"certificate: it must hold an audit, and this is {source!r:.60}")
    return source
