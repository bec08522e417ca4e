"""`certify embed` on the real matrices, as a whole warm process."""

from benchmarks.measuring import embedded, header, real_file, reference, row
from certify.report.numbers import at_least

REAL = ("LIMIT-small", "CACM", "birds", "Cranfield", "SciFact", "NFCorpus", "BibTeX")


def run() -> None:
    header("Matrix", "Margin in dimension 20", "Reference", "Seconds", "Peak MB")
    for name in REAL:
        process, margin = embedded("embed", real_file(name), "--dim", 20)
        known = reference(name).get("margin_at_dim_20", "")
        row(name, at_least(margin, 4), known, f"{process.seconds:.0f}", f"{process.megabytes:.0f}")
