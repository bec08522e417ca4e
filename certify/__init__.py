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
    from certify.api.certificate import Certificate, Interrupted
    from certify.formats import read_matrix
    from certify.proof.audit.results import Audit
    from certify.proof.matrix import Matrix
    from certify.proof.results import BestMargin, Bracket, HardCore, InDimension, QueryBrackets, SignRank
    from certify.proof.target import Target
    from certify.questions.api import best_margin, curve, embed, run, sign_rank
    from certify.questions.audit.api import audit
    from certify.questions.audit.constructions import lift, subset_query
    from certify.questions.batch_summary import Batch, BatchJob
    from certify.questions.batches import BatchInterrupted, batch
    from certify.questions.combining import check, merge
    from certify.questions.own_witnesses import Dual, Embedding, Order, ShatteredSet
    from certify.questions.planning import Plan, plan
    from certify.questions.theory import Consequences, consequences
    from certify.questions.verification import verify
    from certify.report.answer_html import html_summary
    from certify.report.audit_plot import audit_figure
    from certify.report.comparison import comparison_figure
    from certify.report.curve_plot import curve_figure, dimension_figure
    from certify.report.html import html_report
    from certify.report.matrix_plot import core_figure, matrix_figure
    from certify.report.spread_plot import spread_figure
    from certify.report.text import latex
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
    "formats": ("read_matrix",),
    "proof.audit.results": ("Audit",),
    "api.certificate": ("Certificate", "Interrupted"),
    "proof.matrix": ("Matrix",),
    "proof.results": ("BestMargin", "Bracket", "HardCore", "InDimension", "QueryBrackets", "SignRank"),
    "proof.target": ("Target",),
    "questions.api": ("best_margin", "curve", "embed", "run", "sign_rank"),
    "questions.audit.api": ("audit",),
    "questions.audit.constructions": ("lift", "subset_query"),
    "questions.batch_summary": ("Batch", "BatchJob"),
    "questions.batches": ("BatchInterrupted", "batch"),
    "questions.planning": ("Plan", "plan"),
    "questions.combining": ("check", "merge"),
    "questions.own_witnesses": ("Dual", "Embedding", "Order", "ShatteredSet"),
    "questions.theory": ("Consequences", "consequences"),
    "report.answer_html": ("html_summary",),
    "report.audit_plot": ("audit_figure",),
    "report.comparison": ("comparison_figure",),
    "report.curve_plot": ("curve_figure", "dimension_figure"),
    "report.html": ("html_report",),
    "report.matrix_plot": ("core_figure", "matrix_figure"),
    "report.spread_plot": ("spread_figure",),
    "report.text": ("latex",),
    "questions.verification": ("verify",),
    "solvers.families": ("generate",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"certify.{module}"), name)
    raise AttributeError(f"module 'certify' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
