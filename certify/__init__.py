"""Proves what embeddings can and cannot do for a retrieval task.

    certificate = certify.run(A, dim=20)
    certificate.margin.lower, certificate.sign_rank.upper, certificate.embedding.documents
    certificate.save("a.cert.npz")
    certify.verify("a.cert.npz")

Names load on first use, so that `import certify` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from certify.errors import (
    CertificateRejected,
    CertificateUnreadable,
    CertifyError,
    InputError,
    OutputError,
    SolverUnavailable,
)

if TYPE_CHECKING:
    from certify.api.audits import audit
    from certify.api.batches import BatchInterrupted, batch
    from certify.api.certificate import Certificate, Interrupted
    from certify.api.combining import check, merge
    from certify.api.lifting import lift, subset_query
    from certify.api.own_witnesses import Dual, Embedding, Order, ShatteredSet
    from certify.api.questions import best_margin, curve, embed, run, sign_rank
    from certify.api.reports import html_report
    from certify.api.verification import verify
    from certify.batches.summary import Batch, BatchJob
    from certify.formats import read_matrix
    from certify.measure.planning import Plan, plan
    from certify.proof.audit.results import Audit
    from certify.proof.matrix import Matrix
    from certify.proof.results import BestMargin, Bracket, HardCore, InDimension, QueryBrackets, SignRank
    from certify.proof.target import Target
    from certify.proof.theory import Consequences, consequences
    from certify.report.figures.audit import audit_figure
    from certify.report.figures.comparison import comparison_figure
    from certify.report.figures.curve import curve_figure, dimension_figure
    from certify.report.figures.matrix import core_figure, matrix_figure
    from certify.report.figures.query_margins import spread_figure
    from certify.report.html.answer import html_summary
    from certify.report.text.certificate import latex
    from certify.solvers.families import generate

__version__ = "0.1.0"

__all__ = [
    "Audit",
    "Batch",
    "BatchInterrupted",
    "BatchJob",
    "BestMargin",
    "Bracket",
    "Certificate",
    "CertificateRejected",
    "CertificateUnreadable",
    "CertifyError",
    "Consequences",
    "Dual",
    "Embedding",
    "HardCore",
    "InDimension",
    "InputError",
    "Interrupted",
    "Matrix",
    "Order",
    "OutputError",
    "Plan",
    "QueryBrackets",
    "ShatteredSet",
    "SignRank",
    "SolverUnavailable",
    "Target",
    "audit",
    "audit_figure",
    "batch",
    "best_margin",
    "check",
    "comparison_figure",
    "consequences",
    "core_figure",
    "curve",
    "curve_figure",
    "dimension_figure",
    "embed",
    "generate",
    "html_report",
    "html_summary",
    "latex",
    "lift",
    "matrix_figure",
    "merge",
    "plan",
    "read_matrix",
    "run",
    "sign_rank",
    "spread_figure",
    "subset_query",
    "verify",
]

_HOMES = {
    "api.audits": ("audit",),
    "api.batches": ("BatchInterrupted", "batch"),
    "api.certificate": ("Certificate", "Interrupted"),
    "api.combining": ("check", "merge"),
    "api.lifting": ("lift", "subset_query"),
    "api.own_witnesses": ("Dual", "Embedding", "Order", "ShatteredSet"),
    "api.questions": ("best_margin", "curve", "embed", "run", "sign_rank"),
    "api.reports": ("html_report",),
    "api.verification": ("verify",),
    "batches.summary": ("Batch", "BatchJob"),
    "formats": ("read_matrix",),
    "measure.planning": ("Plan", "plan"),
    "proof.audit.results": ("Audit",),
    "proof.matrix": ("Matrix",),
    "proof.results": ("BestMargin", "Bracket", "HardCore", "InDimension", "QueryBrackets", "SignRank"),
    "proof.target": ("Target",),
    "proof.theory": ("Consequences", "consequences"),
    "report.figures.audit": ("audit_figure",),
    "report.figures.comparison": ("comparison_figure",),
    "report.figures.curve": ("curve_figure", "dimension_figure"),
    "report.figures.matrix": ("core_figure", "matrix_figure"),
    "report.figures.query_margins": ("spread_figure",),
    "report.html.answer": ("html_summary",),
    "report.text.certificate": ("latex",),
    "solvers.families": ("generate",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"certify.{module}"), name)
    raise AttributeError(f"module 'certify' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
