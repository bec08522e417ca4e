"""What smaller indexes keep, and which one to take. Nothing here is proved."""

from collections.abc import Iterator

from certify.measure.audit.results import NDCG, IndexSize, Interval, SavedIndex, Sizes
from certify.option_rules import INDEX_NAME
from certify.report.numbers import counted, printable, quoted
from certify.report.parts import Part, Table
from certify.report.text.measurements import behind_the_means, queries

LONGEST_NAME = 40


def index_parts(sizes: Sizes) -> Iterator[Part]:
    """The last is the recommendation, unless an index is saved."""
    recall, judged = f"recall@{sizes.top_k}", sizes.truth == "judgements"
    truth = "" if judged else f" Each query's top {sizes.top_k} at full size stand for its positives."
    title = f"What each index keeps over {queries(sizes.counted.queries)}, with its change from the full size.{truth}"
    first, rows = NDCG if sizes.measure == recall else sizes.measure, []
    in_all = ["in all"] if any(_shares(sizes, row) for row in sizes.rows) else []
    for row in sizes.rows:
        value, change = (row.ndcg_at_10, row.ndcg_change) if first == NDCG else sizes.measured(row)
        changes = [in_percent(change), in_percent(row.recall_change), row.verdict]
        if row is sizes.rows[0]:
            changes = ["", "", ""]
        size = [f"{row.bytes_per_vector:,}", *(f"{sizes.weight(row):,.0f}" for _ in in_all)]
        rows.append([_name(row), *size, f"{value:.4f}", changes[0], f"{row.recall:.4f}", *changes[1:]])
    head = [
        "index",
        "bytes",
        *in_all,
        printable(first, LONGEST_NAME),
        "change, %",
        recall,
        "change, %",
        f"{100 * sizes.tolerance:g}%",
    ]
    shared = ['"In all" adds a vector\'s part of the axes and codebooks.'] if in_all else []
    yield Table(head, rows, " ".join([title, *shared, *behind_the_means(sizes.counted)]), f"<{'>' * (len(head) - 2)}<")
    yield " ".join(_recommendation(sizes))
    if sizes.saved:
        yield " ".join(_saving(sizes, sizes.saved))


def in_percent(change: Interval | None) -> str:
    if change is None:
        return ""
    return f"{100 * change.estimate:+.1f} ({100 * change.lower:+.1f} to {100 * change.upper:+.1f})"


def _name(row: IndexSize) -> str:
    return printable(row.name, LONGEST_NAME)


def _shares(sizes: Sizes, row: IndexSize) -> bool:
    """Says whether the shared bytes are enough to show in the row's weight."""
    return round(sizes.weight(row)) > row.bytes_per_vector


def _recommendation(sizes: Sizes) -> Iterator[str]:
    full, *rows = sizes.rows
    chosen = next((row for row in sizes.rows if row.name == sizes.recommended), None)
    enough = f"{printable(sizes.measure, LONGEST_NAME)} within {100 * sizes.tolerance:g}%"
    if chosen is None and sizes.measured(full)[0] == 0:
        yield "Recommendation: none, since the full size finds nothing that a smaller index could keep."
        return
    if chosen is None:
        yield f"Recommendation: none. There are too few queries to tell whether any smaller index keeps {enough}."
    elif chosen is full:
        yield f"Recommendation: keep the full size. No smaller index here keeps {enough}."
    else:
        yield f"Recommendation: {_name(chosen)}, at {_bytes(sizes, chosen)}"
        yield f"in place of {full.bytes_per_vector:,}. It is the smallest that is shown to keep {enough}."
        if chosen.rescore:
            yield "Rescoring also needs the full vectors, which may stay on disk."
        if (parts := INDEX_NAME.fullmatch(chosen.name.partition(" ")[0])) and parts["code"] == "int8":
            yield "This int8 has a step for each vector. That of sentence-transformers has a range for each dimension,"
            yield "like sq8, which `certify sizes --save-index` measures and writes in its place."
    if hopeful := [row for row in rows if row.queries_needed and sizes.weight(row) < sizes.weight(chosen or full)]:
        row = min(hopeful, key=lambda row: (row.queries_needed, sizes.weight(row)))
        yield f"About {float(f'{row.queries_needed:.2g}'):,.0f} queries would show {_name(row)} to be enough,"
        yield f"at {_bytes(sizes, row)}, if its loss stays as it is."


def _bytes(sizes: Sizes, row: IndexSize) -> str:
    size = f"{counted(row.bytes_per_vector, 'byte')} a vector"
    return f"{size} ({sizes.weight(row):,.0f} in all)" if _shares(sizes, row) else size


def _saving(sizes: Sizes, saved: SavedIndex) -> Iterator[str]:
    yield "FAISS built and searched every row, with its sq8 and sq4 for int8 and int4."
    if sizes.recommended is None:
        yield "Since no smaller index is shown to be enough, the file holds the full size."
    yield "Search the file with the queries as the model gives them."
    if any(row.rescore and row.name == saved.name for row in sizes.rows):
        yield f"It holds the full vectors too, and rescores as measured when it is asked for {saved.k:,} results."
    example = f", so 0 is {quoted(saved.first_id)}" if saved.first_id else ""
    yield f"A result's number is the place of its vector among the documents, from 0{example}."
