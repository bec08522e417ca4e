"""What smaller indexes keep, and which one to take. Nothing here is proved."""

from collections.abc import Iterator

from certify.measure.audit.results import IndexSize, Interval, Sizes
from certify.report.numbers import counted, printable
from certify.report.parts import Part, Table
from certify.report.text.measurements import behind_the_means, queries

LONGEST_NAME = 40


def index_parts(sizes: Sizes) -> Iterator[Part]:
    """The last is the recommendation."""
    recall, judged = f"recall@{sizes.top_k}", sizes.truth == "judgements"
    truth = "" if judged else f" Each query's top {sizes.top_k} at full size stand for its positives."
    title = f"What each index keeps over {queries(sizes.counted.queries)}, with its change from the full size.{truth}"
    rows = [
        [
            _name(row),
            f"{row.bytes_per_vector:,}",
            *_cells(row.ndcg_at_10, place and row.ndcg_change),
            *_cells(row.recall, place and row.recall_change),
            row.verdict if place else "",
        ]
        for place, row in enumerate(sizes.rows)
    ]
    head = ["index", "bytes", "nDCG@10", "change, %", recall, "change, %", f"{100 * sizes.tolerance:g}%"]
    yield Table(head, rows, " ".join([title, *behind_the_means(sizes.counted)]), "<>>>>><")
    yield " ".join(_recommendation(sizes, "nDCG@10" if judged else recall))


def _name(row: IndexSize) -> str:
    return printable(row.name, LONGEST_NAME)


def _cells(value: float, change: Interval | int | None) -> list[str]:
    if not isinstance(change, Interval):
        return [f"{value:.4f}", ""]
    return [f"{value:.4f}", f"{100 * change.estimate:+.1f} ({100 * change.lower:+.1f} to {100 * change.upper:+.1f})"]


def _recommendation(sizes: Sizes, measure: str) -> Iterator[str]:
    full, *rows = sizes.rows
    chosen, enough = (
        next((row for row in sizes.rows if row.name == sizes.recommended), None),
        f"{100 * sizes.tolerance:g}%",
    )
    if chosen is None and full.ndcg_at_10 == 0:
        yield "Recommendation: none, since the full size finds nothing that a smaller index could keep."
        return
    if chosen is None:
        yield f"Recommendation: none. There are too few queries to tell whether any smaller index keeps {measure}"
        yield f"within {enough}."
    elif chosen is full:
        yield f"Recommendation: keep the full size. No smaller index here keeps {measure} within {enough}."
    else:
        yield f"Recommendation: {_name(chosen)}, at {counted(chosen.bytes_per_vector, 'byte')} a vector"
        yield f"in place of {full.bytes_per_vector:,}."
        yield f"It is the smallest that is shown to keep {measure} within {enough}."
        if chosen.rescore:
            yield "Rescoring also needs the full vectors, which may stay on disk."
    limit = (chosen or full).bytes_per_vector
    if hopeful := [row for row in rows if row.queries_needed and row.bytes_per_vector < limit]:
        row = min(hopeful, key=lambda row: (row.queries_needed, row.bytes_per_vector))
        yield f"About {float(f'{row.queries_needed:.2g}'):,.0f} queries would show {_name(row)} to be enough,"
        yield f"at {counted(row.bytes_per_vector, 'byte')}, if its loss stays as it is."
