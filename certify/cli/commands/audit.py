"""`certify audit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from certify.cli import flags
from certify.cli.app import command
from certify.cli.output import Exit, live_progress, note, show, show_json
from certify.options import Options
from certify.report.numbers import counted


@command
def audit(
    matrix: flags.Matrix,
    reading: flags.Keywords,
    documents: Annotated[
        Path, Option(metavar="FILE", help="Document vectors: a file such as .npy or .parquet, or a folder of shards.")
    ],
    *,
    queries: Annotated[Path | None, Option(metavar="FILE", help="The model's query vectors, likewise.")] = None,
    document_ids: flags.DocumentIds = None,
    query_ids: Annotated[Path | None, Option(metavar="FILE", help="The ids of the query vectors.")] = None,
    options: flags.Keywords,
    resume: Annotated[bool, Option("--resume", help="Keep the queries that the certificate has solved.")] = False,
    table: Annotated[Path | None, Option(metavar="FILE.csv", help="Also write a row for each query.")] = None,
    plot: Annotated[Path | None, Option(metavar="FILE.png", help="Also plot against bytes for each vector.")] = None,
    save_queries: Annotated[
        Path | None, Option(metavar="FILE.npz", help="Also write the best vector of each reachable query.")
    ] = None,
    scheduler: flags.Scheduler = None,
    required: flags.Required = None,
    output: flags.Output = None,
    json: flags.Json = False,
    quiet: flags.Quiet = False,
) -> Exit:
    """Which queries are out of reach for a model's document vectors, and how far those can shrink."""
    from certify.api.outputs import AuditFiles
    from certify.api.paths import default_name, files_behind
    from certify.cli.answering import save_and_present, status_after
    from certify.cli.reading import read_aloud
    from certify.proof.audit.corpus import TYPES
    from certify.questions.audit.answer import answer
    from certify.questions.budget import Budget
    from certify.report.text.audit import describe_audits
    from certify.vectors import QUERIES, files_of, read_if_given, read_vectors

    chosen = Options.of("audit", options)
    budget = Budget.of(chosen.time_limit)
    files = AuditFiles(chosen, output or default_name(matrix, "audit"), table, plot, save_queries)
    shards = [file for path in (documents, queries) if path for file in files_of(path)]
    files.ensure_safe([*files_behind(matrix, reading), *shards, document_ids, query_ids])

    source = read_aloud(matrix, reading, quiet)
    corpus, model = read_vectors(documents, document_ids), read_if_given(queries, query_ids, QUERIES)
    for path, found, ids in (
        (documents, corpus, source.matrix.document_ids),
        (queries, model, source.matrix.query_ids),
    ):
        if found:
            count, dim = found.vectors.shape
            contents = f"{counted(count, f'{TYPES[found.vectors.dtype]} vector')} of {counted(dim, 'dimension')}"
            note(f"Read {path} as {contents}, matched by {'position' if ids is None else 'id'}", quiet)
    earlier = files.certificate if resume and files.certificate.exists() else None
    if resume and earlier is None:
        note(f"There is no {files.certificate} to resume from, so the audit starts afresh", quiet)

    with live_progress(quiet) as progress:
        certificate = answer(source, corpus, model, chosen, replace(budget, progress=progress), earlier, scheduler)
    audits = certificate.audits or ()

    def present() -> None:
        show_json(certificate.summary()) if json else show(describe_audits(audits))

    save_and_present(certificate, files.certificate, present, quiet)
    for path in files.write_extras(certificate):
        note(f"Wrote {path}", quiet)
    return status_after(certificate, required)
