"""What to do about an audit's failures: what to judge, what to train on, and an adapter for the queries."""

from certify.errors import InputError
from certify.formats import read
from certify.formats.corpora import texts_of
from certify.formats.reading import Graded
from certify.measure.audit.adapter import FEWEST_QUERIES, Fitting
from certify.measure.audit.blockers import Blocker, blockers_of
from certify.measure.audit.missing import Suspects, likely_missing, suspects_of
from certify.measure.audit.triplets import triplets_of
from certify.proof.arrays import Floats
from certify.proof.audit.results import Audit, largest
from certify.proof.certificate import Checked
from certify.questions.problem import rng
from certify.solvers.scan import ThreadedScan

BOTH_TEXTS = "hard negatives need the texts of both queries and documents, or of neither"


def blockers(certificate: Checked | Audit, qrels: object = None) -> list[Blocker]:
    """The negatives in the way of each query that is not served, the heaviest first.

    A certificate does not hold the grades. Pass what was audited as `qrels`, to tell judged from unjudged negatives.
    """
    audit = _audit_in(certificate)
    return list(blockers_of(audit, _grades_in(qrels, audit)))


def missing_judgements(certificate: Checked | Audit, qrels: object = None) -> list[Blocker]:
    """The unjudged documents to judge first, up to three for each query. The likeliest has the greatest `weight`.

    Pass what was audited as `qrels`, to leave out those that it lists as not relevant.
    """
    audit = _audit_in(certificate)
    return likely_missing(audit, suspects_of(audit, _grades_in(qrels, audit), ThreadedScan))


def hard_negatives(
    certificate: Checked | Audit, query_texts: object = None, document_texts: object = None, qrels: object = None
) -> list[dict[str, str]]:
    """Rows of `anchor`, `positive` and `negative` for sentence-transformers. Without texts they hold ids.

    Texts are a dict by id, or a file such as BEIR's queries.jsonl and corpus.jsonl. Pass what was audited as `qrels`,
    to prefer the negatives that it lists as not relevant.
    """
    if (query_texts is None) != (document_texts is None):
        raise InputError(BOTH_TEXTS)
    audit = _audit_in(certificate)
    return training_rows(audit, suspects_of(audit, _grades_in(qrels, audit), ThreadedScan), query_texts, document_texts)


def training_rows(
    audit: Audit, suspects: list[Suspects], query_texts: object, document_texts: object
) -> list[dict[str, str]]:
    """There are no other columns, since the trainer would take each for a text or for the label."""
    found = list(triplets_of(audit, suspects))
    queries = {query: query for query, _, _ in found}
    documents = {name: name for _, *names in found for name in names}
    if query_texts is not None:
        queries, documents = texts_of(query_texts, queries, "query"), texts_of(document_texts, documents, "document")
    return [
        {"anchor": queries[query], "positive": documents[positive], "negative": documents[negative]}
        for query, positive, negative in found
    ]


def query_adapter(certificate: Checked | Audit) -> Floats:
    """The matrix W for `queries @ W`, fitted on every audited query. `measurements.adapter` has its held-out gain.

    It is the identity if no map gains clearly on queries that are left out.
    """
    if not Fitting.suits(audit := _audit_in(certificate)):
        raise InputError(f"an adapter needs the model's vectors for at least {FEWEST_QUERIES} queries, not quantized")
    return Fitting(audit, ThreadedScan).fitted(rng(0, "adapter").permutation(len(audit.sample)))


def _grades_in(qrels: object, audit: Audit) -> Graded | None:
    if qrels is None:
        return None
    reading, audited = read(qrels), audit.task.matrix
    if (reading.matrix.shape, reading.matrix.ids_sha256) != (audited.shape, audited.ids_sha256):
        raise InputError("qrels: they have other queries or documents than the audit")
    return reading.graded


def _audit_in(source: object) -> Audit:
    """Of several variants, the largest."""
    if isinstance(source, Checked) and source.audits:
        return largest(source.audits)
    if not isinstance(source, Audit):
        raise InputError(f"certificate: it must hold an audit, and this is {source!r:.60}")
    return source
